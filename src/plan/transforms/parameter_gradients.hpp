// The further reductions that give the gradients of a norm's weight and bias, where those are not
// the transform's own sums.
#pragma once

#include "plan/solver.hpp"

namespace dynreduce::transforms {

/// Puts reductions of the caller's arrays before the schedule's launches, which may overwrite one.
void prepend_parameter_sums(Schedule& schedule, const Reduction& whole, const DeviceInfo& device);

/// Whether it is a norm's backward function for which has_gradients_along_rows can be true.
bool may_sum_along_rows(const Computation& computation);

/// Whether each wanted gradient is a sum over all the rows, and lies as a row of the result does.
/// A kernel can then sum its share of the rows while it maps them.
bool has_gradients_along_rows(const Reduction& whole);

/// For such a kernel, which leaves the sums of so many shares at the start of the workspace: for
/// each of the transform's operations, a row for each share. Appends the reduction that adds them.
void append_sum_of_shares(Schedule& schedule, const Request& request, i64 shares);

}  // namespace dynreduce::transforms

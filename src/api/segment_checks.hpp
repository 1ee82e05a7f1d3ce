#pragma once

#include "jit/loaded.hpp"

namespace dynreduce {

/// Refuses the first offset that falls or is out of range, and then the first such position of
/// `take`. A GPU waits for the stream, and checks nothing while that is captured.
void check_positions(const detail::PlanState& plan, const RaggedInputs& inputs, void* workspace,
                     Stream stream);

}  // namespace dynreduce

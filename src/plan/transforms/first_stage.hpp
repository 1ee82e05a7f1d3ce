// The first of a transform's two stages is a plain reduction that stops at its states.
#pragma once

#include "plan/solver.hpp"

namespace dynreduce::transforms {

/// The plain reduction, with the same axes, of some of a transform's arrays. The first is its
/// input.
Reduction reduction_of_arrays(const Reduction& whole, std::span<const std::size_t> arrays,
                              Computation computation);

/// The numbers of the arrays that a transform's own reduction reads.
std::vector<std::size_t> reduced_arrays(const Computation& transform);

/// That reduction. It stores each state at the number that its output has in the whole.
Reduction reduction_to_states(const Reduction& whole);

/// What it computes for a transform.
Computation first_stage_computation(const Computation& transform);

/// Whether the states differ with the Index, so that both stages need the same.
bool states_depend_on_width(const Computation& computation, const DeviceInfo& device);

/// Its launches and its workspace, in which it leaves a state for each output's number. With
/// `wide`, such states have 64 bits even where 32 would do.
Schedule first_stage(const Request& request, bool wide = false);

}  // namespace dynreduce::transforms

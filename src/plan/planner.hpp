// From a checked problem to launches. All of it is a pure function of its arguments.
#pragma once

#include <vector>

#include "plan/solver.hpp"

namespace dynreduce {

std::span<const Solver* const> solvers_for(const DeviceInfo& device,
                                           const Computation& computation = {});

/// The schedule of the choice with the lowest estimated time.
Schedule plan(const Reduction& reduction, const DeviceInfo& device);

/// The schedule of one choice, whether or not it is the best.
Schedule schedule_of(const Solver& solver, const Request& request, const Choice& choice);

/// Every kernel that the computation can need on the device, at any shape.
std::vector<Signature> all_signatures(const Computation& computation, const DeviceInfo& device);

}  // namespace dynreduce

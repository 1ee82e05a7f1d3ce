#pragma once

#include "plan/solver.hpp"

namespace dynreduce::transforms {

const Solver& cpu_two_stage_solver();

}  // namespace dynreduce::transforms

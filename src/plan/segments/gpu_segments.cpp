#include "plan/solver.hpp"

namespace dynreduce {

std::span<const Solver* const> gpu_segment_solvers() { return {}; }

}  // namespace dynreduce

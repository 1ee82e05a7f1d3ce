#include "plan/solver.hpp"

namespace dynreduce {

std::span<const Solver* const> cpu_segment_solvers() { return {}; }

}  // namespace dynreduce

#include "plan/solver.hpp"

namespace dynreduce {

std::span<const Solver* const> gpu_list_solvers() { return {}; }

}  // namespace dynreduce

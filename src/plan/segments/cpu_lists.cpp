#include "plan/solver.hpp"

namespace dynreduce {

std::span<const Solver* const> cpu_list_solvers() { return {}; }

}  // namespace dynreduce

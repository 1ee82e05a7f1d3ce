#include "plan/planner.hpp"

#include <algorithm>
#include <stdexcept>

namespace dynreduce {

std::span<const Solver* const> solvers_for(const DeviceInfo& device) {
  return device.is_gpu() ? gpu_solvers() : cpu_solvers();
}

Schedule plan(const Reduction& reduction, const DeviceInfo& device) {
  if (reduction.outputs == 0) return {.solver = "empty", .launches = {}};
  const Layout layout = normalise(reduction);
  const Task task{reduction, layout, device};
  const Solver* winner = nullptr;
  Choice best;
  for (const Solver* solver : solvers_for(device)) {
    for (const Choice& choice : solver->offer(task).choices) {
      if (winner == nullptr || choice.estimated_us < best.estimated_us) {
        winner = solver;
        best = choice;
      }
    }
  }
  if (winner == nullptr) throw std::logic_error("the general solver declined " + text_of(layout));
  return schedule_of(*winner, task, best);
}

Schedule schedule_of(const Solver& solver, const Task& task, const Choice& choice) {
  Schedule schedule = solver.schedule(task, choice);
  schedule.solver = solver.name();
  schedule.estimated_us = choice.estimated_us;
  if (task.reduction.static_geometry) {
    for (Launch& launch : schedule.launches) launch.signature.static_geometry = launch.geometry;
  }
  return schedule;
}

std::vector<Signature> all_signatures(const Computation& computation, const DeviceInfo& device) {
  std::vector<Signature> signatures;
  for (const Solver* solver : solvers_for(device)) {
    for (const Variant& variant : solver->variants(computation, device)) {
      const Signature signature{variant, computation, device.target};
      if (std::ranges::find(signatures, signature) == signatures.end()) {
        signatures.push_back(signature);
      }
    }
  }
  return signatures;
}

}  // namespace dynreduce

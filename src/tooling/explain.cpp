#include "tooling/explain.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dynreduce/error.hpp"
#include "jit/source.hpp"
#include "plan/planner.hpp"

namespace dynreduce {
namespace {

std::string standing_text(const Solver& solver, const Request& request, const Schedule& winner) {
  const Offer offer = solver.offer(request);
  if (offer.choices.empty()) {
    return fmt::format("does not apply: {}",
                       offer.refusal.empty() ? "no launch suits this layout" : offer.refusal);
  }
  const Choice& best = *std::ranges::min_element(offer.choices, {}, &Choice::estimated_us);
  const bool won = solver.name() == winner.solver;
  const std::string outcome =
      won ? "chosen" : fmt::format("slower by {:.2f} us", best.estimated_us - winner.estimated_us);
  return fmt::format("{}: estimated {:.2f} us with threads {}, width {}, depth {}, splits {}{}",
                     outcome, best.estimated_us, best.threads, best.width, best.depth, best.splits,
                     best.cluster ? " in a cluster" : "");
}

std::string launch_shape_text(const LaunchShape& shape, const DeviceInfo& device) {
  if (!device.is_gpu()) return fmt::format("{} tasks", shape.grid[0]);
  return fmt::format("grid {} x {} x {}, {} threads, {} bytes of dynamic shared memory{}{}",
                     shape.grid[0], shape.grid[1], shape.grid[2], shape.threads, shape.shared_bytes,
                     shape.cluster > 1 ? fmt::format(", clusters of {}", shape.cluster) : "",
                     shape.early_start ? ", starts early" : "");
}

/// Empty where the back end reads none from its binaries.
std::string resources_line(const Signature& signature, const Compiler& compiler) {
  try {
    const auto used = compiler.resources(compiler.compile(source_of(signature)));
    if (!used) return {};
    return fmt::format(
        "  {} vector registers, {} scalar registers, {} bytes of static shared memory, {} spills, "
        "{} bytes of scratch\n",
        used->vector_registers, used->scalar_registers, used->shared_bytes, used->spills,
        used->scratch_bytes);
  } catch (const Error& error) {
    const std::string_view reason = error.what();
    return fmt::format("  resources unknown: {}\n", reason.substr(0, reason.find('\n')));
  }
}

}  // namespace

std::vector<SolverStanding> standings_of(const Reduction& reduction, const DeviceInfo& device) {
  if (reduction.outputs == 0) return {};
  const Schedule winner = plan(reduction, device);
  const Layout layout = normalise(reduction);
  std::vector<SolverStanding> standings;
  for (const Solver* solver : solvers_for(device, reduction.computation)) {
    standings.push_back(
        {solver->name(), standing_text(*solver, {reduction, layout, device}, winner)});
  }
  return standings;
}

std::string explain(const Reduction& reduction, const DeviceInfo& device,
                    const Compiler& compiler) {
  std::string text =
      fmt::format("device: {} {} ({})\nproblem: {}, {} outputs of {} elements each\n",
                  name_of(device.backend), device.target, device.name,
                  text_of(reduction.computation), reduction.outputs, reduction.count);
  if (reduction.outputs == 0) return text + "nothing is launched, since the output is empty\n";

  const Schedule schedule = plan(reduction, device);
  text += fmt::format("layout: {}\nsolver: {}\n", text_of(normalise(reduction)), schedule.solver);
  for (const SolverStanding& standing : standings_of(reduction, device)) {
    text += fmt::format("  {:<10} {}\n", standing.solver, standing.text);
  }
  text += fmt::format("workspace: {} bytes\n", schedule.workspace_bytes);
  for (int number = 0; const Launch& launch : schedule.launches) {
    text += fmt::format("launch {}: {}\n  {}\n", number++, text_of(launch.signature),
                        launch_shape_text(launch.shape, device));
    if (device.is_gpu()) text += resources_line(launch.signature, compiler);
  }
  return text;
}

}  // namespace dynreduce

#include "plan/planner.hpp"

#include <algorithm>
#include <stdexcept>

#include "plan/formula.hpp"
#include "plan/segments/gpu_chunks.hpp"
#include "plan/transforms/first_stage.hpp"
#include "plan/transforms/parameter_gradients.hpp"

namespace dynreduce {
namespace {

void note_doubles(Signature& signature, const DeviceInfo& device) {
  Variant& variant = signature.variant;
  variant.quick_doubles = has_quick_doubles(signature.computation, device, variant.wide);
}

}  // namespace

std::span<const Solver* const> solvers_for(const DeviceInfo& device,
                                           const Computation& computation) {
  if (computation.map) return device.is_gpu() ? gpu_transform_solvers() : cpu_transform_solvers();
  if (computation.grouping == Grouping::segments)
    return device.is_gpu() ? gpu_segment_solvers() : cpu_segment_solvers();
  if (computation.grouping == Grouping::list)
    return device.is_gpu() ? gpu_list_solvers() : cpu_list_solvers();
  return device.is_gpu() ? gpu_solvers() : cpu_solvers();
}

std::vector<Readings> all_readings(const Computation& computation,
                                   std::initializer_list<Reading> others) {
  std::vector<Readings> all(1);
  for (std::size_t array = 0; array < computation.arrays(); ++array) {
    for (std::size_t known = all.size(); known-- > 0;) {
      for (const Reading reading : others)
        all.emplace_back(Readings(all[known])).at(array) = reading;
    }
  }
  std::erase_if(all, [&](const Readings& readings) {
    return std::ranges::count(std::span(readings).first(computation.arrays()),
                              Reading::contiguous) == 0;
  });
  return all;
}

// NOLINTNEXTLINE(misc-no-recursion): the further reductions of a transform are plain ones.
Schedule plan(const Reduction& reduction, const DeviceInfo& device) {
  if (reduction.outputs == 0) {
    Schedule schedule{.solver = "empty", .launches = {}};
    transforms::prepend_parameter_sums(schedule, reduction, device);
    if (device.is_gpu()) segments::add_gpu_check(schedule, reduction, device);
    return schedule;
  }
  const Layout layout = normalise(reduction);
  const Request request{reduction, layout, device};
  const Solver* winner = nullptr;
  Choice best;
  for (const Solver* solver : solvers_for(device, reduction.computation)) {
    for (const Choice& choice : solver->offer(request).choices) {
      if (winner == nullptr || choice.rank() < best.rank()) {
        winner = solver;
        best = choice;
      }
    }
  }
  if (winner == nullptr) throw std::logic_error("the general solver declined " + text_of(layout));
  return schedule_of(*winner, request, best);
}

// NOLINTNEXTLINE(misc-no-recursion): as for plan.
Schedule schedule_of(const Solver& solver, const Request& request, const Choice& choice) {
  Schedule schedule = solver.schedule(request, choice);
  schedule.solver = solver.name();
  schedule.estimated_us = choice.estimated_us;
  if (!choice.sums_parameters)
    transforms::prepend_parameter_sums(schedule, request.reduction, request.device);
  for (Launch& launch : schedule.launches) {
    note_doubles(launch.signature, request.device);
    launch.shape.is_alone = schedule.launches.size() == 1;
    if (request.reduction.static_geometry) launch.signature.static_geometry = launch.geometry;
  }
  return schedule;
}

// NOLINTNEXTLINE(misc-no-recursion): a first stage has no map.
std::vector<Signature> all_signatures(const Computation& computation, const DeviceInfo& device) {
  std::vector<Signature> signatures;
  if (computation.map)
    signatures = all_signatures(transforms::first_stage_computation(computation), device);
  for (const Solver* solver : solvers_for(device, computation)) {
    for (const Variant& variant : solver->variants(computation, device)) {
      Signature signature{
          variant, variant.family->reads_only_positions ? computation_of_positions() : computation,
          device.target};
      note_doubles(signature, device);
      if (std::ranges::find(signatures, signature) == signatures.end()) {
        signatures.push_back(signature);
      }
    }
  }
  return signatures;
}

}  // namespace dynreduce

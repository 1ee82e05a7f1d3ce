#include "support/rig.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "api/access.hpp"
#include "backend/cpu/cpu_targets.hpp"
#include "plan/planner.hpp"
#include "simulation/simulation.hpp"
#include "support/problems.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::test {
namespace {

i64 threads_of(const Schedule& schedule) {
  i64 threads = 0;
  for (const Launch& launch : schedule.launches) {
    const LaunchShape& shape = launch.shape;
    threads += i64{shape.grid[0]} * shape.grid[1] * shape.grid[2] * shape.threads;
  }
  return threads;
}

/// Whole, split and clustered choices are equally likely, however many there are of each.
std::optional<Choice> random_choice(Random& random, const Offer& offer, const Focus& focus) {
  std::vector<std::vector<Choice>> by_join(3);
  for (const Choice& choice : offer.choices) {
    const int join = choice.splits == 1 ? 0 : choice.cluster ? 1 : 2;
    if (choice.variant == focus.variant && (join < 2 || focus.later_launches)) {
      by_join[join].push_back(choice);
    }
  }
  std::erase_if(by_join, [](const std::vector<Choice>& choices) { return choices.empty(); });
  if (by_join.empty()) return std::nullopt;
  return random.among(random.among(by_join));
}

std::vector<Problem> surveyed_shapes(const Problem& computation, i64 most_elements) {
  Random random(0);
  std::vector<Problem> problems(300);
  for (Problem& problem : problems) problem = with_random_shape(random, computation, most_elements);
  return problems;
}

Engine real_engine(const std::string& target) {
  if (!target.starts_with("general")) return Engine({.backend = backend_named(target)});
  const Engine engine({.backend = Backend::cpu});
  const std::vector<std::string> targets = runnable_cpu_targets();
  detail::Access::state_of(engine).fallback.force(target == "general" ? targets.front()
                                                                      : targets.back());
  return engine;
}

}  // namespace

Rig::Rig(const std::string& target)
    : simulated_(target.starts_with("gfx") || target.starts_with("sm_")),
      engine_(simulated_ ? simulation::simulated_engine(describe_target(target))
                         : real_engine(target)) {
  most_elements = simulated_ ? 12'000 : 200'000;
  most_threads = simulated_ ? 4096 : i64{1} << 32;
}

const DeviceInfo& Rig::info() const { return device_of(engine_).info(); }

/// Small problems get a large one's plans on a GPU with few processors and short grids.
DeviceInfo Rig::device_to_plan_for(Random& random) const {
  DeviceInfo device = info();
  if (!device.is_gpu()) return device;
  if (random.one_in(4)) device.processors = static_cast<int>(random.between(1, 3));
  if (random.one_in(3)) device.max_blocks = random.between(1, 5);
  return device;
}

std::vector<Focus> Rig::survey(const Problem& computation) const {
  std::vector<Focus> kernels;
  for (const Problem& problem : surveyed_shapes(computation, most_elements)) {
    for (const Candidate& candidate : candidates_of(problem, info(), true)) {
      const Focus focus{candidate.solver, candidate.choice.variant};
      if (std::ranges::find(kernels, focus) == kernels.end()) kernels.push_back(focus);
    }
  }
  return kernels;
}

std::vector<Focus> Rig::one_kernel_of_each_solver(const Problem& computation,
                                                  std::uint64_t seed) const {
  std::vector<Focus> all = survey(computation);
  Random(seed).shuffle(all);
  std::vector<Focus> kernels;
  const Computation checked = computation_of(computation);
  for (const Solver* solver : solvers_for(info(), checked)) {
    if (solver->variants(checked, info()).empty()) continue;
    const auto found = std::ranges::find(all, solver, &Focus::solver);
    if (found == all.end()) {
      throw std::runtime_error(fmt::format("no random shape reaches {}", solver->name()));
    }
    kernels.push_back(*found);
  }
  return kernels;
}

std::optional<Forced> Rig::force(Random& random, const Problem& problem, const Focus& focus) const {
  const Reduction reduction = checked(problem);
  if (reduction.outputs == 0) return Forced{problem, plan(reduction, info()), "no launch"};
  const DeviceInfo device = device_to_plan_for(random);
  const Layout layout = normalise(reduction);
  const Request request{reduction, layout, device, exhaustive_search()};
  const std::optional<Choice> choice = random_choice(random, focus.solver->offer(request), focus);
  if (!choice) return std::nullopt;
  Schedule schedule = schedule_of(*focus.solver, request, *choice);
  if (threads_of(schedule) > most_threads) return std::nullopt;
  return Forced{
      problem, std::move(schedule),
      fmt::format("{}, for {} processors and grids of {}",
                  text_of(Candidate{focus.solver, *choice}), device.processors, device.max_blocks),
      *choice};
}

Forced Rig::draw(Random& random, const Problem& computation, const Focus& focus) const {
  for (int attempt = 0; attempt < 20'000; ++attempt) {
    const Problem problem = with_random_shape(random, computation, most_elements);
    // Every kernel would take the shapes without an output, however few others it takes.
    if (attempt > 0 && std::ranges::count(output_lengths(problem), 0) > 0) continue;
    if (std::optional<Forced> forced = force(random, problem, focus)) return *std::move(forced);
  }
  // With several operands, a kernel may be so rare that only the survey's luck has met it.
  for (const Problem& problem : surveyed_shapes(computation, most_elements)) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      if (std::optional<Forced> forced = force(random, problem, focus)) return *std::move(forced);
    }
  }
  throw std::runtime_error("no random shape reaches " + text_of(focus));
}

Plan Rig::load(const Forced& forced) const {
  return detail::Access::load(engine_, checked(forced.problem), forced.schedule);
}

std::string text_of(const Focus& focus) {
  const Variant& variant = focus.variant;
  std::string readings;
  for (const Reading reading : variant.readings) readings += "vcgf"[static_cast<int>(reading)];
  return fmt::format("{} {} loads={} vector={}{}{}{}", variant.family->name, readings,
                     variant.loads, variant.vector, variant.irregular ? " irregular" : "",
                     variant.clustered ? " clustered" : "", variant.wide ? " wide" : "");
}

}  // namespace dynreduce::test

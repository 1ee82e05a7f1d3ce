#include "tooling/candidates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "api/access.hpp"
#include "plan/planner.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce {
namespace {

constexpr Search make_exhaustive_search(std::span<const i64> splits) {
  constexpr i64 unlimited = SearchLimits::unlimited;
  const SearchLimits narrow{.hopeless_ratio = std::numeric_limits<double>::infinity(),
                            .worsening_ratio = std::numeric_limits<double>::infinity(),
                            .split_units = 1,
                            .further_splits = splits,
                            .large_input_cluster = unlimited,
                            .lone_block_bytes = unlimited,
                            .lone_wave_bytes = unlimited,
                            .team_range = unlimited,
                            .tile_widths = unlimited,
                            .large_input_tile_widths = unlimited,
                            .long_run_slots = unlimited,
                            .least_dense_slots = 0,
                            .small_block_steps = unlimited,
                            .narrow_span_slots = 2,
                            .staged_lane_bytes = unlimited,
                            .staged_lane_range = unlimited,
                            .staged_block_shapes = unlimited};
  SearchLimits wide = narrow;
  wide.merged_states = 8;
  wide.split_team_threads = 1;
  return {narrow, wide, true, narrow};
}

const Search& search_for(bool exhaustive) {
  return exhaustive ? exhaustive_search() : planners_search;
}

}  // namespace

const Search& exhaustive_search() {
  static constexpr std::array<i64, 5> splits{1, 2, 3, 8, 40};
  static constexpr Search search = make_exhaustive_search(splits);
  return search;
}

std::vector<Candidate> candidates_of(const Problem& problem, const DeviceInfo& device,
                                     bool exhaustive) {
  const Reduction reduction = checked(problem);
  if (reduction.outputs == 0) return {};
  const Layout layout = normalise(reduction);
  std::vector<Candidate> candidates;
  for (const Solver* solver : solvers_for(device, reduction.computation)) {
    for (const Choice& choice :
         solver->offer({reduction, layout, device, search_for(exhaustive)}).choices) {
      candidates.push_back({solver, choice, exhaustive});
    }
  }
  return candidates;
}

Reestimator::Reestimator(const Problem& problem, std::span<const Candidate> candidates)
    : reduction_(checked(problem)), layout_(normalise(reduction_)) {
  for (std::size_t number = 0; const Candidate& candidate : candidates) {
    auto own = std::ranges::find(solvers_, candidate.solver, &OfSolver::solver);
    if (own == solvers_.end()) own = solvers_.insert(own, {candidate.solver, {}, {}});
    own->choices.push_back(candidate.choice);
    own->numbers.push_back(number++);
  }
}

void Reestimator::estimate(const DeviceInfo& device, std::span<double> estimates_us) {
  for (auto& [solver, choices, numbers] : solvers_) {
    solver->estimate({reduction_, layout_, device}, choices);
    for (std::size_t i = 0; i < choices.size(); ++i)
      estimates_us[numbers[i]] = choices[i].estimated_us;
  }
}

Schedule schedule_of(const Problem& problem, const DeviceInfo& device, const Candidate& candidate) {
  const Reduction reduction = checked(problem);
  const Layout layout = normalise(reduction);
  return schedule_of(*candidate.solver,
                     {reduction, layout, device, search_for(candidate.exhaustive)},
                     candidate.choice);
}

Plan prepare(const Engine& engine, const Problem& problem, const Candidate& candidate) {
  return detail::Access::load(engine, checked(problem),
                              schedule_of(problem, device_of(engine).info(), candidate));
}

std::string text_of(const Candidate& candidate) {
  const Choice& choice = candidate.choice;
  const Variant& variant = choice.variant;
  return fmt::format("{} loads={} vector={}{}{} threads={} width={} depth={} splits={}{} reach={}",
                     candidate.solver->name(), variant.loads, variant.vector,
                     variant.irregular ? " irregular" : "", variant.wide ? " wide" : "",
                     choice.threads, choice.width, choice.depth, choice.splits,
                     choice.cluster ? " cluster" : "", choice.reach);
}

}  // namespace dynreduce

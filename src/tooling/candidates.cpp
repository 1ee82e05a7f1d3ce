#include "tooling/candidates.hpp"

#include <fmt/core.h>

#include "api/access.hpp"
#include "plan/planner.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce {

std::vector<Candidate> candidates_of(const Problem& problem, const DeviceInfo& device,
                                     bool exhaustive) {
  const Reduction reduction = checked(problem);
  if (reduction.outputs == 0) return {};
  const Layout layout = normalise(reduction);
  std::vector<Candidate> candidates;
  for (const Solver* solver : solvers_for(device)) {
    for (const Choice& choice : solver->offer({reduction, layout, device, exhaustive}).choices) {
      candidates.push_back({solver, choice, exhaustive});
    }
  }
  return candidates;
}

Schedule schedule_of(const Problem& problem, const DeviceInfo& device, const Candidate& candidate) {
  const Reduction reduction = checked(problem);
  const Layout layout = normalise(reduction);
  return schedule_of(*candidate.solver, {reduction, layout, device, candidate.exhaustive},
                     candidate.choice);
}

Plan prepare(const Engine& engine, const Problem& problem, const Candidate& candidate) {
  return detail::Access::load(engine, checked(problem),
                              schedule_of(problem, device_of(engine).info(), candidate));
}

std::string text_of(const Candidate& candidate) {
  const Choice& choice = candidate.choice;
  const Variant& variant = choice.variant;
  return fmt::format("{} loads={} vector={}{}{} threads={} width={} depth={} splits={}{}",
                     candidate.solver->name(), variant.loads, variant.vector,
                     variant.ragged ? " ragged" : "", variant.wide ? " wide" : "", choice.threads,
                     choice.width, choice.depth, choice.splits, choice.cluster ? " cluster" : "");
}

}  // namespace dynreduce

#include "properties/transform_cases.hpp"

#include <algorithm>
#include <numeric>

#include "plan/planner.hpp"
#include "properties/property_test.hpp"

namespace dynreduce::test {
namespace {

/// The rest of a variant follows from these and the computation.
bool is_like(const Variant& a, const Variant& b) {
  return a.family == b.family && a.loads == b.loads && a.irregular == b.irregular &&
         a.clustered == b.clustered && a.wide == b.wide;
}

}  // namespace

std::vector<TransformCase> deal_cases(const std::vector<Problem>& computations,
                                      const DeviceInfo& device, int count) {
  std::vector<Focus> kernels;
  const Computation first = computation_of(computations[0]);
  // Each solver's are those of the first computation that it serves.
  for (const Solver* solver : solvers_for(device, first)) {
    for (const Problem& problem : computations) {
      const std::vector<Variant> variants = solver->variants(computation_of(problem), device);
      for (const Variant& variant : variants) kernels.push_back({solver, variant});
      if (!variants.empty()) break;
    }
  }
  // The least used come first. Among equals the order is shuffled for each turn but the first.
  std::vector<std::size_t> order(computations.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<int> uses(computations.size());
  std::vector<TransformCase> cases;
  for (std::size_t i = 0; i < std::max<std::size_t>(count, kernels.size()); ++i) {
    const Focus& kernel = kernels[i % kernels.size()];
    if (i >= computations.size()) Random(i).shuffle(order);
    std::ranges::stable_sort(order, {}, [&](std::size_t number) { return uses[number]; });
    for (const std::size_t number : order) {
      const auto variants = kernel.solver->variants(computation_of(computations[number]), device);
      const auto own = std::ranges::find_if(
          variants, [&](const Variant& variant) { return is_like(variant, kernel.variant); });
      if (own == variants.end()) continue;
      cases.push_back({computations[number], {kernel.solver, *own}});
      ++uses[number];
      break;
    }
  }
  return cases;
}

bool FirstStageBudget::admits(const Schedule& schedule) {
  std::vector<Signature> needed = admitted_;
  for (const Launch& launch : schedule.launches) {
    if (!launch.signature.computation.map && std::ranges::count(needed, launch.signature) == 0) {
      needed.push_back(launch.signature);
    }
  }
  if (needed.size() > most_) return false;
  admitted_ = std::move(needed);
  return true;
}

std::vector<std::pair<std::uint64_t, Forced>> draw_series(const Rig& rig, const TransformCase& each,
                                                          int series, int rounds,
                                                          std::size_t first_stages) {
  FirstStageBudget budget(first_stages);
  // Long reductions are rare, and have first stages of their own, so one of them gets in first.
  for (std::uint64_t seed = first_seed(series); seed < first_seed(series) + 30; ++seed) {
    Random random(seed);
    const Forced forced = rig.draw(random, each.computation, each.focus);
    const bool is_long = forced.schedule.launches.size() > 1 && forced.choice.splits > 1;
    if (forced.schedule.launches.size() == 1 || (is_long && budget.admits(forced.schedule))) break;
  }
  std::vector<std::pair<std::uint64_t, Forced>> drawn;
  for (std::uint64_t seed = first_seed(series);
       std::ssize(drawn) < rounds &&
       seed < first_seed(series) + 10 * static_cast<std::uint64_t>(rounds);
       ++seed) {
    Random random(seed);
    Forced forced = rig.draw(random, each.computation, each.focus);
    if (budget.admits(forced.schedule)) drawn.emplace_back(seed, std::move(forced));
  }
  return drawn;
}

}  // namespace dynreduce::test

#include "host/bench/modes/choices.hpp"

#include <algorithm>
#include <set>

#include "host/bench/cases/draws.hpp"
#include "host/bench/timing/runs.hpp"
#include "tooling/plans.hpp"

namespace dynreduce::bench {
namespace {

auto rank_of(const Candidate& candidate) { return candidate.choice.rank(); }

/// A 64-bit variant is never faster than its 32-bit twin. A solver with no other keeps them.
void drop_needless_wide(std::vector<Candidate>& candidates) {
  std::set<const Solver*> have_narrow;
  for (const Candidate& candidate : candidates) {
    if (!candidate.choice.variant.wide) have_narrow.insert(candidate.solver);
  }
  std::erase_if(candidates, [&](const Candidate& candidate) {
    return candidate.choice.variant.wide && have_narrow.contains(candidate.solver);
  });
}

/// By rank, except that each choice of a kernel puts its next one back. The model knows least about
/// how one kernel compares with another.
void sort_by_promise(std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, {}, rank_of);
  std::vector<std::pair<Choice, Candidate>> ranked;
  for (const Candidate& candidate : candidates) {
    Choice put_back = candidate.choice;
    const auto before = std::ranges::count(ranked, put_back.variant,
                                           [](const auto& other) { return other.first.variant; });
    put_back.estimated_us *= 1 + 0.04 * static_cast<double>(before);
    ranked.emplace_back(put_back, candidate);
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.first.rank(); });
  std::ranges::transform(ranked, candidates.begin(), [](const auto& each) { return each.second; });
}

}  // namespace

bool are_same(const Candidate& a, const Candidate& b) {
  return a.choice.variant.family == b.choice.variant.family && text_of(a) == text_of(b);
}

std::vector<Candidate> candidates_to_time(const Case& bench_case, const DeviceInfo& device,
                                          const ChoiceOptions& options) {
  const Candidate own = std::ranges::min(candidates_of(bench_case.problem, device), {}, rank_of);
  std::vector<Candidate> rest = candidates_of(bench_case.problem, device, options.exhaustive);
  drop_needless_wide(rest);
  std::erase_if(rest, [&](const Candidate& other) { return are_same(other, own); });
  sort_by_promise(rest);

  const auto best_end = rest.begin() + std::min<i64>(options.best, std::ssize(rest));
  std::vector<Candidate> others(best_end, rest.end());
  Draws(options.seed + storage_bytes(bench_case) + others.size()).shuffle(others);
  others.resize(std::min<i64>(options.others, std::ssize(others)));

  std::vector<Candidate> chosen{own};
  chosen.insert(chosen.end(), rest.begin(), best_end);
  chosen.insert(chosen.end(), others.begin(), others.end());
  return chosen;
}

Row choice_row(const Case& bench_case, const DeviceInfo& device, const Candidate& candidate,
               bool planned) {
  const Choice& choice = candidate.choice;
  const Schedule schedule = schedule_of(bench_case.problem, device, candidate);
  // The choice shapes a reduction's first launch, but a transform's last.
  const LaunchShape& shape =
      (bench_case.problem.transform ? schedule.launches.back() : schedule.launches.front()).shape;
  return row_of(bench_case)
      .add("layout", layout_text(plain_problem(bench_case.problem)))
      .add("touched_bytes", runs_of(bench_case).bytes())
      .add("planned", int{planned})
      .add("solver", schedule.solver)
      .add("family", choice.variant.family->name)
      .add("loads", choice.variant.loads)
      .add("vector", choice.variant.vector)
      .add("irregular", int{choice.variant.irregular})
      .add("wide", int{choice.variant.wide})
      .add("threads", choice.threads)
      .add("width", choice.width)
      .add("depth", choice.depth)
      .add("splits", choice.splits)
      .add("cluster", int{choice.cluster})
      .add("reach", choice.reach)
      .add("estimated_us", choice.estimated_us)
      .add("grid", joined(shape.grid))
      .add("block_threads", shape.threads)
      .add("shared_bytes", shape.shared_bytes)
      .add("launches", schedule.launches.size())
      .add("workspace_bytes", schedule.workspace_bytes);
}

}  // namespace dynreduce::bench

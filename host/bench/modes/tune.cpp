#include "host/bench/modes/tune.hpp"

#include <algorithm>
#include <set>

#include "host/bench/cases/draws.hpp"
#include "host/bench/timing/kernel_set.hpp"
#include "host/bench/timing/rig.hpp"
#include "host/bench/timing/stopwatch.hpp"
#include "tooling/candidates.hpp"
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

/// The planner's own comes first.
std::vector<Candidate> candidates_to_time(const Case& bench_case, const DeviceInfo& device,
                                          const TuningOptions& options) {
  const Candidate own = std::ranges::min(candidates_of(bench_case.problem, device), {}, rank_of);
  std::vector<Candidate> rest = candidates_of(bench_case.problem, device, options.exhaustive);
  drop_needless_wide(rest);
  std::erase_if(rest, [&](const Candidate& other) {
    return other.choice.variant.family == own.choice.variant.family &&
           text_of(other) == text_of(own);
  });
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

}  // namespace

void tune(const Engine& engine, std::vector<Case> cases, const TuningOptions& options,
          CsvWriter& csv) {
  const Stopwatch stopwatch;
  const DeviceInfo& device = device_of(engine).info();
  Draws(options.seed).shuffle(cases);
  std::vector<std::vector<Candidate>> candidates;
  KernelSet needed;
  for (const Case& listed : cases) {
    candidates.push_back(candidates_to_time(listed, device, options));
    for (const Candidate& candidate : candidates.back()) {
      needed.add(schedule_of(listed.problem, device, candidate));
    }
  }
  needed.load_ahead(engine);

  Rig rig(engine, cases, Effort::quick, options.pace);
  const Stopwatch timing;
  for (std::size_t i = 0; i < cases.size() && timing.seconds() < options.time_limit_s; ++i) {
    rig.mount(cases[i]);
    const double floor_us = rig.floor_us();
    std::vector<double> times_us;
    for (const Candidate& candidate : candidates[i]) {
      const bool planned = times_us.empty();
      if (!planned && timing.seconds() >= options.time_limit_s) break;
      times_us.push_back(rig.time_us(prepare(engine, cases[i].problem, candidate)));
      csv.write(choice_row(cases[i], device, candidate, planned)
                    .add("floor_us", floor_us)
                    .add("time_us", times_us.back()));
    }
    const auto fastest = std::ranges::min_element(times_us);
    fmt::print(stderr, "[{:3}/{}] {:<20} planned x{:.3f}  best of {} x{:.3f}  {}\n", i + 1,
               cases.size(), cases[i].name, times_us.front() / floor_us, times_us.size(),
               *fastest / floor_us, text_of(candidates[i][fastest - times_us.begin()]));
  }
  fmt::print(stderr, "Tuned for {:.1f} s\n", stopwatch.seconds());
}

void list_choices(const DeviceInfo& device, const std::vector<Case>& cases,
                  const TuningOptions& options, CsvWriter& csv) {
  for (const Case& listed : cases) {
    bool planned = true;
    for (const Candidate& candidate : candidates_to_time(listed, device, options)) {
      csv.write(choice_row(listed, device, candidate, std::exchange(planned, false))
                    .add("floor_us", "")
                    .add("time_us", ""));
    }
  }
}

}  // namespace dynreduce::bench

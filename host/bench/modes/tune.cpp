#include "host/bench/modes/tune.hpp"

#include <algorithm>

#include "host/bench/cases/draws.hpp"
#include "host/bench/timing/kernel_set.hpp"
#include "host/bench/timing/rig.hpp"
#include "host/bench/timing/stopwatch.hpp"
#include "tooling/candidates.hpp"

namespace dynreduce::bench {

void tune(const Engine& engine, std::vector<Case> cases, const TuningOptions& options,
          CsvWriter& csv) {
  const Stopwatch stopwatch;
  const DeviceInfo& device = device_of(engine).info();
  Draws(options.choices.seed).shuffle(cases);
  std::vector<std::vector<Candidate>> candidates;
  KernelSet needed;
  for (const Case& listed : cases) {
    candidates.push_back(candidates_to_time(listed, device, options.choices));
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
    for (const Candidate& candidate : candidates_to_time(listed, device, options.choices)) {
      csv.write(choice_row(listed, device, candidate, std::exchange(planned, false))
                    .add("floor_us", "")
                    .add("time_us", ""));
    }
  }
}

}  // namespace dynreduce::bench

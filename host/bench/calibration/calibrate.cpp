#include "host/bench/calibration/calibrate.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <thread>

#include "dynreduce/error.hpp"
#include "host/bench/calibration/fit.hpp"
#include "host/bench/modes/choices.hpp"
#include "host/bench/timing/kernel_set.hpp"
#include "host/bench/timing/rig.hpp"
#include "host/bench/timing/stopwatch.hpp"
#include "tooling/calibration.hpp"
#include "tooling/plans.hpp"

namespace dynreduce::bench {
namespace {

struct Part {
  /// With which the names of its constants start.
  std::string_view name;
  std::string_view title;
  /// Of the time limit, by when it must be done.
  double deadline;
};

/// Transforms come last, since their first stage is a reduction.
constexpr std::array<Part, 3> parts{{{"plain", "plain reductions", 0.42},
                                     {"with_operands", "reductions with operands", 0.68},
                                     {"transforms", "transforms", 0.95}}};

std::string_view part_of(const Case& listed) {
  const Problem& problem = listed.problem;
  return parts.at(problem.transform ? 2 : problem.operands.empty() ? 0 : 1).name;
}

class Calibrator {
 public:
  Calibrator(const Engine& engine, std::span<const Case> cases, CsvWriter& csv)
      : engine_(engine),
        device_(device_of(engine).info()),
        rig_(engine, cases, Effort::quick),
        csv_(csv) {}

  [[nodiscard]] const Calibration& calibration() const { return device_.calibration; }
  [[nodiscard]] double seconds() const { return stopwatch_.seconds(); }

  /// A fit may come to favour choices that were not timed, just where the model is wrong. So a
  /// second pass times its favourites, and it is fitted again.
  /// Returns whether there was time for any shape.
  bool fit_part(const Part& part, std::span<const Case> cases, double deadline_s) {
    std::vector<Sample> samples;
    for (const Case& listed : cases) samples.push_back({listed.problem});
    const DeviceInfo before = device_;
    std::vector<Sample> timed;
    for (const int pass : {1, 2}) {
      const ChoiceOptions options =
          pass == 1 ? ChoiceOptions{.exhaustive = part.name == "plain", .best = 13, .others = 3}
                    : ChoiceOptions{.best = 4};
      // The rest of the time is for what follows.
      const double share = pass == 1 ? 0.65 : 0.5;
      time_choices(fmt::format("{}, pass {} of 2", part.title, pass), cases, options, samples,
                   seconds() + share * (deadline_s - seconds()));
      timed = samples;
      std::erase_if(timed, [](const Sample& sample) { return sample.times_us.size() < 2; });
      if (timed.empty()) break;
      device_.calibration = fitted(device_, built_in_calibration(device_), part.name, timed);
    }
    if (timed.empty()) {
      fmt::print("{}: there was no time for any shape, so their constants stay\n", part.title);
      return false;
    }
    const double old_slowdown = slowdown(before, timed);
    const double new_slowdown = slowdown(device_, timed);
    if (new_slowdown > old_slowdown) device_ = before;
    fmt::print(
        "{}: on {} of {} shapes, the chosen plan takes {:.3f} times as long as the fastest; "
        "before, it took {:.3f}\n",
        part.title, timed.size(), cases.size(), std::min(new_slowdown, old_slowdown), old_slowdown);
    std::fflush(stdout);
    return true;
  }

 private:
  /// Adds those of the options' choices that a sample lacks.
  void time_choices(const std::string& title, std::span<const Case> cases,
                    const ChoiceOptions& options, std::span<Sample> samples, double deadline_s) {
    std::vector<std::vector<Candidate>> wanted;
    KernelSet kernels;
    for (std::size_t i = 0; i < cases.size(); ++i) {
      wanted.push_back(candidates_to_time(cases[i], device_, options));
      std::erase_if(wanted.back(), [&](const Candidate& candidate) {
        const auto is_it = [&](const Candidate& known) { return are_same(known, candidate); };
        return std::ranges::any_of(samples[i].candidates, is_it);
      });
      for (const Candidate& candidate : wanted.back())
        kernels.add(schedule_of(cases[i].problem, device_, candidate));
    }
    // The processors compile later cases' kernels while the GPU times the earlier ones.
    const std::jthread compiling([&](const std::stop_token& stop) { kernels.load(engine_, stop); });
    double reported_s = 0;
    for (std::size_t i = 0; i < cases.size() && seconds() < deadline_s; ++i) {
      if (i == 0 || seconds() > reported_s + 3) {
        reported_s = seconds();
        fmt::print(stderr, "[{:3.0f} s] {}: shape {} of {}\n", reported_s, title, i + 1,
                   cases.size());
      }
      if (!wanted[i].empty()) rig_.mount(cases[i]);
      for (const Candidate& candidate : wanted[i]) {
        if (seconds() < deadline_s) time_choice(cases[i], candidate, samples[i]);
      }
    }
  }

  void time_choice(const Case& listed, const Candidate& candidate, Sample& sample) {
    double time_us = 0;
    try {
      time_us = rig_.time_us(prepare(engine_, checked(listed.problem),
                                     schedule_of(listed.problem, device_, candidate)));
    } catch (const Error& error) {
      // One kernel that a compiler rejects must not cost all the other measurements.
      if (error.kind() != Error::Kind::compile_failed) throw;
      fmt::print(stderr, "Left out {} of {}: {:.200}\n", text_of(candidate), listed.name,
                 error.what());
    }
    // A time is a difference of two, which a disturbance can turn over.
    if (time_us <= 0) return;
    csv_.write(choice_row(listed, device_, candidate, sample.times_us.empty())
                   .add("floor_us", "")
                   .add("time_us", time_us));
    sample.candidates.push_back(candidate);
    sample.times_us.push_back(time_us);
  }

  Stopwatch stopwatch_;
  const Engine& engine_;
  DeviceInfo device_;
  Rig rig_;
  CsvWriter& csv_;
};

}  // namespace

void calibrate(const Engine& engine, std::vector<Case> cases, double time_limit_s, CsvWriter& csv) {
  const DeviceInfo& device = device_of(engine).info();
  if (!device.is_gpu())
    refuse("only a GPU's planner can be calibrated, and this device is the CPU");
  if (const auto ragged = std::ranges::find_if(
          cases, [](const Case& listed) { return listed.raggedness.is_used(); });
      ragged != cases.end())
    refuse("the case {} has segments or a list, whose plans are not calibrated", ragged->name);
  const CalibrationWriter writer(device);
  fmt::print(stderr, "Calibrating the {} in at most {:.0f} s. Nothing else should run on it.\n",
             device.name, time_limit_s);
  // Cases with the same kernels follow each other, so that a short run compiles few.
  std::map<std::string, std::size_t> ranks;
  const auto rank_of = [&](const Case& listed) {
    const Row row = row_of(listed);
    return ranks.try_emplace(fmt::format("{} {}", row["op"], row["dtype"]), ranks.size())
        .first->second;
  };
  std::ranges::for_each(cases, rank_of);
  std::ranges::stable_sort(cases, {}, rank_of);
  Calibrator calibrator(engine, cases, csv);
  bool has_times = false;
  for (const Part& part : parts) {
    std::vector<Case> own = cases;
    std::erase_if(own, [&](const Case& listed) { return part_of(listed) != part.name; });
    if (!own.empty()) has_times |= calibrator.fit_part(part, own, part.deadline * time_limit_s);
  }
  if (!has_times)
    refuse("{:g} s were too short to time any shape, so nothing is stored; raise --time-limit",
           time_limit_s);
  writer.store(calibrator.calibration());
  fmt::print("Stored in {}, after {:.0f} s\n", writer.path(), calibrator.seconds());
}

}  // namespace dynreduce::bench

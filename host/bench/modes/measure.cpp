#include "host/bench/modes/measure.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "dynreduce/error.hpp"
#include "host/bench/modes/own_norm1.hpp"
#include "host/bench/timing/kernel_set.hpp"
#include "host/bench/timing/rig.hpp"
#include "host/bench/timing/stopwatch.hpp"
#include "tooling/plans.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

struct Mode {
  std::string_view name;
  std::string_view column;
  bool static_geometry = false;
  bool early_start = true;
  bool clusters = true;
  /// Where set, the case's operation, which is norm1, is replaced by a user's copy of it.
  std::string_view expression{};
  std::string_view definition{};

  [[nodiscard]] bool is_users() const { return !expression.empty() || !definition.empty(); }
};

constexpr std::array<Mode, 6> all_modes{{
    {.name = "dynreduce", .column = "dynreduce_us"},
    {.name = "static", .column = "static_us", .static_geometry = true},
    {.name = "no-early-start", .column = "no_early_start_us", .early_start = false},
    {.name = "portable", .column = "portable_us", .early_start = false, .clusters = false},
    {.name = "expression", .column = "expression_us", .expression = "abs(x)"},
    {.name = "definition", .column = "definition_us", .definition = own_norm1},
}};

struct Planned {
  Reduction reduction;
  Schedule schedule;
};

Operation users_norm1(const Mode& mode, const Problem& problem) {
  if (problem.operations.size() != 1 || problem.operations[0].op != Op::norm1) {
    throw Error(Error::Kind::invalid_argument,
                fmt::format("--also {} times a user's copy of norm1; add --ops norm1", mode.name));
  }
  const Type output = output_type(problem);
  return {.output_type = output,
          .expression = std::string(mode.expression),
          .definition = std::string(mode.definition),
          .value_type = is_float(problem.type) ? std::nullopt : std::optional(output)};
}

Planned plan_in(const Mode& mode, Problem problem, DeviceInfo device) {
  // A list has no static mode.
  problem.static_geometry = mode.static_geometry && !problem.list;
  if (!mode.early_start) device.early_start = false;
  if (!mode.clusters) device.max_cluster = 1;
  if (mode.is_users()) problem.operations = {users_norm1(mode, problem)};
  const Reduction reduction = checked(problem);
  return {reduction, best_schedule(reduction, device)};
}

struct Measurement {
  const Case* measured = nullptr;
  double floor_us = 0;
  /// One for each mode, and NaN where it failed.
  std::vector<double> times_us{};
  std::string failure{};
};

Measurement measure_case(const Engine& engine, Rig& rig, const Case& bench_case,
                         const std::vector<Mode>& modes) {
  rig.mount(bench_case);
  Measurement result{.measured = &bench_case, .floor_us = rig.floor_us()};
  for (const Mode& mode : modes) {
    Planned planned = plan_in(mode, bench_case.problem, device_of(engine).info());
    double time_us = 0;
    std::string failure;
    try {
      rig.spoil_outputs();
      time_us =
          rig.time_us(prepare(engine, std::move(planned.reduction), std::move(planned.schedule)));
      failure = rig.check_outputs();
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::compile_failed) throw;
      failure = error.what();
    }
    if (!failure.empty()) result.failure += fmt::format("FAILED ({}): {}\n", mode.name, failure);
    result.times_us.push_back(failure.empty() ? time_us : std::nan(""));
  }
  return result;
}

Row result_row(const Measurement& result, const std::vector<Mode>& modes, const Schedule& schedule,
               const DeviceInfo& device, const Rig& rig) {
  const Problem& problem = result.measured->problem;
  const Rotation rotation = rotation_of(*result.measured, device, Effort::full);
  Row row = row_of(*result.measured);
  row.add("reproducible", int{problem.reproducible})
      .add("backend", name_of(device.backend))
      .add("device", device.name)
      .add("touched_bytes", runs_of(*result.measured).bytes())
      .add("data", name_of(data_kind_of(problem).distribution))
      .add("copies", rotation.copies)
      .add("pitch_bytes", rotation.pitch_bytes)
      .add("calls", rotation.calls)
      .add("among_other_kernels", int{rig.is_among_other_kernels()})
      .add("floor_us", result.floor_us);
  for (std::size_t i = 0; i < modes.size(); ++i) row.add(modes[i].column, result.times_us[i]);
  std::vector<std::string> signatures;
  signatures.reserve(schedule.launches.size());
  for (const Launch& launch : schedule.launches) signatures.push_back(text_of(launch.signature));
  signatures.erase(std::ranges::unique(signatures).begin(), signatures.end());
  return row.add("over_floor", result.times_us.front() / result.floor_us)
      .add("verified", int{result.failure.empty()})
      .add("layout", layout_text(plain_problem(problem)))
      .add("solver", schedule.solver)
      .add("signatures", joined(signatures, "; "))
      .add("workspace_bytes", schedule.workspace_bytes)
      .add("estimated_us", schedule.estimated_us);
}

void print_measurement(const Measurement& result, const std::vector<Mode>& modes, const Row& row) {
  fmt::print("{:<6} {:<20} floor {:9.2f} us  ours {:9.2f} us  x{:.3f}", row["suite"], row["name"],
             result.floor_us, result.times_us.front(), result.times_us.front() / result.floor_us);
  for (std::size_t i = 1; i < modes.size(); ++i) {
    fmt::print("  {} x{:.3f}", modes[i].name, result.times_us[i] / result.floor_us);
  }
  fmt::print("  {}  {}\n{}", row["solver"], row["layout"], result.failure);
  std::fflush(stdout);
}

/// The geometric mean and the worst of some cases' ratios.
class RatioSummary {
 public:
  void add(const std::string& name, double ratio) {
    ++count_;
    log_sum_ += std::log(ratio);
    if (ratio > worst_) {
      worst_ = ratio;
      worst_name_ = name;
    }
  }

  [[nodiscard]] std::string text() const {
    return fmt::format("{:3} cases  geometric mean {:.3f}  worst {:.3f} ({})", count_,
                       std::exp(log_sum_ / count_), worst_, worst_name_);
  }

 private:
  int count_ = 0;
  double log_sum_ = 0;
  double worst_ = 0;
  std::string worst_name_;
};

void print_summaries(const std::vector<Measurement>& results, const std::vector<Mode>& modes) {
  std::map<std::string, RatioSummary> summaries;
  for (const Measurement& result : results) {
    const Case& measured = *result.measured;
    const auto add = [&](std::string_view label, double ratio) {
      summaries[measured.suite + std::string(label)].add(measured.name, ratio);
    };
    const double ours_us = result.times_us.front();
    add("", ours_us / result.floor_us);
    add(fmt::format(", {}-byte types", size_of(measured.problem.type)), ours_us / result.floor_us);
    for (std::size_t i = 1; i < modes.size(); ++i) {
      add(fmt::format(", {}", modes[i].name), result.times_us[i] / result.floor_us);
      if (modes[i].static_geometry) add(", dynamic over static", ours_us / result.times_us[i]);
      if (modes[i].is_users()) {
        add(fmt::format(", {} over built-in", modes[i].name), result.times_us[i] / ours_us);
      }
    }
  }
  fmt::print("\nTime over the floor:\n");
  for (const auto& [label, summary] : summaries) fmt::print("{:<32} {}\n", label, summary.text());
}

}  // namespace

std::vector<std::string> mode_names() {
  std::vector<std::string> names;
  for (const Mode& mode : std::span(all_modes).subspan(1)) names.emplace_back(mode.name);
  return names;
}

int measure(const Engine& engine, std::vector<Case> cases,
            const std::vector<std::string>& other_modes, Pace pace, CsvWriter& csv) {
  const Stopwatch stopwatch;
  const DeviceInfo& device = device_of(engine).info();
  std::vector<Mode> modes{all_modes.front()};
  std::ranges::copy_if(all_modes, back_inserter(modes), [&](const Mode& mode) {
    return std::ranges::count(other_modes, mode.name) > 0;
  });
  std::ranges::stable_sort(cases, {},
                           [](const Case& listed) { return data_kind_of(listed.problem); });

  KernelSet needed;
  for (const Case& listed : cases) {
    for (const Mode& mode : modes) needed.add(plan_in(mode, listed.problem, device).schedule);
  }
  needed.load_ahead(engine);

  Rig rig(engine, cases, Effort::full, pace);
  std::vector<Measurement> results;
  int failures = 0;
  for (const Case& listed : cases) {
    const Measurement& result = results.emplace_back(measure_case(engine, rig, listed, modes));
    const Row row = result_row(
        result, modes, plan_in(modes.front(), listed.problem, device).schedule, device, rig);
    csv.write(row);
    fmt::print("[{:3}/{}] ", results.size(), cases.size());
    print_measurement(result, modes, row);
    if (!result.failure.empty()) ++failures;
  }
  print_summaries(results, modes);
  fmt::print("{} of {} cases verified on {} ({}), in {:.1f} s\n", std::ssize(cases) - failures,
             cases.size(), device.name, name_of(device.backend), stopwatch.seconds());
  return failures;
}

}  // namespace dynreduce::bench

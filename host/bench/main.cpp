// dynreduce-bench: times reductions against the floor. docs/benchmark.md has the method.
#include <CLI/CLI.hpp>
#include <cmath>
#include <filesystem>

#include "dynreduce/error.hpp"
#include "host/bench/calibration/calibrate.hpp"
#include "host/bench/modes/host_costs.hpp"
#include "host/bench/modes/measure.hpp"
#include "host/bench/modes/tune.hpp"
#include "tooling/device_resources.hpp"
#include "tooling/process.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

struct Options {
  std::string backend;
  int device = 0;
  std::string arch;
  Selection selection;
  std::string csv;
  std::vector<std::string> other_modes;
  bool back_to_back = false;
  bool tune = false;
  TuningOptions tuning;
  bool calibrate = false;
  bool host_costs = false;
  std::string compile_type;
};

void declare_selection(CLI::App& app, Selection& selection) {
  app.add_option("--cases", selection.file, "A case file, in place of the built-in suites");
  app.add_option(
         "--suite", selection.suites,
         "Only these of sweep, large, small, medium, random, paired, random-paired, normalise, "
         "random-normalise, ragged, take, random-ragged and calibration")
      ->delimiter(',');
  app.add_option("--name", selection.names, "Only cases that match one of these shell patterns")
      ->delimiter(',');
  app.add_option("--seed", selection.seed, "For the random suites and for --tune (1)")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--ops", selection.operations, "Such as min,max, in place of each case's own");
  app.add_flag("--reproducible", selection.reproducible, "For the cases that have that mode");
  app.add_option("--scale", selection.scale, "So many times the elements, and segments or arrays")
      ->check(CLI::Range(1, 1000));
}

CLI::Option* declare_tuning(CLI::App& app, Options& options) {
  TuningOptions& tuning = options.tuning;
  CLI::Option* const tune =
      app.add_flag("--tune", options.tune, "Time every choice of the solvers, unverified, as CSV");
  const CLI::Range count(0, std::numeric_limits<int>::max());
  app.add_flag("--exhaustive", tuning.choices.exhaustive,
               "Also those that the planner does not weigh")
      ->needs(tune);
  app.add_option("--best", tuning.choices.best,
                 "Only this many of the best estimated, and the planner's")
      ->check(count)
      ->needs(tune);
  app.add_option("--others", tuning.choices.others, "And this many random ones of the rest")
      ->check(count)
      ->needs("--best");
  app.add_option("--time-limit", tuning.time_limit_s,
                 "Seconds: of timing for --tune, and in all for --calibrate (290)")
      ->check(CLI::PositiveNumber);
  return tune;
}

void declare_options(CLI::App& app, Options& options) {
  app.add_option("--backend", options.backend, "hip, cuda or cpu (the first with a device)");
  app.add_option("--device", options.device, "The device's number (0)");
  declare_selection(app, options.selection);
  app.add_option("--csv", options.csv, "Write the results to this file");
  app.add_option("--also", options.other_modes,
                 "Time these too; portable has neither early starts nor clusters, and "
                 "expression and definition are a user's copies of norm1")
      ->delimiter(',')
      ->check(CLI::IsMember(mode_names()));
  app.add_flag("--back-to-back", options.back_to_back,
               "On a GPU, with no other kernel between the calls");
  declare_tuning(app, options)->excludes("--also");
  app.add_flag("--host-costs", options.host_costs, "Time launching, planning and loading")
      ->excludes("--tune", "--also", "--csv");
  app.add_option("--compile-times", options.compile_type,
                 "Time the compiler on this type, for each operation or those of --ops")
      ->excludes("--tune", "--also", "--csv", "--host-costs", "--reproducible");
  app.add_option("--arch", options.arch,
                 "Use no device: list the choices of --tune, plan or compile for this target")
      ->excludes("--backend", "--device", "--also");
  app.add_flag("--calibrate", options.calibrate,
               "Fit the planner to this GPU, and store the result")
      ->excludes("--tune", "--also", "--host-costs", "--compile-times", "--arch", "--back-to-back");
}

Engine engine_for(const Options& options) {
  EngineOptions wanted{.device = options.device};
  if (!options.backend.empty()) wanted.backend = backend_named(options.backend);
  return Engine(wanted);
}

void time_compiler(const Options& options) {
  std::vector<Operation> operations = operations_named(options.selection.operations);
  if (operations.empty()) {
    for (const Op op : all_ops) operations.push_back({op});
  }
  const DeviceInfo device =
      options.arch.empty() ? device_of(engine_for(options)).info() : describe_target(options.arch);
  print_compile_times(device, operations, type_named(options.compile_type));
}

int run_benchmark(Options options) {
  if (!options.compile_type.empty()) {
    time_compiler(options);
    return 0;
  }
  if (!options.arch.empty() && !options.tune && !options.host_costs) {
    throw Error(Error::Kind::invalid_argument,
                "--arch needs --tune, --host-costs or --compile-times");
  }
  if (std::error_code absent;
      std::filesystem::equivalent(options.csv, options.selection.file, absent)) {
    refuse("cannot write {}: it is the case file; give --csv a file of its own", options.csv);
  }
  const bool has_time_limit = std::isfinite(options.tuning.time_limit_s);
  if (has_time_limit && !options.tune && !options.calibrate)
    refuse("--time-limit needs --tune or --calibrate");
  if (options.calibrate && options.selection.file.empty() && options.selection.suites.empty())
    options.selection.suites = {"calibration"};
  const std::vector<Case> cases = selected_cases(options.selection);
  const Pace pace = options.back_to_back ? Pace::back_to_back : Pace::among_other_kernels;
  options.tuning.choices.seed = options.selection.seed;
  options.tuning.pace = pace;
  if (options.tune && options.csv.empty()) options.csv = "-";
  // The device comes first, so that a missing one leaves an earlier file of results alone.
  if (!options.arch.empty()) {
    const DeviceInfo device = describe_target(options.arch);
    if (options.host_costs) {
      print_planning_cost(device, cases);
      return 0;
    }
    CsvWriter csv(options.csv);
    list_choices(device, cases, options.tuning, csv);
    return 0;
  }
  const Engine engine = engine_for(options);
  CsvWriter csv(options.csv);
  if (options.host_costs) {
    print_host_costs(engine, cases);
  } else if (options.calibrate) {
    calibrate(engine, cases, has_time_limit ? options.tuning.time_limit_s : 290, csv);
  } else if (options.tune) {
    tune(engine, cases, options.tuning, csv);
  } else if (measure(engine, cases, options.other_modes, pace, csv) > 0) {
    return 1;
  }
  return 0;
}

}  // namespace
}  // namespace dynreduce::bench

int main(int argc, char** argv) {
  using dynreduce::Error;
  dynreduce::VendorScratch::allow();
  CLI::App app("Times reductions against the memory-bandwidth floor, and verifies them.");
  try {
    dynreduce::bench::Options options;
    dynreduce::bench::declare_options(app, options);
    app.parse(argc, argv);
    return dynreduce::bench::run_benchmark(std::move(options));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "dynreduce-bench: {}\n", error.what());
    const auto* const ours = dynamic_cast<const Error*>(&error);
    return ours != nullptr && ours->kind() == Error::Kind::invalid_argument ? 2 : 1;
  }
}

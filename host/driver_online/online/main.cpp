// reduce_driver_online: runs, times and checks one reduction, or shows its plan.
#include <fmt/core.h>

#include <stdexcept>

#include "host/driver_online/online/flags.hpp"
#include "host/driver_online/online/report.hpp"
#include "host/driver_online/online/request.hpp"
#include "host/driver_online/online/result_files.hpp"
#include "host/driver_online/program.hpp"
#include "tooling/emit.hpp"
#include "tooling/explain.hpp"
#include "tooling/plans.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {
namespace {

DeviceInfo device_to_plan_for(const Request& request) {
  const std::optional<Backend>& backend = request.engine.backend;
  if (request.arch) {
    DeviceInfo device = describe_target(*request.arch);
    if (backend && *backend != device.backend) {
      refuse("--backend {} and --arch {} disagree: that is a target of {}", name_of(*backend),
             *request.arch, name_of(device.backend));
    }
    return device;
  }
  try {
    return device_of(Engine(request.engine)).info();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::unavailable) throw;
    const char* example = backend == Backend::hip    ? "gfx90a"
                          : backend == Backend::cuda ? "sm_90"
                                                     : "x86-64-v3";
    fail(error.kind(), "{}\nWithout a device, name the target with --arch, such as --arch {}",
         error.what(), example);
  }
}

void show_plan(const Request& request) {
  const Reduction reduction = checked(request.job.problem);
  DeviceInfo device = device_to_plan_for(request);
  if (request.emit_folder) device = with_plain_launches(device);
  const Schedule schedule = best_schedule(reduction, device);
  const auto compiler = make_compiler(device.backend, device.target);

  OutputFiles files;
  std::string text = request.explain && !request.json ? explain(reduction, device, *compiler) : "";
  if (request.emit_folder) {
    files.make_folder(*request.emit_folder);
    const std::vector<Output> scales(request.job.problem.operations.size(),
                                     {.alpha = request.job.alpha, .beta = request.job.beta});
    for (const EmittedFile& file : emit(reduction, schedule, scales, *compiler)) {
      const std::string path = *request.emit_folder + "/" + file.name;
      check_output_paths({path}, request.input_files);
      files.open(path);
      files.write(file.content);
      text += fmt::format("Write output to file {}\n", path);
    }
    files.close();
  }
  if (request.json) {
    print_plan_json(
        device, schedule,
        request.explain ? standings_of(reduction, device) : std::vector<SolverStanding>());
  } else {
    fmt::print("{}", text);
  }
  flush_standard_output();
  files.commit();
}

/// Empty if every result is right.
std::string failures_in(const Computation& computation,
                        std::span<const reference::Verdict> verdicts) {
  std::string failures;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    if (verdicts[i].passed()) continue;
    failures += fmt::format("{}{} has {}", failures.empty() ? "" : "; ",
                            name_of(computation.operations[i].op), failure_text(verdicts[i]));
  }
  return failures;
}

void run_reduction(const Request& request) {
  check_result_files(request);
  Workload workload(Engine(request.engine), request.job);
  const Computation& computation = workload.reduction().computation;
  const Timings timings = workload.run(request.repeats);
  std::vector<reference::Verdict> verdicts;
  if (request.job.verifies) verdicts = workload.verify();
  if (!request.verify) verdicts.clear();
  const std::string failures = failures_in(computation, verdicts);

  // Dumps are kept after a wrong result, since they are there to find its cause.
  OutputFiles files;
  if (failures.empty()) write_npy_results(request, workload, files);
  const auto dumps = request.dump ? write_dumps(workload, files) : std::vector<std::string>();

  if (!request.json) print_timings(timings, workload.bytes_moved());
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    if (!request.json) print_verdict(computation.operations[i], verdicts[i]);
    print_wrong_index(computation.operations[i], verdicts[i]);
  }
  if (request.log) print_data(workload, request.json ? stderr : stdout);
  if (request.json) {
    print_run_json(workload, timings,
                   request.verify ? std::optional(failures.empty()) : std::nullopt);
  } else {
    for (const std::string& name : dumps) fmt::print("Write output to file {}\n", name);
  }
  flush_standard_output();
  files.commit();
  if (!failures.empty()) throw std::runtime_error("wrong result: " + failures);
}

void run_online_driver(std::span<const char* const> words) {
  const CommandLine flags(online_summary, online_flags, words);
  if (!flags.help().empty()) {
    fmt::print("{}", flags.help());
    return;
  }
  const Request request = request_from(flags);
  if (request.explain || request.emit_folder) {
    show_plan(request);
  } else {
    run_reduction(request);
  }
}

}  // namespace
}  // namespace dynreduce::driver

int main(int argc, char** argv) {
  return dynreduce::driver::exit_status_of("reduce_driver_online", [&] {
    dynreduce::driver::run_online_driver({argv, static_cast<std::size_t>(argc)});
  });
}

#include "host/driver_online/online/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "host/reference/elements.hpp"
#include "tooling/kernels.hpp"
#include "tooling/plans.hpp"

namespace dynreduce::driver {
namespace {

/// Without the slowest, as the original has it.
double average_ms(const std::vector<double>& times_us) {
  const double total = std::accumulate(times_us.begin(), times_us.end(), 0.0);
  if (times_us.size() == 1) return total / 1000;
  return (total - std::ranges::max(times_us)) / static_cast<double>(times_us.size() - 1) / 1000;
}

const std::optional<reference::Mismatch>& wrong_index_of(const OperationSpec& spec,
                                                         const reference::Verdict& verdict) {
  return spec.tracks_positions() && !spec.indices ? verdict.first_wrong_value
                                                  : verdict.first_wrong_index;
}

void print_elements(std::FILE* stream, std::string_view label, const Elements& elements) {
  fmt::print(stream, "{}", label);
  for (i64 i = 0; i < elements.size(); ++i) {
    fmt::print(stream, "{}{}", i == 0 ? "" : ",",
               reference::element_text(elements.type, elements.bytes.data(), i));
  }
  fmt::print(stream, "\n");
}

nlohmann::ordered_json plan_json(const DeviceInfo& device, const Schedule& schedule) {
  std::vector<std::string> signatures;
  signatures.reserve(schedule.launches.size());
  for (const Launch& launch : schedule.launches) signatures.push_back(text_of(launch.signature));
  nlohmann::ordered_json json;
  json["backend"] = name_of(device.backend);
  json["solver"] = schedule.solver;
  json["signatures"] = signatures;
  json["workspace_bytes"] = schedule.workspace_bytes;
  return json;
}

}  // namespace

void print_timings(const Timings& timings, double bytes_moved) {
  const double prepare_ms = average_ms(timings.prepare_us);
  const double reduce_ms = average_ms(timings.reduce_us);
  fmt::print("Average time : {:.6f} ms({:.6f}, {:.6f})\n", prepare_ms + reduce_ms, prepare_ms,
             reduce_ms);
  fmt::print("Average transfer rate : {:.6f} GBytes/second\n",
             reduce_ms > 0 ? bytes_moved / reduce_ms / 1e6 : 0);
}

void print_verdict(const OperationSpec& spec, const reference::Verdict& verdict) {
  fmt::print("error: {:g}\nmax_diff: {:g}, {:g}, {:g}\n", verdict.total_difference,
             verdict.largest_difference, verdict.expected_at_largest, verdict.actual_at_largest);
  if (spec.tracks_positions() && !wrong_index_of(spec, verdict)) {
    fmt::print("Indices result is completely acccurate!\n");  // Scripts match this spelling.
  }
}

void print_wrong_index(const OperationSpec& spec, const reference::Verdict& verdict) {
  if (const auto& wrong = wrong_index_of(spec, verdict)) {
    fmt::print(stderr, "Indices different at position {} (ref: {}, result: {})\n", wrong->position,
               wrong->expected, wrong->actual);
  }
}

void print_data(const Workload& workload, std::FILE* stream) {
  print_elements(stream, "in : ", workload.input());
  for (const Workload::Result& result : workload.results()) {
    print_elements(stream, "out_host  : ", result.values.expected);
    print_elements(stream, "out_device: ", result.values.actual);
  }
}

void print_plan_json(const DeviceInfo& device, const Schedule& schedule,
                     std::span<const SolverStanding> standings) {
  nlohmann::ordered_json json = plan_json(device, schedule);
  for (const SolverStanding& standing : standings) {
    json["solvers"][std::string(standing.solver)] = standing.text;
  }
  fmt::print("{}\n", json.dump());
}

void print_run_json(const Workload& workload, const Timings& timings,
                    std::optional<bool> verified) {
  const StoreStatistics statistics = store_of(workload.engine()).statistics();
  nlohmann::ordered_json json =
      plan_json(device_of(workload.engine()).info(), schedule_of(workload.plan()));
  json["compiled"] = statistics.compiled;
  json["compile_ms"] = statistics.compile_ms;
  json["time_us"] = median(timings.reduce_us);
  json["verified"] = nullptr;
  if (verified) json["verified"] = *verified;
  fmt::print("{}\n", json.dump());
}

}  // namespace dynreduce::driver

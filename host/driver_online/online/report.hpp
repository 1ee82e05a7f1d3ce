// What the driver prints: the original's lines, or one JSON object.
#pragma once

#include <cstdio>
#include <optional>
#include <span>

#include "host/driver_online/workload.hpp"
#include "tooling/explain.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {

void print_timings(const Timings& timings, double bytes_moved);

void print_verdict(const OperationSpec& spec, const reference::Verdict& verdict);

/// To standard error, and nothing if the indices are right.
void print_wrong_index(const OperationSpec& spec, const reference::Verdict& verdict);

/// The input, and each operation's results from the reference and from the device.
void print_data(const Workload& workload, std::FILE* stream);

/// For a plan that was not run. `standings` may be empty.
void print_plan_json(const DeviceInfo& device, const Schedule& schedule,
                     std::span<const SolverStanding> standings);

/// `verified` is empty if nothing was checked.
void print_run_json(const Workload& workload, const Timings& timings, std::optional<bool> verified);

}  // namespace dynreduce::driver

// What the library costs the host, apart from the kernels' own time. Each prints its figures.
#pragma once

#include <vector>

#include "dynreduce/engine.hpp"
#include "host/bench/cases/cases.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {

/// Running a prepared plan against launching the same kernels with ready arguments, preparing each
/// case when its kernels are loaded, and loading each of those kernels from the database.
void print_host_costs(const Engine& engine, const std::vector<Case>& cases);

/// Checking and planning each case, which needs no device.
void print_planning_cost(const DeviceInfo& device, const std::vector<Case>& cases);

/// Compiling one kernel of each family for each of the operations, with the compiler started.
void print_compile_times(const DeviceInfo& device, const std::vector<Operation>& operations,
                         Type type);

}  // namespace dynreduce::bench

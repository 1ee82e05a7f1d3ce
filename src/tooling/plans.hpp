// Planning and launching, one step at a time.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/device_info.hpp"
#include "core/launch.hpp"
#include "core/reduction.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce {

/// The planner's choice for any device, present or not.
Schedule best_schedule(const Reduction& reduction, const DeviceInfo& device);

/// Like Engine::prepare, with any schedule of the reduction.
Plan prepare(const Engine& engine, Reduction reduction, Schedule schedule);

/// Like Engine::prepare, but it throws where that would take the CPU's general path.
Plan prepare_with_kernels(const Engine& engine, const Problem& problem);

const Schedule& schedule_of(const Plan& plan);

/// The problem's axes as the planner sees them, such as "R64:68040 K68040:1".
std::string layout_text(const Problem& problem);

/// Every kernel that the computation can need on the device, at any shape.
std::vector<Signature> kernels_of(const Computation& computation, const DeviceInfo& device);

/// What queues the plan's kernels with their arguments ready made, and so with none of a run's
/// checks. The plan must outlive it.
std::function<void()> bare_launches(const Plan& plan, const void* input,
                                    std::span<const Output> outputs, void* workspace,
                                    Stream stream);

}  // namespace dynreduce

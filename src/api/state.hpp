// What Engine and Plan hold, and the way in for our own programs and tests.
#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "core/launch.hpp"
#include "core/reduction.hpp"
#include "dynreduce/engine.hpp"
#include "dynreduce/shards.hpp"
#include "jit/kernel_store.hpp"

namespace dynreduce::detail {

struct EngineState {
  EngineState(std::unique_ptr<Device> opened, std::unique_ptr<Compiler> its_compiler)
      : device(std::move(opened)), compiler(std::move(its_compiler)), store(*device, *compiler) {}

  std::unique_ptr<Device> device;
  std::unique_ptr<Compiler> compiler;
  KernelStore store;
};

struct PlanState {
  /// Keeps the device open for the kernels.
  std::shared_ptr<EngineState> engine;
  Reduction reduction;
  Schedule schedule;
  /// One for each launch.
  std::vector<std::shared_ptr<const Kernel>> kernels;

  /// With buffers that have been checked.
  void launch(const void* input, std::span<const Output> outputs, void* workspace,
              Stream stream) const;
};

struct Access {
  static Engine engine_on(std::unique_ptr<Device> device, std::unique_ptr<Compiler> compiler);

  /// Loads the kernels of any schedule of the reduction, not only of the best.
  static Plan load(const Engine& engine, Reduction reduction, Schedule schedule);

  static ShardPlan plan_of(std::shared_ptr<const ShardSteps> steps) {
    return ShardPlan(std::move(steps));
  }
  static const ShardSteps& steps_of(const ShardPlan& plan) { return *plan.steps_; }

  static EngineState& state_of(const Engine& engine) { return *engine.state_; }
  static const PlanState& state_of(const Plan& plan) { return *plan.state_; }
};

}  // namespace dynreduce::detail

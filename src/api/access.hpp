// The way into Engine, Plan and ShardPlan, for src/tooling and the tests.
#pragma once

#include <memory>

#include "dynreduce/engine.hpp"
#include "dynreduce/shards.hpp"
#include "jit/loaded.hpp"

namespace dynreduce::detail {

struct Access {
  static Engine engine_on(std::unique_ptr<Device> device, std::unique_ptr<Compiler> compiler);

  /// Loads the kernels of any schedule of the reduction, not only of the best.
  static Plan load(const Engine& engine, Reduction reduction, Schedule schedule);

  // What C++ and C share, though each has a struct of its own for a buffer.
  static void run_list(const Plan& prepared, const TensorBuffers& tensors,
                       std::span<const Output> outputs, Buffer workspace, Stream stream);
  static void reduce_list(const Engine& engine, const Problem& problem,
                          const TensorBuffers& tensors, std::span<const Output> outputs,
                          Stream stream);

  static ShardPlan plan_of(std::shared_ptr<const ShardSteps> steps) {
    return ShardPlan(std::move(steps));
  }
  static const ShardSteps& steps_of(const ShardPlan& plan) { return *plan.steps_; }

  static EngineState& state_of(const Engine& engine) { return *engine.state_; }
  static const std::shared_ptr<EngineState>& shared_state_of(const Engine& engine) {
    return engine.state_;
  }
  static const PlanState& state_of(const Plan& plan) { return *plan.state_; }
};

}  // namespace dynreduce::detail

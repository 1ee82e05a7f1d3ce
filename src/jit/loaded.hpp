// What an Engine and a Plan hold: a device and a schedule, each with its kernels.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "core/inputs.hpp"
#include "core/launch.hpp"
#include "core/reduction.hpp"
#include "dynreduce/engine.hpp"
#include "general_path/general_path.hpp"
#include "jit/fallback.hpp"
#include "jit/kernel_store.hpp"

namespace dynreduce::detail {

struct EngineState {
  EngineState(std::unique_ptr<Device> opened, std::unique_ptr<Compiler> its_compiler)
      : device(std::move(opened)),
        compiler(std::move(its_compiler)),
        store(*device, *compiler),
        fallback(store, device->info()) {}

  std::unique_ptr<Device> device;
  std::unique_ptr<Compiler> compiler;
  KernelStore store;
  Fallback fallback;
};

struct PlanState {
  /// Loads the kernels of any schedule of the reduction, not only of the best. Where the CPU cannot
  /// have them, or the schedule is that of the general path, the plan takes that path for good.
  PlanState(std::shared_ptr<EngineState> its_engine, Reduction its_reduction,
            Schedule its_schedule);

  /// With buffers that have been checked.
  void launch(const PerArray<const void*>& arrays, std::span<const Output> outputs, void* workspace,
              Stream stream, const RaggedInputs& ragged = {}) const;
  /// Only for a schedule that has one.
  void launch_check(const RaggedInputs& ragged, void* workspace, Stream stream) const;

  /// Keeps the device open for the kernels.
  std::shared_ptr<EngineState> engine;
  Reduction reduction;
  Schedule schedule;
  /// One for each launch.
  std::vector<std::shared_ptr<const Kernel>> kernels;
  std::shared_ptr<const Kernel> check_kernel;
  /// It takes the place of all those.
  std::unique_ptr<const general_path::Program> general;
};

}  // namespace dynreduce::detail

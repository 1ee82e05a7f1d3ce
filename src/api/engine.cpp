#include "dynreduce/engine.hpp"

#include <utility>

#include "api/access.hpp"
#include "api/pooled_workspace.hpp"
#include "core/errors.hpp"
#include "jit/kernel_store.hpp"
#include "jit/stored_calibration.hpp"
#include "plan/ahead.hpp"
#include "plan/planner.hpp"

namespace dynreduce {
namespace {

std::shared_ptr<detail::EngineState> open_engine(const EngineOptions& options) {
  if (options.device < 0) refuse("device {} does not exist; devices count from 0", options.device);
  auto device = options.backend ? open_device(*options.backend, options.device)
                                : open_best_device(options.device, has_shipped_database());
  if (device->info().is_gpu()) {
    if (const auto stored = stored_calibration(device->info())) device->calibrate(*stored);
  }
  auto compiler = make_compiler(device->info().backend, device->info().target);
  return std::make_shared<detail::EngineState>(std::move(device), std::move(compiler));
}

}  // namespace

Engine::Engine(const EngineOptions& options) : state_(open_engine(options)) {}

Engine::Engine(std::shared_ptr<detail::EngineState> state) : state_(std::move(state)) {}

Backend Engine::backend() const { return state_->device->info().backend; }

Plan Engine::prepare(const Problem& problem) const {
  Reduction reduction = checked(problem);
  Schedule schedule = plan(reduction, state_->device->info());
  return detail::Access::load(*this, std::move(reduction), std::move(schedule));
}

void Engine::warm(std::span<const Problem> problems, const WarmProgress& progress) const {
  state_->store.warm(kernels_ahead(problems, state_->device->info()), progress);
}

void Engine::reduce(const Problem& problem, ConstBuffer input, std::span<const Output> outputs,
                    Stream stream, std::span<const ConstBuffer> operands) const {
  const Plan prepared = prepare(problem);
  const PooledWorkspace workspace(*state_->device, stream, prepared.workspace_bytes());
  prepared.run(input, outputs, workspace.buffer(), stream, operands);
}

void Engine::reduce_list(const Problem& problem, std::span<const ConstBuffer> tensors,
                         std::span<const Output> outputs, Stream stream) const {
  detail::Access::reduce_list(*this, problem, TensorBuffers(tensors), outputs, stream);
}

void detail::Access::reduce_list(const Engine& engine, const Problem& problem,
                                 const TensorBuffers& tensors, std::span<const Output> outputs,
                                 Stream stream) {
  const Plan prepared = engine.prepare(problem);
  const PooledWorkspace workspace(*engine.state_->device, stream, prepared.workspace_bytes());
  run_list(prepared, tensors, outputs, workspace.buffer(), stream);
}

Engine detail::Access::engine_on(std::unique_ptr<Device> device,
                                 std::unique_ptr<Compiler> compiler) {
  return Engine(std::make_shared<EngineState>(std::move(device), std::move(compiler)));
}

Plan detail::Access::load(const Engine& engine, Reduction reduction, Schedule schedule) {
  return Plan(
      std::make_shared<PlanState>(engine.state_, std::move(reduction), std::move(schedule)));
}

}  // namespace dynreduce

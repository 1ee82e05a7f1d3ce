#include <utility>

#include "api/argument_block.hpp"
#include "api/buffer_checks.hpp"
#include "api/state.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce {

Plan::Plan(std::shared_ptr<const detail::PlanState> state) : state_(std::move(state)) {}

std::size_t Plan::workspace_bytes() const { return state_->schedule.workspace_bytes; }

void Plan::run(ConstBuffer input, std::span<const Output> outputs, Buffer workspace,
               Stream stream) const {
  const detail::PlanState& plan = *state_;
  check_buffers(plan.reduction, input, outputs, workspace, plan.schedule.workspace_bytes);
  ArgumentBlock arguments(plan.reduction, input.data, outputs, workspace.data);
  for (std::size_t i = 0; i < plan.kernels.size(); ++i) {
    const Launch& launch = plan.schedule.launches[i];
    plan.kernels[i]->launch(launch.shape, arguments.for_launch(launch), stream);
  }
}

}  // namespace dynreduce

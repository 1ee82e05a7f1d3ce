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
  plan.launch(input.data, outputs, workspace.data, stream);
}

void detail::PlanState::launch(const void* input, std::span<const Output> outputs, void* workspace,
                               Stream stream) const {
  ArgumentBlock arguments(reduction, input, outputs, workspace);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Launch& next = schedule.launches[i];
    kernels[i]->launch(next.shape, arguments.for_launch(next), stream);
  }
}

}  // namespace dynreduce

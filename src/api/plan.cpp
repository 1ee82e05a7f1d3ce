#include <utility>

#include "api/access.hpp"
#include "api/buffer_checks.hpp"
#include "api/target_checks.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce {

Plan::Plan(std::shared_ptr<const detail::PlanState> state) : state_(std::move(state)) {}

std::size_t Plan::workspace_bytes() const { return state_->schedule.workspace_bytes; }

void Plan::run(ConstBuffer input, std::span<const Output> outputs, Buffer workspace, Stream stream,
               std::span<const ConstBuffer> operands) const {
  const detail::PlanState& plan = *state_;
  check_buffers(plan.reduction, input, operands, outputs, workspace, plan.schedule.workspace_bytes);
  if (!plan.engine->device->info().is_gpu()) check_targets(plan.reduction, operands);
  plan.launch(pointers_to(input, operands), outputs, workspace.data, stream);
}

}  // namespace dynreduce

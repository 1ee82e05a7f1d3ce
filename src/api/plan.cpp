#include <utility>

#include "api/access.hpp"
#include "api/buffer_checks.hpp"
#include "api/segment_checks.hpp"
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
  RaggedInputs ragged;
  if (const std::optional<Segmentation>& segments = plan.reduction.segments) {
    const std::size_t operand_count = plan.reduction.operands.size();
    if (segments->offsets) ragged.segments.offsets = operands[operand_count].data;
    if (segments->take) ragged.segments.take = operands.back().data;
    operands = operands.first(operand_count);
    check_positions(plan, ragged, workspace.data, stream);
  }
  plan.launch(pointers_to(input, operands), outputs, workspace.data, stream, ragged);
}

void Plan::run_list(std::span<const ConstBuffer> tensors, std::span<const Output> outputs,
                    Buffer workspace, Stream stream) const {
  detail::Access::run_list(*this, TensorBuffers(tensors), outputs, workspace, stream);
}

void detail::Access::run_list(const Plan& prepared, const TensorBuffers& tensors,
                              std::span<const Output> outputs, Buffer workspace, Stream stream) {
  const PlanState& plan = *prepared.state_;
  check_list_buffers(plan.reduction, tensors, outputs, workspace, plan.schedule.workspace_bytes);
  plan.launch({}, outputs, workspace.data, stream, {.tensors = tensors});
}

}  // namespace dynreduce

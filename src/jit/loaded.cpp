#include "jit/loaded.hpp"

#include <utility>

#include "jit/argument_block.hpp"

namespace dynreduce::detail {

PlanState::PlanState(std::shared_ptr<EngineState> its_engine, Reduction its_reduction,
                     Schedule its_schedule)
    : engine(std::move(its_engine)),
      reduction(std::move(its_reduction)),
      schedule(std::move(its_schedule)) {
  std::vector<Signature> signatures;
  signatures.reserve(schedule.launches.size() + 1);
  for (const Launch& next : schedule.launches) signatures.push_back(next.signature);
  if (schedule.check) signatures.push_back(schedule.check->signature);
  kernels = engine->store.kernels(signatures);
  if (schedule.check) {
    check_kernel = std::move(kernels.back());
    kernels.pop_back();
  }
}

void PlanState::launch(const PerArray<const void*>& arrays, std::span<const Output> outputs,
                       void* workspace, Stream stream, const RaggedInputs& ragged) const {
  ArgumentBlock arguments(reduction, arrays, outputs, workspace, schedule.state_offsets);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Launch& next = schedule.launches[i];
    if (next.side) {
      ArgumentBlock own(next, arrays, outputs, workspace);
      kernels[i]->launch(next.shape, own.for_launch(next, ragged), stream);
    } else {
      kernels[i]->launch(next.shape, arguments.for_launch(next, ragged), stream);
    }
  }
}

void PlanState::launch_check(const RaggedInputs& ragged, void* workspace, Stream stream) const {
  const Launch& check = schedule.check.value();
  ArgumentBlock arguments(check, {}, {}, workspace);
  check_kernel->launch(check.shape, arguments.for_launch(check, ragged), stream);
}

}  // namespace dynreduce::detail

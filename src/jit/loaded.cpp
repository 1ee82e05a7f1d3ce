#include "jit/loaded.hpp"

#include <utility>

#include "jit/argument_block.hpp"

namespace dynreduce::detail {

PlanState::PlanState(std::shared_ptr<EngineState> its_engine, Reduction its_reduction,
                     Schedule its_schedule)
    : engine(std::move(its_engine)),
      reduction(std::move(its_reduction)),
      schedule(std::move(its_schedule)) {
  for (const Launch& next : schedule.launches)
    kernels.push_back(engine->store.kernel(next.signature));
  if (schedule.check) check_kernel = engine->store.kernel(schedule.check->signature);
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

#include "jit/loaded.hpp"

#include <utility>

#include "jit/argument_block.hpp"

namespace dynreduce::detail {

PlanState::PlanState(std::shared_ptr<EngineState> its_engine, Reduction its_reduction,
                     Schedule its_schedule)
    : engine(std::move(its_engine)),
      reduction(std::move(its_reduction)),
      schedule(std::move(its_schedule)) {
  std::optional<Fallback::Kernels> found;
  if (schedule.solver != general_path::solver_name)
    found = engine->fallback.kernels_for(reduction.computation, signatures_of(schedule));
  if (!found) {
    general = std::make_unique<general_path::Program>(*engine->device, engine->fallback.target(),
                                                      reduction);
    schedule = {.solver = general_path::solver_name,
                .launches = {},
                .workspace_bytes = general->workspace_bytes()};
    return;
  }
  kernels = *std::move(found);
  if (schedule.check) {
    check_kernel = std::move(kernels.back());
    kernels.pop_back();
  }
}

void PlanState::launch(const PerArray<const void*>& arrays, std::span<const Output> outputs,
                       void* workspace, Stream stream, const RaggedInputs& ragged) const {
  if (general) return general->run(reduction, arrays, outputs, workspace, ragged);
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

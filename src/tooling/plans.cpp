#include "tooling/plans.hpp"

#include <utility>

#include "api/access.hpp"
#include "jit/argument_block.hpp"
#include "plan/planner.hpp"

namespace dynreduce {

Schedule best_schedule(const Reduction& reduction, const DeviceInfo& device) {
  return plan(reduction, device);
}

Plan prepare(const Engine& engine, Reduction reduction, Schedule schedule) {
  return detail::Access::load(engine, std::move(reduction), std::move(schedule));
}

Plan prepare_with_kernels(const Engine& engine, const Problem& problem) {
  detail::EngineState& state = detail::Access::state_of(engine);
  Reduction reduction = checked(problem);
  Schedule schedule = plan(reduction, state.device->info());
  const auto held = state.store.kernels(signatures_of(schedule));
  return prepare(engine, std::move(reduction), std::move(schedule));
}

const Schedule& schedule_of(const Plan& plan) { return detail::Access::state_of(plan).schedule; }

std::string layout_text(const Problem& problem) { return text_of(normalise(checked(problem))); }

std::vector<Signature> kernels_of(const Computation& computation, const DeviceInfo& device) {
  return all_signatures(computation, device);
}

std::function<void()> bare_launches(const Plan& plan, const void* input,
                                    std::span<const Output> outputs, void* workspace,
                                    Stream stream) {
  const detail::PlanState& state = detail::Access::state_of(plan);
  ArgumentBlock block(state.reduction, {input}, outputs, workspace, state.schedule.state_offsets);
  std::vector<std::vector<std::byte>> arguments;
  for (const Launch& launch : state.schedule.launches) {
    const std::span<const std::byte> bytes = block.for_launch(launch);
    arguments.emplace_back(bytes.begin(), bytes.end());
  }
  return [&state, arguments, stream] {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      state.kernels[i]->launch(state.schedule.launches[i].shape, arguments[i], stream);
    }
  };
}

}  // namespace dynreduce

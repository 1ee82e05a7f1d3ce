#include "plan/solvers/gpu_task.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "plan/walks.hpp"

namespace dynreduce::gpu {

RisingAxes::RisingAxes(std::vector<Axis> reduced) : axes(std::move(reduced)) {
  if (axes.empty() || axes[0].position_stride == 0) return;
  for (Axis& axis : axes) {
    if (axis.position_stride > 0) continue;
    offset += (axis.length - 1) * axis.stride;
    position += (axis.length - 1) * axis.position_stride;
    axis = {axis.length, -axis.stride, true, -axis.position_stride};
  }
  std::ranges::sort(axes, {}, &Axis::position_stride);
}

Job::Job(const Task& task, bool wide_index)
    : Task(task),
      wide(wide_index),
      element_bytes(static_cast<i64>(size_of(reduction.computation.input))),
      state_bytes(dynreduce::state_bytes(reduction.computation, wide)),
      output_bytes(dynreduce::output_bytes(reduction.computation)),
      effort(effort_of(reduction.computation)) {
  if (layout.packed_output()) return;
  const OutputAxis& first = layout.output_axes[0];
  scattered_writes =
      real(reduction.outputs / (std::abs(first.value_stride) == 1 ? first.length : 1));
}

InputRange Job::input_range(bool whole_slots, const RisingAxes& walked) const {
  return {.origin = layout.origin,
          .extent = field(layout.extent),
          .first_offset = field(walked.offset),
          .first_position = field(layout.first_position + walked.position),
          .whole_slots = whole_slots};
}

Signature Job::signature(const Variant& variant) const {
  return {variant, reduction.computation, device.target};
}

Offer GpuSolver::offer(const Task& task) const {
  const bool wide = needs_wide_index(task.reduction);
  Offer offer;
  offer.choices.reserve(128);
  offer.refusal = propose(Job(task, wide), offer.choices);
  // So that tests reach the 64-bit kernels without gigabytes of data.
  if (task.exhaustive && !wide) propose(Job(task, true), offer.choices);
  if (offer.choices.empty() && offer.refusal.empty()) {
    offer.refusal = "no launch shape of its own suits this layout";
  }
  return offer;
}

Schedule GpuSolver::schedule(const Task& task, const Choice& choice) const {
  return build(Job(task, choice.variant.wide), choice);
}

std::vector<Variant> GpuSolver::variants(const Computation& computation,
                                         const DeviceInfo& /*device*/) const {
  std::vector<Variant> all = variants_of_width(computation, false);
  const std::vector<Variant> wide = variants_of_width(computation, true);
  all.insert(all.end(), wide.begin(), wide.end());
  return all;
}

Variant with_register_limit(Variant variant, const Computation& computation, i64 data_words,
                            i64 states) {
  const i64 state_words = state_bytes(computation, variant.wide) / 4;
  const auto temporaries = static_cast<i64>(effort_of(computation).per_tile * 0.75);
  const i64 needed = (variant.wide ? 56 : 16) + data_words + states * state_words + temporaries;
  constexpr std::array limits{48, 64, 80, 128};
  const auto* const limit = std::ranges::lower_bound(limits, needed);
  variant.registers = limit == limits.end() ? 255 : *limit;
  return variant;
}

std::vector<Axis> axes_of_kind(std::span<const Axis> axes, bool reduced) {
  std::vector<Axis> chosen;
  for (const Axis& axis : axes) {
    if (axis.reduced == reduced) append_merged(chosen, axis);
  }
  return chosen;
}

bool strides_divide_by(std::span<const Axis> axes, i64 unit) {
  return std::ranges::all_of(axes, [&](const Axis& axis) { return axis.stride % unit == 0; });
}

bool outputs_fit_tuned_kernels(const Layout& layout) {
  return layout.output_axes.size() <= tuned_axes;
}

}  // namespace dynreduce::gpu

std::span<const dynreduce::Solver* const> dynreduce::gpu_solvers() {
  static const std::array solvers{&gpu::rows_solver(), &gpu::staged_solver(), &gpu::tile_solver(),
                                  &gpu::transpose_solver(), &gpu::general_solver()};
  return solvers;
}

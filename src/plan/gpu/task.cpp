#include "plan/gpu/task.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "plan/walks.hpp"

namespace dynreduce::gpu {

namespace {

void keep_low_halves(std::vector<std::uint64_t>& words) {
  if (words.size() % 2 != 0) words.push_back(0);
  for (std::size_t i = 0; i < words.size(); i += 2) {
    words[i / 2] = (words[i] & 0xffffffff) | words[i + 1] << 32;
  }
  words.resize(words.size() / 2);
}

}  // namespace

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

Demands::Demands(const Computation& computation, const DeviceInfo& device, bool wide_index)
    : wide(wide_index),
      compound(computation.reproducible || computation.operations.size() > 1),
      cheap_spills(device.cheap_spills),
      element_bytes(static_cast<i64>(size_of(computation.input))),
      state_bytes(dynreduce::state_bytes(computation, wide)),
      output_bytes(dynreduce::output_bytes(computation)),
      effort(effort_of(computation)) {}

Job::Job(const Task& task, bool wide_index)
    : Task(task),
      Demands(task.reduction.computation, task.device, wide_index),
      tuning(device.gpu_tuning),
      limits(search.limits(wide_index)) {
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

  Choices choices(offer.choices, task.search.limits(wide).hopeless_ratio);
  offer.refusal = propose(Job(task, wide), choices);
  if (task.search.both_widths && !wide) propose(Job(task, true), choices);
  if (offer.choices.empty() && offer.refusal.empty()) {
    offer.refusal = "no launch shape of its own suits this layout";
  }
  return offer;
}

Schedule GpuSolver::schedule(const Task& task, const Choice& choice) const {
  Schedule schedule = build(Job(task, choice.variant.wide), choice);
  for (Launch& launch : schedule.launches) {
    if (launch.signature.variant.has_narrow_geometry()) keep_low_halves(launch.geometry);
  }
  return schedule;
}

std::vector<Variant> GpuSolver::variants(const Computation& computation,
                                         const DeviceInfo& device) const {
  std::vector<Variant> all = variants_for(Demands(computation, device, false));
  const std::vector<Variant> wide = variants_for(Demands(computation, device, true));
  all.insert(all.end(), wide.begin(), wide.end());
  if (device.max_cluster <= 1) std::erase_if(all, std::mem_fn(&Variant::clustered));
  return all;
}

Variant with_register_limit(Variant variant, const Demands& demands, i64 data_words, i64 states) {
  const i64 state_words = demands.state_bytes / 4;
  const auto temporaries = static_cast<i64>(demands.effort.per_tile * 0.75);
  const i64 needed = (variant.wide ? 56 : 16) + data_words + states * state_words + temporaries;
  if (!demands.cheap_spills) {
    // AMD's compiler unpacks small elements early, copies states where branches meet, and overlaps
    // the steps of long formulas.
    constexpr i64 margin = 10;
    const i64 unpacked = demands.element_bytes < 4 ? variant.vector : 0;
    const i64 copied = states * state_words / 2;
    const auto overlapped = static_cast<i64>(2 * demands.effort.per_element);
    const i64 taken = needed + unpacked + copied + overlapped + margin;
    // The estimate is roughest for the largest kernels, which so get all that a thread can have.
    variant.registers = taken > 168 ? 256 : static_cast<int>(taken);
    return variant;
  }
  constexpr std::array limits{48, 64, 80, 128};
  const auto* const limit = std::ranges::lower_bound(limits, needed);
  variant.registers = limit == limits.end() ? 255 : *limit;
  return variant;
}

i64 most_round_elements(const Demands& demands) {
  constexpr double most_instructions = 800;
  // Their tiles have a fixed price that only long ones make up for.
  if (demands.compound) return 8 * slot_bytes;
  const Effort& effort = demands.effort;
  return power_of_two_below(
      static_cast<i64>(most_instructions / (effort.per_element + effort.per_tile / 8)));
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

#include "plan/gpu/request.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <optional>
#include <set>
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

/// On an H100 this gains about 5% from a hundredth of the cache to an eighth, and loses as much on
/// far smaller and larger inputs.
i64 prefetched_bytes(const GpuRequest& request) {
  const i64 bytes = request.layout.arrays[0].extent * request.element_bytes;
  const bool has_few_gaps = 4 * bytes <= 5 * request.input_bytes();
  const bool gains = bytes > request.device.l2_bytes / 100 && bytes <= request.device.l2_bytes / 8;
  if (request.arrays > 1 || !has_few_gaps || !gains) return 0;
  // The kernel starts at the first aligned address.
  return round_down(std::max<i64>(bytes - slot_bytes, 0) / prefetching_blocks, slot_bytes);
}

}  // namespace

RisingAxes::RisingAxes(std::vector<Axis> reduced) : axes(std::move(reduced)) {
  if (axes.empty() || axes[0].position_stride == 0) return;
  for (Axis& axis : axes) {
    if (axis.position_stride > 0) continue;
    offset += (axis.length - 1) * axis.stride;
    position += (axis.length - 1) * axis.position_stride;
    for (std::size_t i = 0; i < offsets.size(); ++i)
      offsets.at(i) += (axis.length - 1) * axis.strides.at(i);
    axis = axis.in_steps_of(-1, axis.length);
  }
  std::ranges::sort(axes, {}, &Axis::position_stride);
}

Demands::Demands(const Computation& computation, const DeviceInfo& device, bool wide_index)
    : wide(wide_index),
      compound(computation.reproducible || computation.operations.size() > 1),
      cheap_spills(device.cheap_spills),
      quick_doubles(has_quick_doubles(computation, device, wide)),
      arrays(static_cast<i64>(computation.arrays())),
      element_bytes(static_cast<i64>(size_of(computation.input))),
      state_bytes(dynreduce::state_bytes(computation, wide, quick_doubles)),
      output_bytes(dynreduce::output_bytes(computation)),
      effort(effort_of(computation, quick_doubles)) {
  for (i64 i = 0; i < arrays; ++i)
    array_bytes.at(i) = static_cast<i64>(size_of(computation.type_of_array(i)));
}

i64 Demands::slot_words(i64 elements, const Readings& each) const {
  i64 words = 0;
  for (i64 i = 0; i < arrays; ++i) {
    const i64 single = ceil_div(array_bytes.at(i), 4);
    words += each.at(i) == Reading::contiguous ? ceil_div(elements * array_bytes.at(i), 4)
             : each.at(i) == Reading::constant ? single
             : each.at(i) == Reading::gathered ? elements * single
                                               : 0;
  }
  return words;
}

bool Demands::slots_hold_all() const {
  for (i64 i = 0; i < arrays; ++i) {
    if (readings.at(i) == Reading::contiguous && array_bytes.at(i) > element_bytes) return false;
  }
  return true;
}

int Demands::fitting_loads(int loads, i64 elements, const Readings& each) const {
  constexpr i64 most_words = 48;
  while (loads > 1 && loads * slot_words(elements, each) > most_words) loads /= 2;
  return loads;
}

GpuRequest::GpuRequest(const Request& request, bool wide_index)
    : Request(request),
      Demands(request.reduction.computation, request.device, wide_index),
      tuning(arrays > 1 ? device.calibration.with_operands : device.calibration.plain),
      limits(search.limits(wide_index, reduction.computation)) {
  if (arrays > 1 && !layout.axes.empty()) {
    readings = readings_along(layout, std::span(layout.axes).first(1));
    element_bytes = array_bytes.at(layout.lead);
    i64 bytes = 0;
    for (i64 i = 0; i < arrays; ++i) {
      if (layout.axes[0].strides.at(i) != 0)
        element_bytes = std::max(element_bytes, array_bytes.at(i));
      bytes += reduction.distinct_bytes(i);
    }
    // A leading array that is itself broadcast is read again and again.
    const i64 elements = std::max<i64>(reduction.outputs * reduction.count, 1);
    traffic = std::max(real(bytes) / real(elements), real(array_bytes.at(layout.lead))) /
              real(element_bytes);
  }
  if (layout.packed_output()) return;
  const OutputAxis& first = layout.output_axes[0];
  scattered_writes =
      real(reduction.outputs / (std::abs(first.value_stride) == 1 ? first.length : 1));
}

InputRange GpuRequest::input_range(bool whole_slots, const RisingAxes& walked,
                                   std::size_t array) const {
  const ArrayPlace& place = layout.arrays.at(array);
  return {
      .origin = place.origin,
      .extent = field(place.extent),
      .first_offset = field(place.start + (arrays == 1 ? walked.offset : walked.offsets.at(array))),
      .first_position = field(layout.first_position + walked.position),
      .whole_slots = whole_slots,
      .prefetched_bytes = field(prefetched_bytes(*this))};
}

bool GpuRequest::keeps_slots_whole(std::size_t array, i64 elements) const {
  const auto in_step = [&](const Axis& axis) {
    return (axis.strides.at(array) - axis.stride) % elements == 0;
  };
  return layout.arrays.at(array).start % elements == 0 && std::ranges::all_of(layout.axes, in_step);
}

double GpuRequest::operand_instructions(const Variant& variant, i64 outer_axes,
                                        bool misaligned) const {
  const auto read_as = [&](Reading reading) {
    return real(std::ranges::count(std::span(variant.readings).first(arrays), reading));
  };
  return (tuning.operand_instructions + tuning.operand_instructions_per_axis * real(outer_axes)) *
             (real(arrays - 1) - read_as(Reading::fixed)) +
         (misaligned ? tuning.misaligned_operand_instructions * (read_as(Reading::contiguous) - 1)
                     : 0) +
         (tuning.gathering_instructions +
          tuning.gathering_instructions_per_lane_gap * variant.vector) *
             read_as(Reading::gathered) * variant.vector;
}

Signature GpuRequest::signature(const Variant& variant) const {
  return {variant, reduction.computation, device.target};
}

Offer GpuSolver::offer(const Request& request) const {
  const bool wide = needs_wide_index(request.reduction);
  Offer offer;

  Choices choices(offer.choices,
                  request.search.limits(wide, request.reduction.computation).hopeless_ratio);
  offer.refusal = propose(GpuRequest(request, wide), choices);
  if (request.search.both_widths && !wide) propose(GpuRequest(request, true), choices);
  if (offer.choices.empty() && offer.refusal.empty()) {
    offer.refusal = "no launch shape of its own suits this layout";
  }
  return offer;
}

void GpuSolver::estimate(const Request& request, std::span<Choice> choices) const {
  for (const bool wide : {false, true}) {
    std::optional<GpuRequest> own;
    for (Choice& choice : choices) {
      if (choice.variant.wide != wide) continue;
      if (!own) own.emplace(request, wide);
      choice.estimated_us = estimate_of(*own, choice);
    }
  }
}

Schedule GpuSolver::schedule(const Request& request, const Choice& choice) const {
  Schedule schedule = build(GpuRequest(request, choice.variant.wide), choice);
  for (Launch& launch : schedule.launches) {
    if (launch.signature.variant.has_narrow_geometry()) keep_low_halves(launch.geometry);
  }
  return schedule;
}

std::vector<Variant> GpuSolver::variants(const Computation& computation,
                                         const DeviceInfo& device) const {
  std::vector<Variant> all;
  for (const bool wide : {false, true}) {
    Demands demands(computation, device, wide);
    const auto sizes = std::span(demands.array_bytes).first(demands.arrays);
    for (const Readings& readings :
         all_readings(computation, {Reading::constant, Reading::gathered, Reading::fixed})) {
      demands.readings = readings;
      for (const i64 bytes : std::set(sizes.begin(), sizes.end())) {
        demands.element_bytes = bytes;
        if (demands.slots_hold_all())
          std::ranges::move(variants_for(demands), std::back_inserter(all));
      }
    }
  }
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
    const i64 taken = needed + unpacked + copied + overlapped + margin * demands.arrays;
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

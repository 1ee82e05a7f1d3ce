#include "plan/gpu/tiling.hpp"

#include <numeric>
#include <utility>

#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

/// Narrows the widest cut, if need be, so that spans are aligned, and are equal or leave no tail.
Cut tile_cut(const GpuRequest& request, i64 vector, i64 slots) {
  // The elements in a gap are reduced like any others, and a user's text must not see them.
  Cut cut =
      widest_cut(request.layout, slots * vector, !request.reduction.computation.has_user_text());
  // A tail is told from the rest of its span by its width, which overlapping rows would defeat.
  if (cut.axis.reduced && cut.axis.stride < cut.item_width) cut.count = 1;
  if (cut.count == 1) return cut;
  const auto aligning = [&](i64 elements) {
    return elements / std::gcd(cut.axis.stride, elements);
  };
  i64 unit = aligning(8 * vector);
  if (2 * unit > cut.count || cut.axis.reduced) unit = aligning(vector);
  if (unit > cut.count) unit = 1;
  cut.count = round_down(cut.count, unit);
  if (!cut.axis.reduced) {
    cut.count = round_up(ceil_div(cut.axis.length, cut.spans_per_line()), unit);
    return cut;
  }
  for (i64 count = cut.count, tries = 4; tries > 0 && 4 * count >= 3 * cut.count;
       count -= unit, --tries) {
    if (cut.axis.length % count == 0) {
      cut.count = count;
      break;
    }
  }
  return cut;
}

/// Whether the axes fill their span, with neither gaps nor overlaps.
bool is_nested(std::span<const Axis> axes) {
  i64 width = 1;
  return std::ranges::all_of(axes, [&](const Axis& axis) {
    return axis.stride == std::exchange(width, width * axis.length);
  });
}

/// As many lanes as there are threads to spare, or as keep the chain of merges short.
i64 fold_lanes(const GpuRequest& request, i64 threads, i64 outputs, i64 batches) {
  const i64 idle = power_of_two_below(threads / outputs);
  const i64 needed = power_of_two_above(ceil_div(batches, 16));
  return std::min(
      {std::max(idle, needed), power_of_two_above(batches), i64{request.device.wave_width}});
}

bool is_flat(const GpuRequest& request, const Tiling& tiling, i64 depth) {
  if (request.wide || tiling.tail_steps > 0 || !request.layout.packed_output()) return false;
  const Cut& cut = tiling.cut;
  int kept_axes = 0;
  int reduced_axes = 0;
  Axis reduced;
  const auto count = [&](const Axis& axis) {
    if (axis.length > 1) ++(axis.reduced ? reduced_axes : kept_axes);
    if (axis.length > 1 && axis.reduced) reduced = axis;
  };
  for (const Axis& axis : std::span(request.layout.axes).first(cut.inner_axes)) count(axis);
  count({cut.count, cut.axis.stride, cut.axis.reduced, cut.axis.position_stride});
  // Rows that fill their layer run on into the next.
  const bool runs_on = reduced.position_stride == 0 &&
                       reduced.length * reduced.stride == tiling.slots * tiling.vector;
  return kept_axes <= 1 && reduced_axes + (depth == 1 || runs_on ? 0 : 1) <= 1;
}

}  // namespace

Tiling::Tiling(const GpuRequest& request, i64 vector_elements, i64 most_slots)
    : vector(vector_elements),
      asked_slots(most_slots),
      cut(tile_cut(request, vector, asked_slots)),
      slots(ceil_div(cut.width(), vector)),
      blocks(cut.blocks(request)) {
  const std::span<const Axis> beyond = axes_beyond(request.layout, cut);
  for (const Axis& axis : beyond) {
    if (axis.reduced) steps *= axis.length, ++step_axes;
  }
  if (cut.axis.reduced) {
    if (cut.axis.length % cut.count != 0) tail_steps = steps;
    steps *= cut.axis.length / cut.count;
    ++step_axes;
  }
  // Steps go in the order of the positions.
  const auto goes_first = [&](const Axis& axis) {
    return axis.reduced && std::abs(axis.position_stride) < std::abs(cut.axis.position_stride);
  };
  steps_adjoin = cut.axis.reduced && cut.axis.stride <= 2 * cut.item_width &&
                 std::ranges::none_of(beyond, goes_first);
  const auto aligned_to = [&](i64 unit) {
    return strides_divide_by(beyond, unit) && cut.count * cut.axis.stride % unit == 0;
  };
  whole_slots = aligned_to(vector) && cut.width() % vector == 0 &&
                (cut.axis.reduced || cut.width_of(cut.axis.length) % vector == 0);
  whole_sectors = aligned_to(sector_bytes / request.element_bytes);
  if (request.arrays == 1) return;

  const std::vector<Axis> axes = axes_of_span(request.layout, cut);
  const bool by_walk = is_nested(axes) && axes.size() <= tuned_axes;
  readings = axes.empty() ? request.readings : readings_along(request.layout, axes);
  for (i64 i = 0; i < request.arrays; ++i) {
    const auto moves = [&](const Axis& axis) { return axis.reduced && axis.strides.at(i) != 0; };
    const bool is_fixed = std::cmp_not_equal(i, request.layout.lead) && !moves(cut.axis) &&
                          std::ranges::none_of(beyond, moves);
    if (readings.at(i) == Reading::gathered) {
      suits_all_arrays &= by_walk;
      // A slot that never leaves the innermost axis needs no more than that axis allows.
      if (request.layout.axes[0].length % vector == 0) readings.at(i) = request.readings.at(i);
    }
    // A constant array takes fewer registers than a fixed one, but a fixed mask spares whole tiles.
    const bool is_mask = i > 0 && std::cmp_equal(i, request.reduction.computation.mask_array());
    if (is_fixed && (is_mask || readings.at(i) != Reading::constant))
      readings.at(i) = Reading::fixed;
  }
}

kernels::Walk<tuned_axes> columns_of(const GpuRequest& request, const Tiling& tiling,
                                     std::size_t array) {
  const std::vector<Axis> axes = axes_of_span(request.layout, tiling.cut);
  const Reading across = readings_along(request.layout, axes).at(array);
  if (across == Reading::gathered) return walk_over<tuned_axes>(seen_by(array, axes), request.wide);
  kernels::Walk<tuned_axes> walk{};
  walk.stride = across == Reading::contiguous ? 1 : 0;
  return walk;
}

Folding::Folding(const GpuRequest& request, const Tiling& tiling, const Choice& choice)
    : items(tiling.cut.reduced() * choice.depth),
      pitch(tiling.slots * tiling.vector),
      flat(is_flat(request, tiling, choice.depth)),
      batch(fold_batch(field(request.state_bytes), flat)) {
  const Cut& cut = tiling.cut;
  lanes = fold_lanes(request, choice.threads, cut.outputs(), ceil_div(items, batch));
  // Lanes that read down the layers would otherwise meet in one bank.
  if (lanes > 1 && cut.reduced() == 1 && pitch % 16 == 0) pitch += round_up(32 / lanes, 4);
  shared_bytes = choice.depth * pitch * request.state_bytes;
}

Fold own_fold(const GpuRequest& request, const Tiling& tiling, const Folding& folding,
              const Choice& choice) {
  std::vector<Axis> reduced = axes_within(request.layout, tiling.cut, true);
  append_merged(reduced, {choice.depth, folding.pitch, true, 0});
  if (reduced.empty()) reduced.push_back({1, 1, true, 0});
  std::vector<Axis> kept = axes_within(request.layout, tiling.cut, false);
  for (Axis& axis : reduced) axis.stride *= request.state_bytes;
  for (Axis& axis : kept) axis.stride *= request.state_bytes;
  return {.byte_offset = 0,
          .lane_shift = field(log2_up(folding.lanes)),
          .items = field(folding.items),
          .outputs = walk_over<tuned_axes>(kept, request.wide),
          .reduced = walk_over<tuned_axes>(reduced, request.wide)};
}

Fold inbox_fold(const GpuRequest& request, const Tiling& tiling, const Folding& folding,
                const Choice& choice, i64 inbox_offset) {
  const i64 outputs = tiling.cut.outputs();
  const i64 lanes =
      fold_lanes(request, choice.threads, outputs, ceil_div(choice.splits, folding.batch));
  Fold fold{};
  fold.byte_offset = field(inbox_offset + inbox_header_bytes);
  fold.lane_shift = field(log2_up(lanes));
  fold.items = field(choice.splits);
  fold.outputs.stride = request.state_bytes;
  fold.reduced.stride = outputs * request.state_bytes;
  return fold;
}

bool has_dense_outputs(const GpuRequest& request, const Tiling& tiling, const Choice& choice) {
  const Cut& cut = tiling.cut;
  const Axis& inner = request.layout.axes[0];
  return choice.depth == 1 && choice.splits == 1 && !inner.reduced && inner.stride == 1 &&
         (cut.inner_axes == 0 || (cut.inner_axes == 1 && cut.count == 1)) &&
         request.layout.packed_output();
}

bool has_aligned_outputs(const GpuRequest& request, const Tiling& tiling, const Choice& choice) {
  return has_dense_outputs(request, tiling, choice) &&
         request.layout.axes[0].length % tiling.vector == 0 &&
         tiling.cut.outputs() % tiling.vector == 0 &&
         tiling.vector * request.output_bytes <= 4 * slot_bytes &&
         stores_own_slot(field(tiling.vector), field(request.state_bytes));
}

}  // namespace dynreduce::gpu

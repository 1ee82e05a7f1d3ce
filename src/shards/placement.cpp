#include "shards/placement.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "plan/formula.hpp"
#include "plan/walks.hpp"

namespace dynreduce {
namespace {

using kernels::states::max_axes;
static_assert(max_axes == max_rank);

constexpr i64 max_first_index = i64{1} << 62;

std::vector<i64> given_or(const std::vector<i64>& given, std::vector<i64> otherwise,
                          std::string_view what) {
  if (given.empty()) return otherwise;
  if (given.size() != otherwise.size()) {
    refuse("the input has {} axes but the shard has {} {} {}; give one for each axis, or none",
           otherwise.size(), given.size(), what, listed(given));
  }
  return given;
}

void check_within_whole(const Reduction& own, const Reduction& whole,
                        std::span<const i64> offsets) {
  for (std::size_t axis = 0; axis < offsets.size(); ++axis) {
    const i64 length = own.axes[axis].length;
    if (offsets[axis] < 0 || offsets[axis] > whole.axes[axis].length - length) {
      refuse(
          "along axis {} the shard has offset {} and length {}; it must lie within the whole's "
          "length of {}",
          axis, offsets[axis], length, whole.axes[axis].length);
    }
  }
}

/// The axes come innermost first, with the strides of values and, for positions, of indices.
StatesMap map_over(const std::vector<Axis>& axes, i64 origin, const Reduction& reduction) {
  const bool packed =
      origin == 0 &&
      (axes.empty() || (axes.size() == 1 && axes[0].stride == 1 && axes[0].position_stride == 1));
  return {.totals = totals_of(reduction),
          .packed = packed,
          .value_origin = origin,
          .index_origin = 0,
          .walk = walk_over<max_axes>(axes, true)};
}

StatesMap results_map(const Reduction& whole) {
  std::vector<Axis> axes;
  for (std::size_t i = whole.axes.size(); i-- > 0 && whole.outputs > 0;) {
    const LogicalAxis& axis = whole.axes[i];
    if (!axis.reduced)
      append_merged(axes, {axis.length, axis.value_stride, false, axis.index_stride});
  }
  return map_over(axes, 0, whole);
}

StatesMap records_map(const Reduction& own, const Reduction& whole, std::span<const i64> offsets) {
  std::vector<Axis> axes;
  i64 origin = 0;
  i64 stride = 1;
  for (std::size_t i = own.axes.size(); i-- > 0;) {
    if (own.axes[i].reduced) continue;
    append_merged(axes, {own.axes[i].length, stride, false, stride});
    origin += offsets[i] * stride;
    stride *= whole.axes[i].length;
  }
  return map_over(axes, origin, own);
}

void place_indices(Placement& placement, std::span<const i64> offsets) {
  std::vector<Axis> reduced;
  i64 reach = 0;
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const LogicalAxis& axis = placement.own.axes[i];
    if (!axis.reduced) continue;
    const i64 stride = placement.whole.axes[i].position_stride;
    placement.first_index += offsets[i] * stride;
    reach += (axis.length - 1) * stride;
    if (axis.length > 1) reduced.push_back({axis.length, stride});
  }
  std::ranges::sort(reduced, {}, &Axis::stride);
  std::vector<Axis> axes;
  for (const Axis& axis : reduced) append_merged(axes, axis);
  placement.indices = walk_over<max_axes>(axes, true);
  placement.index_end = placement.first_index + reach + 1;
}

}  // namespace

Placement placement_of(const Problem& problem, const Shard& shard) {
  if (problem.transform) {
    refuse("{} is a transform, which shards do not take; they take operations alone",
           name_of(problem.transform->function));
  }
  if (problem.segments || (problem.list && problem.list->each)) {
    refuse("the problem has {}, which shards do not take; reduce them in one call",
           problem.segments ? "segments" : "a list with `each`");
  }
  Placement placement;
  Problem own = problem;
  own.output_strides = own.index_strides = {};
  placement.own = checked_but_for_indices(own);
  if (const std::optional<Op> op = first_without_record(placement.own.computation)) {
    refuse(
        "{} has no reproducible mode in shards or over ranks; reduce the whole tensor in one call, "
        "or leave that mode",
        name_of(*op));
  }
  placement.own.computation = unfinished(placement.own.computation);

  Problem whole = problem;
  // A list stands for one axis, along which its tensors are joined.
  const std::vector<i64> lengths =
      problem.list ? std::vector{placement.own.count} : broadcast_lengths(problem);
  if (problem.list) whole.axes = Axes::all();
  whole.list.reset();
  for (Operand& operand : whole.operands) operand.lengths = operand.strides = {};
  whole.lengths = given_or(shard.whole_lengths, lengths, "whole lengths");
  whole.strides = {};
  placement.whole = checked_but_for_indices(whole);
  placement.output_lengths = output_lengths(whole);
  placement.results = results_map(placement.whole);

  const auto offsets = given_or(shard.offsets, std::vector<i64>(lengths.size()), "offsets");
  check_within_whole(placement.own, placement.whole, offsets);
  if (shard.first_index < 0 || shard.first_index > max_first_index) {
    refuse("the shard's first index is {}; it must be from 0 to 2^62", shard.first_index);
  }
  check_indices_fit(placement.whole.computation, shard.first_index + placement.whole.count);
  if (placement.is_empty()) return placement;

  placement.records = records_map(placement.own, placement.whole, offsets);
  placement.first_index = shard.first_index;
  if (placement.own.computation.tracks_positions()) place_indices(placement, offsets);
  return placement;
}

}  // namespace dynreduce

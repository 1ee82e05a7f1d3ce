#include "plan/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "core/errors.hpp"
#include "core/merged_axes.hpp"
#include "core/transform.hpp"
#include "kernel_templates/gpu/geometry.h"

namespace dynreduce {
namespace {

/// Drops axes of length 1 and makes every stride non-negative.
std::vector<LogicalAxis> forward_axes(const Reduction& reduction, Layout& layout) {
  const bool positions = reduction.computation.tracks_positions();
  const bool backwards = positions && reduction.ties == Ties::last;
  if (backwards) layout.first_position = reduction.count - 1;
  const std::optional<MapSpec>& map = reduction.computation.map;
  const bool has_targets = takes_targets(reduction.computation);
  std::vector<LogicalAxis> axes;
  axes.reserve(reduction.axes.size());
  for (LogicalAxis axis : reduction.axes) {
    if (axis.length == 1 || (axis.reduced && reduction.count == 0)) continue;
    // Targets are read even where there are no classes.
    if (reduction.count == 0) axis.strides = {axis.stride = 0, has_targets ? axis.strides[1] : 0};
    if (!positions) axis.position_stride = 0;
    if (backwards) axis.position_stride = -axis.position_stride;
    // A transform's offsets count from the caller's pointers, in either direction.
    if (map) axis.stride = std::abs(axis.stride);
    if (axis.stride < 0) {
      const auto flip = [&](i64& origin, i64& stride) {
        origin += stride * (axis.length - 1);
        stride = -stride;
      };
      axis.stride = -axis.stride;
      for (std::size_t i = 0; i < layout.array_count; ++i)
        flip(layout.arrays.at(i).start, axis.strides.at(i));
      flip(layout.first_position, axis.position_stride);
      flip(layout.value_origin, axis.value_stride);
      flip(layout.index_origin, axis.index_stride);
    }
    axes.push_back(axis);
  }
  return axes;
}

auto memory_order(const LogicalAxis& axis) {
  return std::tuple(axis.stride == 0, axis.stride, !axis.reduced, std::abs(axis.position_stride),
                    std::abs(axis.value_stride), axis.length);
}

/// The limit is that of a GPU kernel's arguments, and holds on the CPU too so that programs can
/// move.
void check_axis_counts(const Layout& layout) {
  constexpr int most = kernels::gpu::general_axes_with_operands;
  for (const bool reduced : {false, true}) {
    const auto count = std::ranges::count(layout.axes, reduced, &Axis::reduced);
    if (count <= most) continue;
    refuse(
        "the arrays have {} {} axes that cannot be joined; with operands, at most {} are allowed",
        count, reduced ? "reduced" : "kept", most);
  }
}

}  // namespace

Axis Axis::in_steps_of(i64 factor, i64 steps) const {
  Axis axis{steps, stride * factor, reduced, position_stride * factor, strides};
  for (i64& each : axis.strides) each *= factor;
  return axis;
}

Readings readings_along(const Layout& layout, std::span<const Axis> axes) {
  Readings readings{};
  for (std::size_t i = 0; i < layout.array_count && layout.array_count > 1; ++i) {
    const auto everywhere = [&](bool alike) {
      return std::ranges::all_of(axes, [&](const Axis& axis) {
        return axis.length == 1 || axis.strides.at(i) == (alike ? axis.stride : 0);
      });
    };
    readings.at(i) = everywhere(true)    ? Reading::contiguous
                     : everywhere(false) ? Reading::constant
                                         : Reading::gathered;
  }
  return readings;
}

void append_merged(std::vector<Axis>& axes, const Axis& next) {
  append_merged_by(axes, next, &Axis::reduced, &Axis::stride, &Axis::position_stride,
                   &Axis::strides);
}

bool Layout::packed_output() const {
  return output_axes.empty() ||
         (output_axes.size() == 1 && output_axes[0].value_stride == 1 &&
          output_axes[0].index_stride == 1 && value_origin == 0 && index_origin == 0);
}

Layout normalise(const Reduction& reduction) {
  Layout layout;
  layout.array_count = reduction.arrays();
  layout.lead = reduction.lead;
  for (std::size_t i = 0; i < layout.array_count && reduction.count > 0; ++i) {
    const Footprint& footprint = reduction.footprint_of(i);
    layout.arrays.at(i) = {footprint.lowest, footprint.extent(), -footprint.lowest};
  }
  std::vector<LogicalAxis> axes = forward_axes(reduction, layout);
  std::ranges::sort(axes, {}, memory_order);
  layout.axes.reserve(axes.size() + 1);
  for (const LogicalAxis& axis : axes) {
    append_merged(layout.axes,
                  {axis.length, axis.stride, axis.reduced, axis.position_stride, axis.strides});
    if (axis.reduced) continue;
    append_merged_by(layout.output_axes, {axis.length, axis.value_stride, axis.index_stride},
                     &OutputAxis::value_stride, &OutputAxis::index_stride);
  }
  if (reduction.count == 0) layout.axes.push_back({.length = 0, .reduced = true});
  if (!reduction.operands.empty()) check_axis_counts(layout);
  return layout;
}

std::vector<i64> output_number_strides(const Reduction& reduction) {
  std::vector<std::size_t> order(reduction.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t number) {
    LogicalAxis axis = reduction.axes[number];
    axis.stride = reduction.count == 0 ? 0 : std::abs(axis.stride);
    return memory_order(axis);
  });
  std::vector<i64> strides(order.size());
  for (i64 stride = 1; const std::size_t number : order) {
    if (reduction.axes[number].reduced) continue;
    strides[number] = stride;
    stride *= reduction.axes[number].length;
  }
  return strides;
}

std::string text_of(const Layout& layout) {
  std::string text;
  for (auto axis = layout.axes.rbegin(); axis != layout.axes.rend(); ++axis) {
    text += fmt::format("{}{}{}:{}", text.empty() ? "" : " ", axis->reduced ? 'R' : 'K',
                        axis->length, axis->strides[0]);
    for (std::size_t i = 1; i < layout.array_count; ++i)
      text += fmt::format("/{}", axis->strides.at(i));
  }
  return text.empty() ? "one element" : text;
}

}  // namespace dynreduce

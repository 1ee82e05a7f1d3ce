#include "plan/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace dynreduce {
namespace {

/// Drops axes of length 1 and makes every stride non-negative.
std::vector<LogicalAxis> forward_axes(const Reduction& reduction, Layout& layout) {
  const bool positions = reduction.computation.tracks_positions();
  const bool backwards = positions && reduction.ties == Ties::last;
  if (backwards) layout.first_position = reduction.count - 1;
  std::vector<LogicalAxis> axes;
  axes.reserve(reduction.axes.size());
  for (LogicalAxis axis : reduction.axes) {
    if (axis.length == 1 || (axis.reduced && reduction.count == 0)) continue;
    if (reduction.count == 0) axis.stride = 0;
    if (!positions) axis.position_stride = 0;
    if (backwards) axis.position_stride = -axis.position_stride;
    if (axis.stride < 0) {
      const auto flip = [&](i64& origin, i64& stride) {
        origin += stride * (axis.length - 1);
        stride = -stride;
      };
      flip(layout.origin, axis.stride);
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

void append_output_axis(std::vector<OutputAxis>& axes, const LogicalAxis& next) {
  if (!axes.empty()) {
    OutputAxis& inner = axes.back();
    if (next.value_stride == inner.value_stride * inner.length &&
        next.index_stride == inner.index_stride * inner.length) {
      inner.length *= next.length;
      return;
    }
  }
  axes.push_back({next.length, next.value_stride, next.index_stride});
}

}  // namespace

void append_merged(std::vector<Axis>& axes, const Axis& next) {
  if (next.length == 1) return;
  if (!axes.empty()) {
    Axis& inner = axes.back();
    if (inner.reduced == next.reduced && next.stride == inner.stride * inner.length &&
        next.position_stride == inner.position_stride * inner.length) {
      inner.length *= next.length;
      return;
    }
  }
  axes.push_back(next);
}

bool Layout::packed_output() const {
  return output_axes.empty() ||
         (output_axes.size() == 1 && output_axes[0].value_stride == 1 &&
          output_axes[0].index_stride == 1 && value_origin == 0 && index_origin == 0);
}

Layout normalise(const Reduction& reduction) {
  Layout layout;
  layout.extent = reduction.input.extent();
  std::vector<LogicalAxis> axes = forward_axes(reduction, layout);
  std::ranges::sort(axes, {}, memory_order);
  layout.axes.reserve(axes.size() + 1);
  for (const LogicalAxis& axis : axes) {
    append_merged(layout.axes, {axis.length, axis.stride, axis.reduced, axis.position_stride});
    if (!axis.reduced) append_output_axis(layout.output_axes, axis);
  }
  if (reduction.count == 0) layout.axes.push_back({.length = 0, .reduced = true});
  return layout;
}

std::string text_of(const Layout& layout) {
  std::string text;
  for (auto axis = layout.axes.rbegin(); axis != layout.axes.rend(); ++axis) {
    text += fmt::format("{}{}{}:{}", text.empty() ? "" : " ", axis->reduced ? 'R' : 'K',
                        axis->length, axis->stride);
  }
  return text.empty() ? "one element" : text;
}

}  // namespace dynreduce

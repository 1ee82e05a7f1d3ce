// Cutting the input into spans, one for each block of the staged and the tile kernel.
#pragma once

#include <vector>

#include "plan/gpu/request.hpp"

namespace dynreduce::gpu {

/// A span holds the first `inner_axes` axes whole, and `count` steps along the next one.
struct Cut {
  std::size_t inner_axes = 0;
  /// That next axis. Past the last one, it is a kept axis of length 1.
  Axis axis;
  i64 count = 1;
  /// Of one such step: the elements from its first to its last, its outputs, and the elements that
  /// each of those reduces.
  i64 item_width = 1;
  i64 item_outputs = 1;
  i64 item_reduced = 1;

  [[nodiscard]] i64 width_of(i64 steps) const { return (steps - 1) * axis.stride + item_width; }
  [[nodiscard]] i64 width() const { return width_of(count); }
  [[nodiscard]] i64 outputs() const { return item_outputs * (axis.reduced ? 1 : count); }
  [[nodiscard]] i64 reduced() const { return item_reduced * (axis.reduced ? count : 1); }
  [[nodiscard]] i64 spans_per_line() const {
    return axis.reduced ? 1 : ceil_div(axis.length, count);
  }
  [[nodiscard]] i64 line_outputs() const { return item_outputs * (axis.reduced ? 1 : axis.length); }
  [[nodiscard]] i64 blocks(const GpuRequest& request) const {
    return request.reduction.outputs / line_outputs() * spans_per_line();
  }
};

/// The largest span that is no wider than this.
Cut widest_cut(const Layout& layout, i64 max_width, bool spans_gaps = true);

/// The axes outside the cut one.
std::span<const Axis> axes_beyond(const Layout& layout, const Cut& cut);

/// A span's own reduced axes, or its kept ones.
std::vector<Axis> axes_within(const Layout& layout, const Cut& cut, bool reduced);

/// All of a span's own axes.
std::vector<Axis> axes_of_span(const Layout& layout, const Cut& cut);

/// Whether the walks over the span's axes and those beyond have room, with `spare` reduced axes
/// over.
bool walks_fit(const Layout& layout, const Cut& cut, int spare);

Spans spans_of(const GpuRequest& request, const Cut& cut);

}  // namespace dynreduce::gpu

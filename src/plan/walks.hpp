// Fills in the pieces of kernel_templates/common/geometry.h.
#pragma once

#include <cassert>
#include <span>
#include <vector>

#include "kernel_templates/common/geometry.h"
#include "plan/layout.hpp"

namespace dynreduce {

/// Short of 2^31, since threads count a little past the end of their work before they notice.
inline constexpr i64 max_narrow_index = (i64{1} << 31) - (i64{1} << 20);

/// Whether any offset, count or position may be too large for a kernel with a 32-bit Index.
bool needs_wide_index(const Reduction& reduction);

kernels::Divisor divisor_of(i64 divisor, bool wide);

i64 product_of_lengths(std::span<const Axis> axes);

/// The axes come innermost first. Their position strides make the tag.
template <int MaxAxes>
kernels::Walk<MaxAxes> walk_over(std::span<const Axis> axes, bool wide) {
  assert(axes.size() <= MaxAxes);
  kernels::Walk<MaxAxes> walk{};
  if (axes.empty()) return walk;
  walk.stride = axes[0].stride;
  walk.tag_stride = axes[0].position_stride;
  walk.outer_axes = axes.size() - 1;
  for (std::size_t i = 1; i < axes.size(); ++i) {
    const Axis& inner = axes[i - 1];
    walk.outer[i - 1] = {divisor_of(inner.length, wide),
                         axes[i].stride - inner.length * inner.stride,
                         axes[i].position_stride - inner.length * inner.position_stride};
  }
  return walk;
}

/// The same axes, with one array's strides in place of the leading one's.
inline std::vector<Axis> seen_by(std::size_t array, std::span<const Axis> axes) {
  std::vector<Axis> own(axes.begin(), axes.end());
  for (Axis& axis : own) axis.stride = axis.strides.at(array);
  return own;
}

/// One array's strides for the walk over these axes.
template <int MaxAxes>
kernels::Strides<MaxAxes> strides_over(std::size_t array, std::span<const Axis> axes) {
  const auto walk = walk_over<MaxAxes>(seen_by(array, axes), true);
  kernels::Strides<MaxAxes> strides{walk.stride, {}};
  for (int i = 0; i + 1 < MaxAxes; ++i) strides.jumps[i] = walk.outer[i].offset_jump;
  return strides;
}

inline kernels::Totals totals_of(const Reduction& reduction) {
  return {static_cast<kernels::u64>(reduction.count), reduction.ties == Ties::last};
}

template <int MaxAxes>
kernels::OutputMap<MaxAxes> output_map(const Reduction& reduction, const Layout& layout,
                                       bool wide) {
  std::vector<Axis> axes;
  if (!layout.packed_output()) {
    for (const OutputAxis& axis : layout.output_axes) {
      axes.push_back({axis.length, axis.value_stride, false, axis.index_stride});
    }
  }
  return {.totals = totals_of(reduction),
          .packed = layout.packed_output(),
          .value_origin = layout.value_origin,
          .index_origin = layout.index_origin,
          .walk = walk_over<MaxAxes>(axes, wide)};
}

}  // namespace dynreduce

// What the solvers of every device need to know of segments.
#pragma once

#include <vector>

#include "core/reduction.hpp"
#include "kernel_templates/segments/geometry.h"

namespace dynreduce::segments {

/// The kept axes, by the input's rising stride, and merged where all arrays and outputs agree.
/// Strides keep their signs, so offsets count from the caller's pointers. None has length 1.
std::vector<LogicalAxis> kept_axes_of(const Reduction& reduction);

/// The axis along which the results of segments follow each other. For a list, that of its tensors.
inline const LogicalAxis& reduced_axis_of(const Reduction& reduction) {
  return reduction.axes[reduction.segments ? reduction.segments->axis : 0];
}

kernels::segments::Axis axis_of(const Reduction& reduction);

/// It serves lists too.
kernels::segments::Finishing finishing_of(const Reduction& reduction);

}  // namespace dynreduce::segments

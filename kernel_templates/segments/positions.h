// Reads offsets and `take`. Whatever they hold, a border or a row lies within its axis.
#pragma once

#include "kernel_templates/common/arguments.h"
#include "kernel_templates/common/elements.h"
#include "kernel_templates/segments/geometry.h"

namespace dynreduce::kernels::segments {

DR_FUNCTION i64 entry_of(const void* data, const PositionArray& array, u64 number) {
  const i64 at = static_cast<i64>(number) * array.stride;
  return array.bytes == 8 ? static_cast<const i64*>(data)[at] : static_cast<const i32*>(data)[at];
}

DR_FUNCTION u64 clamped(i64 entry, u64 most) {
  return static_cast<u64>(smaller(larger<i64>(entry, 0), static_cast<i64>(most)));
}

/// As the caller gave it, for a number from 0 to `axis.segments`.
DR_FUNCTION i64 offset_of(const SegmentBuffers& buffers, const Axis& axis, u64 segment) {
  if (axis.offsets.bytes == 0) return segment == 0 ? 0 : static_cast<i64>(axis.length);
  return entry_of(buffers.offsets, axis.offsets, segment);
}

/// Where that segment starts. Unchecked offsets may still fall.
DR_FUNCTION u64 border_of(const SegmentBuffers& buffers, const Axis& axis, u64 segment) {
  return clamped(offset_of(buffers, axis, segment), axis.length);
}

/// With `take`: the input's row for a position below `axis.length`.
DR_FUNCTION u64 taken_row(const SegmentBuffers& buffers, const Axis& axis, u64 position) {
  return clamped(entry_of(buffers.take, axis.take, position), axis.rows - 1);
}

}  // namespace dynreduce::kernels::segments

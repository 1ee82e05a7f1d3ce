// What the kernels of every device know of segments. The host includes this file too.
#pragma once

#include "kernel_templates/common/integers.h"

namespace dynreduce::kernels::segments {

/// The most kept axes that do not merge.
inline constexpr int max_kept_axes = 12;

/// An array of i32 or i64. Its type is an argument, so that both share their kernels.
struct PositionArray {
  /// In elements.
  i64 stride;
  /// Of one element: 4 or 8. It is 0 where there is no such array.
  u64 bytes;
};

enum class Filling : u64 { none, real, whole };

/// What finishing a segment needs, beside its place and length.
struct Finishing {
  /// Not 0 if positions count backwards from the segment's end, so that the last of equals wins.
  u64 backwards;
  /// Which of the next two an empty segment gets.
  Filling filling;
  /// Those of a double. It is also set for a whole number.
  u64 real_bits;
  i64 whole;
};

/// The reduced axis. Without offsets, there is one segment, which is all of it.
struct Axis {
  /// With `take`, that of `take`.
  u64 length;
  u64 segments;
  PositionArray offsets;
  PositionArray take;
  /// The input's own length along the axis, within which `take` is clamped.
  u64 rows;
};

/// What one block of a GPU's check leaves in the workspace: the number of its first bad entry in
/// each array, or all ones.
struct Findings {
  u64 offset;
  u64 position;
};
inline constexpr int max_checking_blocks = 512;

}  // namespace dynreduce::kernels::segments

// The pieces from which kernels' geometry arguments are made. The host includes this file too.
// Every field has 64 bits; a kernel whose Index has 32 reads the low half.
#pragma once

#include "kernel_templates/common/integers.h"

namespace dynreduce::kernels {

/// Divides by multiplying and shifting, for dividends with the Index's top bit clear.
struct Divisor {
  u64 multiplier;
  u64 shift;
};

/// Turns a counter over several axes, innermost fastest, into two sums of strides: an offset in
/// memory, and a tag, which is an element's position or the offset of an output's index.
template <int MaxAxes>
struct Walk {
  struct OuterAxis {
    /// The length of the axis just inside this one.
    Divisor inner_length;
    /// What one step along this axis adds, beyond carrying on along the inner one.
    i64 offset_jump;
    i64 tag_jump;
  };

  i64 stride;
  i64 tag_stride;
  u64 outer_axes;
  OuterAxis outer[MaxAxes - 1];
};

/// What finishing a state needs to know of the whole reduction.
struct Totals {
  /// Elements reduced into each output.
  u64 count;
  /// Not 0 if positions count backwards, so that the last of equals wins.
  u64 backwards;
};

/// Where each output is stored.
template <int MaxAxes>
struct OutputMap {
  Totals totals;
  /// Not 0 if each is stored at its own number, and the rest can be ignored.
  u64 packed;
  i64 value_origin;
  i64 index_origin;
  Walk<MaxAxes> walk;
};

}  // namespace dynreduce::kernels

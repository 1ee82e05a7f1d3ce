// The pieces from which kernels' geometry arguments are made. The host includes this file too.

#pragma once

#include "kernel_templates/common/integers.h"

namespace dynreduce::kernels {

// Every field is one Word. The host fills in 64 bits, and passes only the low halves to a GPU
// kernel whose Index has 32: each 64 bytes of its arguments that a kernel touches delay it by about
// 60 cycles.
#ifdef DR_NARROW_GEOMETRY
using Word = u32;
using SignedWord = i32;
#else
using Word = u64;
using SignedWord = i64;
#endif

/// Divides by multiplying and shifting, for dividends with the Index's top bit clear.
struct Divisor {
  Word multiplier;
  Word shift;
};

/// Turns a counter over several axes, innermost fastest, into two sums of strides: an offset in
/// memory, and a tag, which is an element's position or the offset of an output's index.
template <int MaxAxes>
struct Walk {
  struct OuterAxis {
    /// The length of the axis just inside this one.
    Divisor inner_length;
    /// What one step along this axis adds, beyond carrying on along the inner one.
    SignedWord offset_jump;
    SignedWord tag_jump;
  };

  SignedWord stride;
  SignedWord tag_stride;
  Word outer_axes;
  OuterAxis outer[MaxAxes - 1];
};

/// An operand's own strides for a Walk, which has the lengths.
template <int MaxAxes>
struct Strides {
  SignedWord stride;
  SignedWord jumps[MaxAxes - 1];
};

/// What finishing a state needs to know of the whole reduction.
struct Totals {
  /// Elements reduced into each output.
  Word count;
  /// Not 0 if positions count backwards, so that the last of equals wins.
  Word backwards;
};

/// Where each output is stored.
template <int MaxAxes>
struct OutputMap {
  Totals totals;
  /// Not 0 if each is stored at its own number, and the rest can be ignored.
  Word packed;
  SignedWord value_origin;
  SignedWord index_origin;
  Walk<MaxAxes> walk;
};

}  // namespace dynreduce::kernels

// A kernel's argument block. The host includes this file too, so the two cannot disagree.
#pragma once

#include "kernel_templates/common/integers.h"
#include "kernel_templates/common/reading.h"

namespace dynreduce::kernels {

struct Buffers {
  const void* input;
  void* workspace;
  /// Bit i is set if operation i has an alpha other than 1 or a beta other than 0.
  u64 scaled;
};

/// Where one operation writes, and its run-time parameters.
struct Destination {
  void* values;
  void* indices;
  double alpha;
  double beta;
  double correction;
};

/// Where any operation is a user's, each has room for the values of this many parameters.
template <int Slots>
struct DestinationWith : Destination {
  /// The bits of a double, or of a whole number.
  u64 parameters[Slots];
};

template <int Operations, int Slots>
struct Bindings {
  Buffers buffers;
  DestinationWith<Slots> destinations[Operations];
};
template <int Operations>
struct Bindings<Operations, 0> {
  Buffers buffers;
  Destination destinations[Operations];
};

template <class Bound, int Operands>
struct BindingsWithOperands : Bound {
  const void* operands[Operands];
};

/// A kernel that maps has these after the bindings of its reduction.
struct MapBuffers {
  /// The input, the operands and the result, which alone is written.
  const void* arrays[max_arrays];
  /// The bits of a double, or of a whole number.
  u64 parameters[6];
  /// Null where the caller wants none.
  void* statistics[8];
};

/// Null where the problem has none.
struct SegmentBuffers {
  const void* offsets;
  const void* take;
};

/// What a kernel for segments is given. One for a list has its tensors' addresses in its geometry.
template <class Bound>
struct BindingsWithSegments : Bound {
  SegmentBuffers segments;
};

template <class Bound, class Geometry>
struct Arguments {
  Bound bindings;
  Geometry geometry;
};

}  // namespace dynreduce::kernels

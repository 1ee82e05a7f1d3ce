// A kernel's argument block. The host includes this file too, so the two cannot disagree.
#pragma once

#include "kernel_templates/common/integers.h"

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

template <int Operations>
struct Bindings {
  Buffers buffers;
  Destination destinations[Operations];
};

template <int Operations, class Geometry>
struct Arguments {
  Bindings<Operations> bindings;
  Geometry geometry;
};

}  // namespace dynreduce::kernels

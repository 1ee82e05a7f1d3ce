// What the CPU's kernels for transforms take beside common/map_geometry.h. The host includes this
// file too.
//
// A kernel maps a *patch* at a time: elements that lie side by side in the result, one in each
// lane. From the inside out, a patch takes a short reduced axis, some neighbouring outputs, and
// some steps along one more reduced axis, the *run*. Any of the three may have the length 1.
#pragma once

#include "kernel_templates/common/map_geometry.h"
#include "kernel_templates/common/reading.h"

namespace dynreduce::kernels::cpu {

/// The most lanes in a patch for which anything is gathered, and in any other.
inline constexpr i64 max_patch_lanes = 1024;
inline constexpr i64 max_direct_patch_lanes = 4096;

/// The columns that the kernel in summing_rows.h sums at a time.
inline constexpr int summed_strip_lanes = 32;

struct PatchArray {
  /// A Reading, along the lanes of a patch.
  i64 reading;
  i64 inner_stride;
  /// From an element to one that will be needed a little later.
  i64 lookahead_bytes;
};

/// The items of the MapGeometry beside it are the steps of all runs.
struct PatchGeometry {
  /// Along the innermost kept axis. No patch crosses from one line to the next.
  i64 line_outputs;
  i64 run_length;

  i64 inner_length;
  i64 outputs;
  i64 steps;

  /// The input, the operands and the result.
  PatchArray arrays[max_arrays];
};

/// How a second stage's tasks share the work.
struct MapTasks {
  i64 task_outputs;
  /// A task takes its outputs so many at a time.
  i64 span_outputs;
  i64 splits;
  i64 split_items;
};

}  // namespace dynreduce::kernels::cpu

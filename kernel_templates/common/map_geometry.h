// The geometry argument of the kernels that map. The host includes this file too.
//
// Two walks find an element: one over the outputs, which are the reductions, and one over the items
// of an output, which are its slots or single elements. Both give an offset for each channel: for
// each array that is read, for the result, and for a counter, which is the number of the reduction.
// Offsets count elements from the caller's pointers.
#pragma once

#include "kernel_templates/common/geometry.h"

namespace dynreduce::kernels {

/// The most axes of both walks together, beyond the innermost of each. With operands a walk has at
/// most 12, and more would not fit in a GPU kernel's arguments.
constexpr int map_outer_axes(int arrays_read, bool general) {
  return !general ? 6 : arrays_read == 1 ? 32 : 22;
}
/// The most axes along which statistics are stored.
constexpr int statistics_axes(bool general) { return general ? 32 : 4; }

/// The most elements that a thread adds as one tile. A longer tile takes more registers, and pays
/// only where each ends with a long merge.
constexpr int map_tile_elements(u64 state_bytes, bool irregular) {
  return !irregular && state_bytes >= 16 && state_bytes <= 20 ? 32 : 16;
}

/// How threads share the work. From the lowest bits up, a thread's number has 2^column_shift
/// neighbouring outputs, 2^lane_shift lanes that share each output, and then further outputs.
struct MapShape {
  Word outputs;
  Word items;
  /// Each block of a cluster, or each split of a second stage, takes so many.
  Word items_per_split;
  Word column_shift;
  Word lane_shift;
  /// For irregular variants: the elements in a run.
  Word run_length;
  /// For a function without a map: from one of the input's reduced elements to the next.
  SignedWord class_stride;
  /// Over the outputs and over the items: how many of the outer axes are theirs.
  Word outer_axes[2];

  /// In one stage, those of a cluster, or 0 without one. In a second stage, all that map.
  Word blocks;
  /// In one stage, where a team is several waves: 2^helper_shift threads merge their states.
  Word helper_shift;

  // For a second stage.
  /// The reductions. Unlike `outputs`, it leaves out reduced axes that threads lie along.
  Word reductions;
  /// Blocks count through the outputs and the splits, the former fastest if `outputs_first`.
  Word outputs_first;
  Word fast_blocks;
  Divisor fast_divisor;
};

struct MapArray {
  /// From each element of a slot to the next: 1, or 0 where an operand is broadcast.
  SignedWord along_slot;
  /// Not 0 if that is 1, and the items lie whole slots apart.
  Word steps_by_slots;
  /// Where an output's offset lies from the first to the second, its items' slots stay within the
  /// array, even if they reach past their runs.
  SignedWord inner_offsets[2];
};

template <int Channels>
struct MapAxis {
  /// The length of the axis just inside this one.
  Divisor inner_length;
  /// What one step along this axis adds, beyond carrying on along the inner one.
  SignedWord jumps[Channels];
};

/// The host writes it member by member.
template <int ArraysRead, bool General>
struct MapGeometry {
  static constexpr int result = ArraysRead;
  static constexpr int counter = ArraysRead + 1;
  static constexpr int channels = ArraysRead + 2;

  MapShape shape;
  MapArray arrays[ArraysRead + 1];
  /// Of the innermost axis of each walk.
  SignedWord output_strides[channels];
  SignedWord item_strides[channels];
  /// First those of the outputs.
  MapAxis<channels> outer[map_outer_axes(ArraysRead, General)];
  OutputMap<statistics_axes(General)> statistics;
};

}  // namespace dynreduce::kernels

// The geometry argument of the kernels that map. The host includes this file too.
//
// Two walks find an element: one over the outputs, which are the reductions, and one over the items
// of an output, which are its slots or single elements. Both give an offset for each channel: for
// each array that is read, for the result, and for a counter, which is the number of the reduction.
// Offsets count elements from the caller's pointers. In a GPU's second stage, the outputs are
// strips and the items their elements.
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

/// Of a second stage's loads, how many get their operands together, if each takes so many bytes.
constexpr int second_stage_group(int loads, int operand_bytes) {
  const int most = operand_bytes <= 16 ? 8 : 4;
  return loads < most ? loads : most;
}

/// How threads share the work. From the lowest bits up, a thread's number has 2^column_shift
/// neighbouring outputs, 2^lane_shift lanes that share each output, and then further outputs.
struct MapShape {
  Word outputs;
  Word items;
  /// Each block of a cluster takes so many, and in a second stage each thread so many slots.
  Word items_per_split;
  Word column_shift;
  Word lane_shift;
  /// For irregular variants: the elements in a run.
  Word run_length;
  /// For a function without a map: from one of the input's reduced elements to the next.
  SignedWord class_stride;
  /// Over the outputs and over the items: how many of the outer axes are theirs.
  Word outer_axes[2];

  /// Those of a cluster, or 0 without one.
  Word blocks;
  /// In one stage, where a team is several waves: 2^helper_shift threads merge their states.
  Word helper_shift;
  /// In one stage: how many of a thread's rounds wait in shared memory, and from which byte on.
  Word shelved_rounds;
  Word shelf_offset;

  /// Where a block takes a stretch of memory: its outputs, and those of a *line*, whose elements
  /// follow each other without a gap.
  Word block_outputs;
  Word line_outputs;
  /// The parts of such a line, or of a second stage's strip.
  Word splits;
  Divisor by_splits;

  // For a GPU's second stage. Its threads count through a period's slots, the splits, and the
  // strips.
  Word period_slots;
  Divisor by_period_slots;
  /// A strip's first slot lies where the result's address is a multiple of so many elements.
  Word alignment;
  Word reductions;
};

struct MapArray {
  /// From each element of a slot to the next: 1, or 0 where an operand is broadcast.
  SignedWord along_slot;
  /// Not 0 if that is 1, and the items lie whole slots apart.
  Word steps_by_slots;
  /// Where an output's offset lies from the first to the second, its items' slots stay within the
  /// array, even if they reach past their runs.
  SignedWord inner_offsets[2];
  /// On a GPU, 0 if all of a thread's slots are the same. In a second stage it leads from each of
  /// them to the next.
  SignedWord slot_stride;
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

// The geometry arguments of the CPU kernels. The host includes this file too.
//
// A kernel keeps a *span* of states in the first-level cache, one for each lane, and adds *tiles*
// to them: a few steps along one reduced axis, the *run*. A span's lanes belong to neighbouring
// outputs. An output has several lanes, its *ways*, where that fills the vectors; they are merged
// at the end.
#pragma once

#include "kernel_templates/common/geometry.h"

namespace dynreduce::kernels::cpu {

inline constexpr int max_axes = 32;

/// Lanes that are handled as one, whatever the width of the processor's registers.
inline constexpr int block_lanes = 16;
inline constexpr int tile_steps = 8;
/// What does not fill a tile goes into smaller ones, whose elements may be absent.
inline constexpr int partial_steps = 4;

/// For accuracy, no state takes more than `cascade_radix` tiles or merges before it is passed on.
inline constexpr int cascade_radix = 16;
inline constexpr int cascade_levels = 5;

/// The most lanes in a span, and in the span of a kernel that first copies a tile's elements.
constexpr i64 max_lanes(i64 state_bytes) {
  const i64 blocks = 16384 / block_lanes / state_bytes;
  return block_lanes * (blocks > 4 ? blocks : 4);
}
inline constexpr i64 max_copied_lanes = 256;

/// With more than one split, the workspace holds a row of `pitch` states for each.
struct Partials {
  i64 splits;
  i64 pitch;
};

/// Where tasks are too few for the threads, a launch cuts each into parts, which take some of each
/// span's outputs. That changes no bit, since no output depends on its neighbours.
///
/// It takes the place of the task's number in a launch that allows parts.
struct TaskPart {
  static constexpr i64 most_tasks = 0xffff;
  static constexpr i64 most_parts = 0xff;

  u16 task;
  u8 part;
  u8 parts;
};

struct ArrayGeometry {
  /// From the caller's pointer: to where all walks start, and past the highest element.
  i64 start;
  i64 end;
  i64 run_stride;
  /// Along a short reduced axis that lies within a span.
  i64 inner_stride;
  /// From an element to one that will be read a little later.
  i64 lookahead_bytes;
  /// Where an output's elements start, and where each of its runs starts from there.
  Walk<max_axes> kept;
  Walk<max_axes> runs;
};

struct SpanGeometry {
  i64 first_position;

  /// The outputs form lines, and each line is cut into pieces of `span_outputs`.
  i64 line_outputs;
  i64 line_pieces;
  i64 span_outputs;
  i64 spans;
  i64 task_spans;
  /// Above 1, a task's number is a TaskPart.
  i64 most_parts;

  /// Elements of the run in one step. A power of two.
  i64 ways;
  /// In the columns kernel, each way of an output has `inner_pitch` lanes. The first `inner_length`
  /// are a short reduced axis, or one element. The rest lie in the gaps of a view, and are ignored.
  i64 inner_pitch;
  i64 inner_length;
  i64 inner_position_stride;

  i64 run_length;
  i64 run_position_stride;
  i64 run_tiles;
  /// Over all runs of one output.
  i64 tiles;
  i64 split_tiles;
  Partials partials;
  /// Not 0 if a tile takes its steps from eight stretches of the run, rather than from one. Several
  /// long streams are read faster than one.
  i64 spread;
  /// Where a span is a piece of a row, so many of its last blocks look ahead to the next tile's
  /// first ones instead of past the piece.
  i64 turning_blocks;

  OutputMap<max_axes> map;
};

/// It is followed by an ArrayGeometry for the input and for each operand.
template <int Count>
struct SpanGeometryWith : SpanGeometry {
  ArrayGeometry arrays[Count];
};

struct MergeGeometry {
  i64 outputs;
  i64 task_outputs;
  Partials partials;
  OutputMap<max_axes> map;
};

}  // namespace dynreduce::kernels::cpu

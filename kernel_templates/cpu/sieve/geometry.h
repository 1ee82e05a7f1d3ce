// The geometry argument of the sieve kernel. The host includes this file too.
#pragma once

#include "kernel_templates/cpu/geometry.h"

namespace dynreduce::kernels::cpu {

/// The widest register of any processor. A contiguous run, and a strip, must fill one.
inline constexpr i64 least_sieved_bytes = 64;
/// A strip's keys stay in the first-level cache.
inline constexpr i64 most_strip_bytes = 16384;
/// Rows that are joined in registers before they meet a strip's keys.
inline constexpr int strip_rows = 4;

enum class SieveStep : u64 {
  /// The innermost axis is reduced. A task takes some outputs whole.
  rows,
  /// The first of two launches for split rows. It only resets the Progress.
  reset,
  /// The second. Each task claims one split after another, and the last to finish merges them.
  split_rows,
  /// The innermost axis is kept. A task takes one split of some strips.
  columns,
};

/// The start of the workspace of split rows. A Sifted for each split of each output follows.
struct Progress {
  i64 claimed;
  /// It also counts the splits that were skipped.
  i64 finished;
};

/// What some of an output's elements come to.
template <class State>
struct Sifted {
  State state;
  /// Whether none of the elements that follow them can change the result.
  bool settled;
};
inline constexpr i64 most_sifted_bytes = 24;

struct SieveGeometry {
  SieveStep step;
  /// From the caller's pointer to where the walks start.
  i64 start;
  i64 first_position;
  i64 lookahead_bytes;

  i64 outputs;
  /// For rows these are outputs, and for columns strips.
  i64 items;
  i64 task_items;
  /// For columns: the outputs that lie side by side, and the strips into which they are cut.
  i64 line_outputs;
  i64 line_strips;
  i64 strip_outputs;

  /// A run steps over *items*: single elements, or for rows, a short contiguous axis.
  i64 item_length;
  i64 item_position_stride;
  /// Each run is cut into pieces of `piece_length`. Its last piece also takes the remainder.
  i64 run_length;
  i64 run_stride;
  i64 run_position_stride;
  i64 run_pieces;
  i64 piece_length;
  /// Over all runs of one output.
  i64 pieces;
  i64 split_pieces;
  Partials partials;
  /// Not 0 if a piece that is settled settles its output. For an index, positions must rise.
  i64 stops_early;

  Walk<max_axes> kept;
  Walk<max_axes> runs;
  OutputMap<max_axes> map;
};

}  // namespace dynreduce::kernels::cpu

// The geometry argument of each GPU kernel. The host includes this file too.
// Offsets and widths count elements. A slot is the elements of one vector load.
#pragma once

#include "kernel_templates/common/geometry.h"

namespace dynreduce::kernels::gpu {

/// The most axes in one walk of the tuned kernels, and of the general one.
inline constexpr int tuned_axes = 4;
inline constexpr int general_axes = 32;

/// Elements that the general kernel, and states that the merge kernel, load at a time.
inline constexpr int gather_batch = 8;
/// The most elements that the rows kernel adds as one tile.
inline constexpr int rows_tile = 16;
/// Outputs that a thread of the staged kernel takes at once where they are short.
inline constexpr int short_outputs = 4;
/// Slots that a thread of the staged kernel copies at a time.
inline constexpr int staging_loads = 4;
/// States that the tile kernel's fold reads at a time.
inline constexpr int fold_batch = 4;

/// An inbox is a counter, and then the states of each split in turn.
inline constexpr int inbox_header_bytes = 16;

struct InputRange {
  /// From the caller's pointer to the lowest element, from which all offsets count.
  i64 origin;
  u64 extent;
  /// The offset and position at which the walk over the reduced axes starts. In the tuned kernels
  /// it goes in the order of the positions.
  u64 first_offset;
  u64 first_position;
  /// Not 0 if every slot lies within the extent, a whole number of slots from the lowest element.
  u64 whole_slots;
};

/// Partial states in the workspace.
struct Partials {
  u64 byte_offset;
  u64 output_stride;
  u64 split_stride;
};

/// Where a block's results go. Unless they are final, blocks along the grid's second dimension each
/// take a share of the same outputs' elements.
template <int MaxAxes>
struct Outlet {
  u64 splits;
  /// Not 0 if the splits form a cluster, whose first block gathers them in its shared memory.
  u64 cluster;
  u64 inbox_offset;
  /// 2^lane_shift threads of that block share an output.
  u64 lane_shift;
  Partials partials;
  OutputMap<MaxAxes> map;
};

/// 2^lane_shift neighbouring threads share the items of one output.
struct Teams {
  u64 outputs;
  u64 lane_shift;
  u64 items;
  u64 items_per_split;
};

/// A block owns one span of memory. Spans are cut from lines, along which the outputs run on.
struct Spans {
  u64 per_line;
  Divisor per_line_divisor;
  u64 stride;
  u64 width;
  u64 outputs;
  u64 line_width;
  u64 line_outputs;
  Walk<tuned_axes> lines;
};

/// How a block merges the states that it has put in shared memory. At most a wave shares an output.
struct Fold {
  u64 lane_shift;
  u64 items;
  Walk<tuned_axes> outputs;
  Walk<tuned_axes> reduced;
};

struct RowsGeometry {
  InputRange input;
  /// Its items are slots.
  Teams teams;
  u64 run_length;
  /// For ragged runs: loads start at the address below the run's that has these bits clear.
  u64 alignment_mask;
  u64 run_slots;
  Divisor run_slots_divisor;
  Walk<tuned_axes> outputs;
  /// Through the slots of a run, and then from run to run.
  Walk<tuned_axes + 1> slots;
  Outlet<tuned_axes> outlet;
};

struct StagedGeometry {
  InputRange input;
  Spans spans;
  /// At most a wave shares an output. Its lanes lie along runs of one reduced axis.
  u64 lane_shift;
  u64 run_length;
  i64 run_stride;
  i64 position_stride;
  u64 runs;
  Walk<tuned_axes> outputs;
  Walk<tuned_axes> run_walk;
  OutputMap<tuned_axes> map;
  /// For ragged variants, which stage the span at each step of the outer reduced axes, in layers.
  u64 layered_slots;
  Walk<tuned_axes + 1> layers;
};

struct TileGeometry {
  InputRange input;
  /// Threads lie `width` slots side by side, in `depth` layers.
  u64 width;
  Divisor width_divisor;
  u64 depth;
  u64 steps;
  u64 steps_per_split;
  /// Not 0 if each element of a span is an output of its own, and if slots of those are aligned
  /// too.
  u64 dense_outputs;
  u64 aligned_outputs;
  /// From one layer's states to the next's in shared memory.
  u64 pitch;
  /// Where a span joins several rows of a reduced axis, the rows left over make narrower steps.
  u64 tail_steps;
  u64 tail_width;
  i64 tail_offset;
  i64 tail_position;
  Spans spans;
  Walk<tuned_axes> step_walk;
  Fold fold;
  Outlet<tuned_axes> outlet;
  Walk<tuned_axes> tail_walk;
};

inline constexpr int patch_threads = 256;
inline constexpr int patch_outputs = 2048;

/// The outputs form a table, in which neighbouring columns are near in the input and neighbouring
/// rows in the output. A block's patch has 2^column_shift columns.
struct TransposeGeometry {
  InputRange input;
  Totals totals;
  u64 column_shift;
  u64 columns;
  u64 rows;
  /// From a block's number to its first column, and as the tag, its first row.
  Walk<2> patches;
  Walk<tuned_axes> column_inputs;
  Walk<tuned_axes> row_inputs;
  /// In the order of the positions.
  Walk<tuned_axes> reduced;
  Walk<tuned_axes> column_outputs;
  Walk<tuned_axes> row_outputs;
};

struct GeneralGeometry {
  InputRange input;
  Teams teams;
  Walk<general_axes> outputs;
  Walk<general_axes> reduced;
  Outlet<general_axes> outlet;
};

template <int MaxAxes>
struct MergeGeometry {
  Teams teams;
  Partials source;
  Outlet<MaxAxes> outlet;
};

}  // namespace dynreduce::kernels::gpu

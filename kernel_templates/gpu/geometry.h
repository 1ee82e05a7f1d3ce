// The geometry argument of each GPU kernel. The host includes this file too.
// Offsets and widths count elements. A slot is the elements of one vector load.
// What most launches read comes first, so that they touch few cache lines.
#pragma once

#include "kernel_templates/common/geometry.h"

namespace dynreduce::kernels::gpu {

/// The most axes in one walk of the tuned kernels, and of the general one.
inline constexpr int tuned_axes = 4;
inline constexpr int general_axes = 32;
/// Operands take room among the arguments.
inline constexpr int general_axes_with_operands = 12;

/// Elements that the general kernel, and states that the merge kernel, load at a time.
inline constexpr int gather_batch = 8;
/// The most elements that the rows kernel adds as one tile.
inline constexpr int rows_tile = 16;
/// Outputs that a thread of the staged kernel takes at once where they are short.
inline constexpr int short_outputs = 4;
/// Slots that a thread of the staged kernel copies at a time.
inline constexpr int staging_loads = 4;

/// States that the tile kernel's fold reads at a time.
constexpr u32 fold_batch(u64 state_bytes, bool flat) { return flat && state_bytes <= 4 ? 8 : 4; }

/// An inbox is a counter, and then states.
inline constexpr int inbox_header_bytes = 16;

/// Whether a thread of the tile kernel has code to finish and store its slot's outputs itself.
/// For many large states that would be long, and gain little.
constexpr bool stores_own_slot(u64 vector, u64 state_bytes) {
  return state_bytes <= 4 || vector * state_bytes <= 64 || vector <= 4;
}

struct InputRange {
  /// From the caller's pointer to the lowest element, from which all offsets count.
  SignedWord origin;
  Word extent;
  /// The offset and position at which the walk over the reduced axes starts. In the tuned kernels
  /// it goes in the order of the positions.
  Word first_offset;
  Word first_position;
  /// Not 0 if every slot lies within the extent, a whole number of slots from the lowest element.
  Word whole_slots;
  /// Where it is not 0, each of the first blocks asks for so many bytes of the input as it starts.
  Word prefetched_bytes;
};

inline constexpr u32 prefetching_blocks = 32;

inline constexpr int workspace_unit = 16;

/// Partial states in the workspace.
struct Partials {
  /// In units of workspace_unit.
  Word offset;
  Word output_stride;
  Word split_stride;
};

/// Blocks along the grid's second dimension each take a share of the same outputs' elements. They
/// may form a cluster, whose first block gathers their states in its shared memory.
struct ClusterShape {
  /// 0 where there is no cluster.
  Word blocks;
  Word inbox_offset;
};

/// Where a block's results go: to the outputs, or as partial states to the workspace.
struct Outlet {
  ClusterShape cluster;
  Word partial;
  /// Not 0 if the geometry's map says where outputs are stored. Otherwise these strides do.
  Word mapped;
  Partials places;
  Totals totals;
};

/// 2^lane_shift neighbouring threads share the items of one output.
struct Teams {
  Word outputs;
  Word lane_shift;
  Word items;
  Word items_per_split;
  /// Where a team is several waves: their number, in all the blocks of a cluster.
  Word waves;
};

/// A block owns one span of memory. Spans are cut from lines, along which the outputs run on.
struct Spans {
  Word per_line;
  Divisor per_line_divisor;
  Word stride;
  Word width;
  Word outputs;
  Word line_width;
  Word line_outputs;
  Walk<tuned_axes> lines;
};

/// How a block merges states in its shared memory. At most a wave shares an output. The walks
/// count bytes.
struct Fold {
  Word byte_offset;
  Word lane_shift;
  Word items;
  Walk<tuned_axes> outputs;
  Walk<tuned_axes> reduced;
};

// Where there are operands, a geometry is followed by an Array for the input and for each of them.
// That has the array's own distances, under the names that the geometry has for them.

template <class Own, int Count>
struct WithArrays : Own {
  typename Own::Array arrays[Count];
};
template <class Own>
struct WithArrays<Own, 1> : Own {};

struct RowsGeometry {
  struct Array {
    InputRange input;
    Strides<tuned_axes> outputs;
    Strides<tuned_axes + 1> slots;
  };

  InputRange input;
  /// Its items are slots.
  Teams teams;
  Outlet outlet;
  Word run_length;
  /// For unaligned runs: loads start at the address below the run's that has these bits clear.
  Word alignment_mask;
  Walk<tuned_axes> outputs;
  /// Through the slots of a run, and then from run to run. The tag counts elements within the run.
  Walk<tuned_axes + 1> slots;
  OutputMap<tuned_axes> map;
  /// Through the same slots. Its offsets are positions.
  Walk<tuned_axes + 1> positions;
};

struct StagedGeometry {
  /// For an array that is staged, its first offset, run stride, outputs and runs count in shared
  /// memory.
  struct Array {
    InputRange input;
    Strides<tuned_axes> lines;
    SignedWord span_stride;
    /// From the array's lowest element to where its first span starts.
    Word start;
    /// In bytes.
    Word shared_offset;
    SignedWord run_stride;
    Strides<tuned_axes> outputs;
    Strides<tuned_axes> run_walk;
    Strides<tuned_axes + 1> layers;
  };

  InputRange input;
  Spans spans;
  /// At most a wave shares an output. Its lanes lie along runs of one reduced axis.
  Word lane_shift;
  Word run_length;
  SignedWord run_stride;
  SignedWord position_stride;
  Word runs;
  Walk<tuned_axes> outputs;
  Walk<tuned_axes> run_walk;
  OutputMap<tuned_axes> map;
  /// For irregular variants, which stage the span at each step of the outer reduced axes, in
  /// layers.
  Word layered_slots;
  Walk<tuned_axes + 1> layers;
};

struct TileGeometry {
  struct Array {
    InputRange input;
    Strides<tuned_axes> lines;
    SignedWord span_stride;
    /// From a column of the span to its offset.
    Walk<tuned_axes> columns;
    Strides<tuned_axes> step_walk;
    SignedWord tail_offset;
    Strides<tuned_axes> tail_walk;
  };

  InputRange input;
  Outlet outlet;
  /// Threads lie `width` slots side by side, in `depth` layers.
  Word width;
  Divisor width_divisor;
  Word depth;
  Word steps;
  /// From one split's first step to the next's, to its own end, and from one load to the next.
  Word steps_per_split;
  Word split_reach;
  Word steps_per_load;
  Word splits;
  /// Not 0 if each element of a span is an output of its own, and if slots of those are aligned
  /// too.
  Word dense_outputs;
  Word aligned_outputs;
  /// From one layer's states to the next's in shared memory.
  Word pitch;
  Spans spans;
  Walk<tuned_axes> step_walk;
  /// Of the block's own states, and of its inbox.
  Fold folds[2];
  /// Where a span joins several rows of a reduced axis, the rows left over make narrower steps.
  Word tail_steps;
  Word tail_width;
  SignedWord tail_offset;
  SignedWord tail_position;
  Walk<tuned_axes> tail_walk;
  OutputMap<tuned_axes> map;
  /// For each outer axis of the steps: the length of the axis inside it times its position stride.
  Divisor row_positions[tuned_axes - 1];
};

inline constexpr int patch_threads = 256;
inline constexpr int patch_outputs = 2048;

/// The outputs form a table, in which neighbouring columns are near in the input and neighbouring
/// rows in the output. A block's patch has 2^column_shift columns.
struct TransposeGeometry {
  struct Array {
    InputRange input;
    Strides<tuned_axes> column_inputs;
    Strides<tuned_axes> row_inputs;
    Strides<tuned_axes> reduced;
  };

  InputRange input;
  Totals totals;
  Word column_shift;
  Word columns;
  Word rows;
  /// From a block's number to its first column, and as the tag, its first row.
  Walk<2> patches;
  Walk<tuned_axes> column_inputs;
  Walk<tuned_axes> row_inputs;
  /// In the order of the positions.
  Walk<tuned_axes> reduced;
  Walk<tuned_axes> column_outputs;
  Walk<tuned_axes> row_outputs;
};

template <int MaxAxes>
struct GeneralGeometry {
  struct Array {
    InputRange input;
    Strides<MaxAxes> outputs;
    Strides<MaxAxes> reduced;
  };

  InputRange input;
  Teams teams;
  Outlet outlet;
  Walk<MaxAxes> outputs;
  Walk<MaxAxes> reduced;
  OutputMap<general_axes> map;
};

template <int MaxAxes>
struct MergeGeometry {
  Teams teams;
  Partials source;
  Outlet outlet;
  OutputMap<MaxAxes> map;
};

}  // namespace dynreduce::kernels::gpu

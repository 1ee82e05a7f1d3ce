// How a block of the tile kernel lies over the input, and how it folds its states.
#pragma once

#include <algorithm>

#include "plan/gpu/spans.hpp"

namespace dynreduce::gpu {

/// A cut, and the steps that its spans take. A choice's width is the slots that it was cut for.
struct Tiling {
  Tiling(const GpuRequest& request, i64 vector_elements, i64 most_slots);

  [[nodiscard]] i64 depth_with(i64 threads) const { return std::min(threads / slots, steps); }

  i64 vector;
  i64 asked_slots;
  Cut cut;
  i64 slots;
  i64 blocks;
  i64 steps = 1;
  i64 step_axes = 0;
  i64 tail_steps = 0;
  bool whole_slots;
  bool whole_sectors;
  /// Whether each step starts about where the one before it ends.
  bool steps_adjoin;
  Readings readings{};
  /// Whether every array can find its elements from their columns in the span.
  bool suits_all_arrays = true;
};

/// How a block's states are laid out in shared memory and folded.
struct Folding {
  Folding(const GpuRequest& request, const Tiling& tiling, const Choice& choice);

  /// For each output.
  i64 items;
  /// In states, from one layer to the next.
  i64 pitch;
  /// Whether the block has no tails, its outputs and their items each lie along one axis, and the
  /// outputs are stored in the order of their numbers.
  bool flat;
  i64 batch;
  i64 lanes;
  i64 shared_bytes;
};

/// From a column of the span to its offset in one array.
kernels::Walk<tuned_axes> columns_of(const GpuRequest& request, const Tiling& tiling,
                                     std::size_t array);

/// The fold of a block's own states, and that of the states which its cluster sends it.
Fold own_fold(const GpuRequest& request, const Tiling& tiling, const Folding& folding,
              const Choice& choice);
Fold inbox_fold(const GpuRequest& request, const Tiling& tiling, const Folding& folding,
                const Choice& choice, i64 inbox_offset);

/// Whether each element of a span is an output of its own, and these are stored side by side.
bool has_dense_outputs(const GpuRequest& request, const Tiling& tiling, const Choice& choice);

/// Whether threads then write their own outputs. Wider ones would be written too far apart.
bool has_aligned_outputs(const GpuRequest& request, const Tiling& tiling, const Choice& choice);

}  // namespace dynreduce::gpu

// Reduces a long run of rows to one state, with 16 neighbouring rows in the lanes of a block.
#pragma once

#include "kernel_templates/cpu/cascade.h"
#include "kernel_templates/cpu/segments/blocks.h"

namespace dynreduce::kernels::cpu {

struct RowRange {
  i64 begin;
  i64 end;
};

/// What a state knows as the position of one of a segment's rows.
DR_FUNCTION i64 position_in(RowRange segment, i64 row, bool backwards) {
  return backwards ? segment.end - 1 - row : row - segment.begin;
}

/// The most rows that are asked for at once.
inline constexpr i64 window_rows = i64{cascade_radix} * tile_steps * block_lanes;

inline constexpr i64 stretch_bytes = i64{tile_steps} * 4096;

/// Memory serves several pages at once sooner than one after the other. So with `spreads`, the
/// steps of a tile each fetch from one of 8 pages, which together are the next stretch of the run.
template <class Element>
DR_FUNCTION void fetch_run_ahead(const Element* tile, int step, bool spreads) {
  constexpr u64 block_bytes = block_lanes * sizeof(Element);
  const auto address = reinterpret_cast<u64>(tile);
  const u64 within = address % stretch_bytes;
  const u64 first = spreads ? stretch_bytes - within + within / tile_steps : stream_lookahead_bytes;
  const u64 stride = spreads ? stretch_bytes / tile_steps : block_bytes;
  platform::prefetch<block_bytes>(tile, first + step * stride);
}

/// `window_onto(row, count, readable)` gives a PerArray of pointers to so many neighbouring
/// elements, after which memory is readable up to `readable`. It gives a block of states to be
/// folded.
template <class Reducer, class WindowOnto>
DR_FUNCTION States<typename Reducer::State> reduce_run(Cascade<Reducer>& cascade, RowRange rows,
                                                       RowRange segment, bool backwards,
                                                       typename Reducer::Parameters parameters,
                                                       const WindowOnto& window_onto) {
  using Index = typename Reducer::Index;
  constexpr i64 tile_rows = i64{tile_steps} * block_lanes;
  const Index direction = backwards ? -1 : 1;
  cascade.start(block_lanes);
  const void* last_window = nullptr;
  DR_ROLLED for (i64 row = rows.begin; row < rows.end; row += window_rows) {
    const auto count = static_cast<i32>(smaller(rows.end - row, window_rows));
    const i64 tiles = (count + tile_rows - 1) / tile_rows;
    const auto from = window_onto(row, count, tiles * tile_rows);
    // Copies all lie in one place, and near the run's end a stretch would be fetched in vain.
    const auto* const window = of_array<0>(from);
    const bool spreads = row > rows.begin && window != last_window &&
                         (rows.end - row) * sizeof *window > 2 * stretch_bytes;
    last_window = window;
    const auto position = static_cast<Index>(position_in(segment, row, backwards));
    LaneWork<Index> work;
    work.step_position = block_lanes * direction;
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      work.steps[i] = (count + block_lanes - 1 - i) / block_lanes;
      work.positions[i] = position + i * direction;
    }
    DR_ROLLED for (i64 tile = 0; tile < tiles; ++tile) {
      const auto block_of = [&]<int J>(int step) DR_LAMBDA {
        const auto* const first = of_array<J>(from) + tile * tile_rows;
        fetch_run_ahead(first, step, J == 0 && spreads);
        return first + step * block_lanes;
      };
      cascade.make_room();
      add_uneven_tile<Reducer, tile_steps, false>(cascade.lowest(), 0, work, block_of, parameters);
      work.advance(tile_steps);
    }
  }
  cascade.settle();
  return cascade.lowest();
}

/// Lane i becomes the merger of block i. A few blocks take no longer than one.
template <class Reducer>
DR_FUNCTION States<typename Reducer::State> fold_blocks(States<typename Reducer::State> states,
                                                        i64 blocks) {
  DR_ROLLED for (i64 lanes = block_lanes / 2; lanes > 0; lanes /= 2)
    merge_pairs<Reducer>(states, blocks * lanes);
  return states;
}

}  // namespace dynreduce::kernels::cpu

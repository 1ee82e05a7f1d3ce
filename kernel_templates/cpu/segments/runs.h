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

/// `window_onto(row, count, readable)` gives a PerArray of pointers to so many neighbouring
/// elements, after which memory is readable up to `readable`.
template <class Reducer, class WindowOnto>
DR_FUNCTION typename Reducer::State reduce_run(Cascade<Reducer>& cascade, RowRange rows,
                                               RowRange segment, bool backwards,
                                               typename Reducer::Parameters parameters,
                                               const WindowOnto& window_onto) {
  using Index = typename Reducer::Index;
  constexpr i64 tile_rows = i64{tile_steps} * block_lanes;
  const Index direction = backwards ? -1 : 1;
  cascade.start(block_lanes);
  DR_ROLLED for (i64 row = rows.begin; row < rows.end; row += window_rows) {
    const auto count = static_cast<i32>(smaller(rows.end - row, window_rows));
    const i64 tiles = (count + tile_rows - 1) / tile_rows;
    const auto from = window_onto(row, count, tiles * tile_rows);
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
        const auto* const block = of_array<J>(from) + tile * tile_rows + step * block_lanes;
        platform::prefetch<block_lanes * sizeof *block>(block, stream_lookahead_bytes);
        return block;
      };
      cascade.make_room();
      add_uneven_tile<Reducer, tile_steps, false>(cascade.lowest(), 0, work, block_of, parameters);
      work.advance(tile_steps);
    }
  }
  cascade.settle();
  DR_ROLLED for (i64 lanes = block_lanes / 2; lanes > 0; lanes /= 2)
    merge_pairs<Reducer>(cascade.lowest(), lanes);
  return cascade.lowest().get(0);
}

}  // namespace dynreduce::kernels::cpu

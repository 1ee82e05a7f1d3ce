// The inner loop of every kernel: adds one tile to each state of some blocks.
#pragma once

#include "kernel_templates/cpu/loads.h"
#include "kernel_templates/cpu/states.h"

namespace dynreduce::kernels::cpu {

/// Where the elements of a tile are, for all blocks of a span.
template <class Reducer>
struct TileSource {
  using Index = typename Reducer::Index;

  const typename Reducer::Element* first;
  i64 step_stride;
  i64 block_stride;
  const void* end;

  Index position;
  Index step_position;
  /// What each lane adds to the position, and how far apart the blocks' entries are.
  const Index* lane_positions;
  i64 lane_positions_stride;

  DR_FUNCTION void advance(int steps) {
    first += steps * step_stride;
    position += steps * step_position;
  }
};

enum class Fill {
  /// Every lane has every step.
  whole,
  /// Each step has some first lanes.
  ragged,
  /// A block holds its lanes one after the other, each with ragged_steps steps, of which some first
  /// ones count.
  transposed,
};

/// Which elements of a block's tile are present: the first `lanes` of each step, but no more than
/// `elements` when counting through whole steps.
struct Presence {
  i64 elements;
  i64 lanes = block_lanes;

  [[nodiscard]] DR_FUNCTION i32 lanes_in(int step) const {
    return static_cast<i32>(larger<i64>(smaller<i64>(elements - step * block_lanes, lanes), 0));
  }
};

template <Fill How, class Reducer>
DR_FUNCTION void add_blocks(States<typename Reducer::State> states, TileSource<Reducer> source,
                            i64 first_block, i64 last_block, Presence presence = {}) {
  constexpr int steps = How == Fill::whole ? tile_steps : ragged_steps;
  i32 lanes[steps];
  DR_UNROLL for (int step = 0; step < steps; ++step)
    lanes[step] = presence.lanes_in(step);

  DR_ROLLED for (i64 block = first_block; block < last_block; ++block) {
    const auto* const from = source.first + block * source.block_stride;
    const auto* const positions = source.lane_positions + block * source.lane_positions_stride;
    alignas(64) typename Reducer::Value values[steps * block_lanes];
    DR_UNROLL for (int step = 0; step < steps; ++step) {
      load_block<How == Fill::ragged>(values + step * block_lanes, from + step * source.step_stride,
                                      (1U << lanes[step]) - 1, source.end);
    }
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      typename Reducer::template TileOf<steps> tile;
      DR_UNROLL for (int step = 0; step < steps; ++step) {
        tile.present[step] = How == Fill::whole || i < lanes[step];
        tile.positions[step] = positions[i] + (source.position + step * source.step_position);
        if constexpr (How == Fill::transposed) {
          const auto value = values[i * steps + step];
          tile.values[step] = tile.present[step] ? value : 0;
        } else {
          tile.values[step] = values[step * block_lanes + i];
        }
      }
      const i64 lane = block * block_lanes + i;
      states.set(lane, Reducer::add(states.get(lane), tile));
    }
  }
}

template <class Reducer>
DR_SHARED void add_whole(States<typename Reducer::State> states, const TileSource<Reducer>& source,
                         i64 blocks) {
  add_blocks<Fill::whole>(states, source, 0, blocks);
}

/// Adds the present elements of up to a whole tile, in ragged ones.
template <class Reducer>
DR_SHARED void add_ragged(States<typename Reducer::State> states, const TileSource<Reducer>& start,
                          i64 first_block, i64 last_block, Presence presence) {
  TileSource<Reducer> source = start;
  DR_ROLLED for (; presence.elements > 0; presence.elements -= ragged_steps * block_lanes) {
    add_blocks<Fill::ragged>(states, source, first_block, last_block, presence);
    source.advance(ragged_steps);
  }
}

/// Adds some steps to the first `lanes` lanes, from `first_block` on.
template <class Reducer>
DR_FUNCTION void add_lanes(States<typename Reducer::State> states,
                           const TileSource<Reducer>& source, i64 lanes, i64 steps,
                           i64 first_block = 0) {
  const i64 full = lanes / block_lanes;
  if (first_block < full) add_ragged(states, source, first_block, full, {steps * block_lanes});
  if (lanes % block_lanes != 0) {
    add_ragged(states, source, full, full + 1, {steps * block_lanes, lanes % block_lanes});
  }
}

}  // namespace dynreduce::kernels::cpu

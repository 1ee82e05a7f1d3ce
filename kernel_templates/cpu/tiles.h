// The inner loop of every kernel: adds one tile to each state of some blocks.
#pragma once

#include "kernel_templates/cpu/loads.h"
#include "kernel_templates/cpu/shortcuts.h"
#include "kernel_templates/cpu/states.h"

namespace dynreduce::kernels::cpu {

/// Where the elements of a tile are, for all blocks of a span.
template <class Reducer>
struct TileSource {
  using Index = typename Reducer::Index;

  const typename Reducer::Element* first;
  i64 step_stride;
  i64 block_stride;
  /// Nothing may be read from here on.
  const typename Reducer::Element* end;
  /// Bytes from each element to one that is worth fetching meanwhile.
  i64 lookahead;

  Index position;
  Index step_position;
  /// What each lane adds to the position, and how far apart the blocks' entries are.
  const Index* lane_positions;
  i64 lane_positions_stride;

  [[no_unique_address]] typename Reducer::Parameters parameters;

  DR_FUNCTION void advance(i64 steps) {
    first += steps * step_stride;
    position += steps * step_position;
  }
};

enum class Fill {
  /// Every lane has every step.
  whole,
  /// Each step has some first lanes.
  ragged,
  /// A block holds its lanes one after the other, each with every step.
  transposed,
  /// Likewise, but only some first steps count.
  transposed_ragged,
};

/// Which elements of a block's tile are present: the first `lanes` of each step, but no more than
/// `elements` when counting through whole steps.
struct Presence {
  i64 elements = tile_steps * block_lanes;
  i64 lanes = block_lanes;

  [[nodiscard]] DR_FUNCTION i64 lanes_in(int step) const {
    return larger<i64>(smaller(elements - step * block_lanes, lanes), 0);
  }
};

DR_FUNCTION i64 blocks_for(i64 lanes) { return (lanes + block_lanes - 1) / block_lanes; }

/// Sets one block of states, from lane `first` on, to each lane's earlier state and its tile.
template <class Reducer, class TileOf, class StateOf>
DR_FUNCTION void add_tiles(const TileOf& tile_of, const StateOf& state_of,
                           States<typename Reducer::State> states, i64 first,
                           typename Reducer::Parameters parameters) {
  using Shortcut = ShortcutOf<Reducer>;
  if constexpr (requires { Shortcut::serves(tile_of(0)); }) {
    if (serves_block<Shortcut>(tile_of)) [[likely]] {
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i) {
        states.set(first + i, Shortcut::add_tile(state_of(i), tile_of(i)));
      }
      return;
    }
  }
  DR_EACH_LANE
  for (i32 i = 0; i < block_lanes; ++i)
    states.set(first + i, Reducer::add(state_of(i), tile_of(i), parameters));
}

/// What makes States a Sink for the functions below.
template <class Reducer, class TileOf>
DR_FUNCTION void add_to_block(States<typename Reducer::State> states, i64 first,
                              const TileOf& tile_of, typename Reducer::Parameters parameters) {
  add_tiles<Reducer>(
      tile_of, [&](i32 i) DR_LAMBDA { return states.get(first + i); }, states, first, parameters);
}

template <Fill How, int Steps, class Reducer, class Sink>
DR_FUNCTION void add_blocks(const Sink sink, TileSource<Reducer> source, i64 first_block,
                            i64 last_block, Presence presence = {}) {
  i32 lanes[Steps];
  i64 offsets[Steps];
  DR_UNROLL for (int step = 0; step < Steps; ++step) {
    lanes[step] = static_cast<i32>(presence.lanes_in(step));
    offsets[step] = How != Fill::ragged || lanes[step] > 0 ? step * source.step_stride : 0;
  }

  DR_ROLLED for (i64 block = first_block; block < last_block; ++block) {
    const auto* const from = source.first + block * source.block_stride;
    const auto* const positions = source.lane_positions + block * source.lane_positions_stride;
    alignas(64) typename Reducer::Value values[Steps * block_lanes];
    DR_UNROLL for (int step = 0; step < Steps; ++step) {
      platform::prefetch<block_lanes * sizeof *from>(from + offsets[step], source.lookahead);
      load_block<How == Fill::ragged>(values + step * block_lanes, from + offsets[step],
                                      (1U << lanes[step]) - 1);
    }
    platform::forget_lanes(values);
    const auto tile_of = [&](i32 i) DR_LAMBDA {
      typename Reducer::template TileOf<Steps> tile;
      DR_UNROLL for (int step = 0; step < Steps; ++step) {
        tile.present[step] = How == Fill::whole || How == Fill::transposed || i < lanes[step];
        tile.positions[step] = positions[i] + (source.position + step * source.step_position);
        if constexpr (How == Fill::transposed || How == Fill::transposed_ragged) {
          const auto value = values[i * Steps + step];
          tile.values[step] = tile.present[step] ? value : 0;
        } else {
          tile.values[step] = values[step * block_lanes + i];
        }
      }
      return tile;
    };
    add_to_block<Reducer>(sink, block * block_lanes, tile_of, source.parameters);
  }
}

template <class Reducer>
DR_SHARED void add_whole(States<typename Reducer::State> states, const TileSource<Reducer>& source,
                         i64 blocks, i64 first_block = 0) {
  add_blocks<Fill::whole, tile_steps>(states, source, first_block, blocks);
}

/// Where loads cannot be masked, a block near the input's end is read from a copy of its present
/// elements. Returns the end of the blocks, from this one on, that `source` then serves.
template <int Steps, class Reducer>
DR_FUNCTION i64 keep_within_input(TileSource<Reducer>& source, i64 block, i64 last_block,
                                  Presence presence, typename Reducer::Element* copy) {
  const i64 steps = smaller<i64>((presence.elements + block_lanes - 1) / block_lanes, Steps);
  const i64 room = source.end - source.first - (steps - 1) * source.step_stride - block_lanes;
  if ((last_block - 1) * source.block_stride <= room) return last_block;
  if (block * source.block_stride <= room) return block + 1;
  DR_ROLLED for (int step = 0; step < steps; ++step) {
    platform::copy_bytes(copy + step * block_lanes,
                         source.first + block * source.block_stride + step * source.step_stride,
                         presence.lanes_in(step) * sizeof *copy);
  }
  source.first = copy;
  source.step_stride = block_lanes;
  source.block_stride = 0;
  return block + 1;
}

/// Adds the present elements of up to a whole tile, so many steps at a time.
template <int Steps, class Reducer, class Sink>
DR_SHARED void add_ragged(const Sink& sink, const TileSource<Reducer>& start, i64 first_block,
                          i64 last_block, Presence presence) {
  TileSource<Reducer> source = start;
  DR_ROLLED for (; presence.elements > 0; presence.elements -= Steps * block_lanes) {
    if constexpr (platform::has_masked_loads) {
      add_blocks<Fill::ragged, Steps>(sink, source, first_block, last_block, presence);
    } else {
      for (i64 block = first_block, next = 0; block < last_block; block = next) {
        typename Reducer::Element copy[Steps * block_lanes];
        TileSource<Reducer> safe = source;
        next = keep_within_input<Steps>(safe, block, last_block, presence, copy);
        add_blocks<Fill::ragged, Steps>(sink, safe, block, next, presence);
      }
    }
    source.advance(Steps);
  }
}

/// Adds some steps to the first `lanes` lanes, from `first_block` on.
template <class Reducer, class Sink>
DR_FUNCTION void add_lanes(const Sink& sink, const TileSource<Reducer>& source, i64 lanes,
                           i64 steps, i64 first_block = 0) {
  const i64 full = lanes / block_lanes;
  const i64 elements = steps * block_lanes;
  if (first_block < full) add_ragged<ragged_steps>(sink, source, first_block, full, {elements});
  if (lanes % block_lanes != 0) {
    add_ragged<ragged_steps>(sink, source, full, full + 1, {elements, lanes % block_lanes});
  }
}

}  // namespace dynreduce::kernels::cpu

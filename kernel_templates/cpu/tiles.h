// The inner loop of every kernel: adds one tile to each state of some blocks.
#pragma once

#include "kernel_templates/cpu/register_tiles.h"

namespace dynreduce::kernels::cpu {

/// What makes States a Sink for the functions below.
template <class Reducer, class TileOf>
DR_FUNCTION void add_to_block(States<typename Reducer::State> states, i64 first,
                              const TileOf& tile_of, typename Reducer::Parameters parameters) {
  add_tiles<Reducer, block_lanes>(
      tile_of, [&](i32 i) DR_LAMBDA { return states.get(first + i); }, states, first, parameters);
}

/// In a transposed tile, an array that is constant along each row has only one element for it.
template <Fill How, class Reducer, int J>
inline constexpr bool has_one_step =
    is_transposed(How) && Reducer::template reading<J> == Reading::constant;

/// Weights that are constant across the lanes have only one element for each step. They are then
/// widened to doubles and summed once, and not in every lane. Where each lane chooses what to do
/// with its weight, as with a mask or with 64-bit types, the compiler does better with a block.
template <Fill How, class Reducer, int J>
inline constexpr bool has_one_lane_of_weights =
    How == Fill::whole && Reducer::template reading<J> == Reading::constant && J > 0 &&
    J == Reducer::Settings::weights_array&& Reducer::Settings::mask_array == 0 &&
    !Reducer::omit_nan && sizeof(typename Reducer::Element) <= 4 &&
    sizeof(typename Reducer::template ElementOf<J>) <= 4;

/// A backward function only computes with its statistics and its weight, and never chooses by them.
template <Fill How, class Reducer, int J>
inline constexpr bool has_one_lane =
    has_one_lane_of_weights<How, Reducer, J> ||
    (Reducer::Settings::has_summands && !is_transposed(How) && J != Reducer::Settings::mask_array &&
     Reducer::template reading<J> == Reading::constant);

/// Loads one block of array J. A step without lanes reads an earlier one's elements instead.
template <Fill How, class Reducer, int J, int Steps, class Element>
DR_FUNCTION void load_steps(ValueOf<Element>* values, const Stream<Element>& stream, i64 block,
                            const i32 (&lanes)[Steps], const i64 (&offsets)[Steps]) {
  // With operands the Reducer itself clears absent elements, so a mask only prevents a fault.
  constexpr bool masked =
      How == Fill::partial && (Reducer::arrays == 1 || platform::has_masked_loads);
  const Element* const first = stream.first + block * stream.block_stride;
  DR_UNROLL for (int step = 0; step < (has_one_step<How, Reducer, J> ? 1 : Steps); ++step) {
    const Element* from = first + offsets[step];
    // The compiler would set up two pointers for each step of each array, which takes longer than
    // the few blocks of a partial tile do.
    if constexpr (Reducer::arrays > 1 && How == Fill::partial) from = platform::opaque(from);
    if constexpr (has_one_lane<How, Reducer, J>) {
      values[step] = widen(*from);
    } else if constexpr (!is_transposed(How) && Reducer::template reading<J> == Reading::constant) {
      fill_block(values + step * block_lanes, *from);
    } else {
      platform::prefetch<block_lanes * sizeof *from>(from, stream.lookahead);
      load_block<masked>(values + step * block_lanes, from, (1U << lanes[step]) - 1);
    }
  }
}

template <Fill How, int Steps, class Reducer, class Sink>
  requires(!goes_by_registers<How, Reducer, Sink>)
DR_FUNCTION void add_blocks(const Sink sink, TileSource<Reducer> source, i64 first_block,
                            i64 last_block, Presence presence = {}) {
  constexpr bool transposed = is_transposed(How);
  i32 lanes[Steps];
  i64 offsets[Reducer::arrays][Steps];
  DR_UNROLL for (int step = 0; step < Steps; ++step) {
    lanes[step] = static_cast<i32>(presence.lanes_in(step));
    source.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
      offsets[J][step] = How != Fill::partial || lanes[step] > 0 ? step * stream.step_stride : 0;
    });
  }

  DR_ROLLED for (i64 block = first_block; block < last_block; ++block) {
    const auto* const positions = source.lane_positions + block * source.lane_positions_stride;
    typename Room<Reducer, Steps * block_lanes>::Values values;
    source.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
      auto& own = of_array<J>(values).at;
      load_steps<How, Reducer, J>(own, stream, block, lanes, offsets[J]);
      if constexpr (!has_one_lane<How, Reducer, J>) platform::forget_lanes(own);
    });
    const auto tile_of = [&](i32 i) DR_LAMBDA {
      typename Reducer::template TileOf<Steps> tile;
      DR_UNROLL for (int step = 0; step < Steps; ++step) {
        tile.present[step] = How == Fill::whole || How == Fill::transposed || i < lanes[step];
        tile.positions[step] = positions[i] + (source.position + step * source.step_position);
        const i32 place = transposed ? i * Steps + step : step * block_lanes + i;
        if constexpr (Reducer::arrays == 1) {
          const auto value = of_array<0>(values).at[place];
          tile.values[step] = !transposed || tile.present[step] ? value : 0;
        } else {
          each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
            const i32 own_place = has_one_step<How, Reducer, J>   ? i
                                  : has_one_lane<How, Reducer, J> ? step
                                                                  : place;
            of_array<J>(tile.values[step]) = of_array<J>(values).at[own_place];
          });
        }
      }
      return tile;
    };
    add_to_block<Reducer>(sink, block * block_lanes, tile_of, source.parameters);
  }
}

template <class Reducer>
DR_SHARED void add_whole(States<typename Reducer::State> states, const TileSource<Reducer>& source,
                         i64 blocks, i64 first_block = 0, const Presence& presence = {}) {
  add_blocks<Fill::whole, tile_steps>(states, source, first_block, blocks, presence);
}

/// Whether a whole tile of so many blocks stays within every array.
template <class Reducer>
DR_FUNCTION bool has_room(TileSource<Reducer> source, i64 blocks) {
  bool room = true;
  source.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
    if (Reducer::template reading<J> == Reading::constant) return;
    room &= larger<i64>((tile_steps - 1) * stream.step_stride, 0) + blocks * block_lanes <=
            stream.end - stream.first;
  });
  return room;
}

/// Where loads cannot be masked, a block near an array's end is read from a copy of its present
/// elements. Returns the end of the blocks, from this one on, that `source` then serves.
template <int Steps, class Reducer>
DR_FUNCTION i64 keep_within_input(TileSource<Reducer>& source, i64 block, i64 last_block,
                                  Presence presence, auto& copies) {
  const i64 steps = smaller<i64>((presence.elements + block_lanes - 1) / block_lanes, Steps);
  i64 end_block = last_block;
  source.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
    if (Reducer::template reading<J> == Reading::constant) return;
    const i64 room =
        stream.end - stream.first - larger<i64>((steps - 1) * stream.step_stride, 0) - block_lanes;
    if ((last_block - 1) * stream.block_stride > room) end_block = block + 1;
    if (block * stream.block_stride <= room) return;
    auto* const copy = of_array<J>(copies).at;
    DR_ROLLED for (int step = 0; step < steps; ++step) {
      platform::copy_bytes(copy + step * block_lanes,
                           stream.first + block * stream.block_stride + step * stream.step_stride,
                           presence.lanes_in(step) * sizeof *copy);
    }
    stream = {copy, block_lanes, 0, stream.end, stream.lookahead};
    end_block = block + 1;
  });
  return end_block;
}

/// Adds the present elements of up to a whole tile, so many steps at a time.
template <int Steps, class Reducer, class Sink>
DR_SHARED void add_partial(const Sink& sink, const TileSource<Reducer>& start, i64 first_block,
                           i64 last_block, Presence presence) {
  TileSource<Reducer> source = start;
  DR_ROLLED for (; presence.elements > 0; presence.elements -= Steps * block_lanes) {
    if constexpr (platform::has_masked_loads) {
      add_blocks<Fill::partial, Steps>(sink, source, first_block, last_block, presence);
    } else {
      for (i64 block = first_block, next = 0; block < last_block; block = next) {
        typename Room<Reducer, Steps * block_lanes>::Elements copies;
        TileSource<Reducer> safe = source;
        next = keep_within_input<Steps>(safe, block, last_block, presence, copies);
        add_blocks<Fill::partial, Steps>(sink, safe, block, next, presence);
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
  if (first_block < full) add_partial<partial_steps>(sink, source, first_block, full, {elements});
  if (lanes % block_lanes != 0) {
    add_partial<partial_steps>(sink, source, full, full + 1, {elements, lanes % block_lanes});
  }
}

}  // namespace dynreduce::kernels::cpu

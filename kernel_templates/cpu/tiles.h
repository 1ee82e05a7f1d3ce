// The inner loop of every kernel: adds one tile to each state of some blocks.
#pragma once

#include "kernel_templates/cpu/loads.h"
#include "kernel_templates/cpu/shortcuts.h"
#include "kernel_templates/cpu/states.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
using GeometryOf = SpanGeometryWith<Reducer::arrays>;

/// Where one array has the elements of a tile, for all blocks of a span.
template <class Element>
struct Stream {
  const Element* first;
  i64 step_stride;
  i64 block_stride;
  /// Nothing may be read from here on.
  const Element* end;
  /// Bytes from each element to one that is worth fetching meanwhile.
  i64 lookahead;
};

template <class Reducer>
struct TileSource {
  using Index = typename Reducer::Index;
  template <int J>
  using StreamOf = Stream<typename Reducer::template ElementOf<J>>;

  PerArray<StreamOf, Reducer::arrays> streams;

  Index position;
  Index step_position;
  /// What each lane adds to the position, and how far apart the blocks' entries are.
  const Index* lane_positions;
  i64 lane_positions_stride;

  [[no_unique_address]] typename Reducer::Parameters parameters;

  /// Calls `visit.operator()<J>(stream)` for each array.
  template <class Visit>
  DR_FUNCTION void each_stream(const Visit& visit) {
    each_array<Reducer::arrays>(
        [&]<int J>() DR_LAMBDA { visit.template operator()<J>(of_array<J>(streams)); });
  }

  DR_FUNCTION void advance(i64 steps) {
    each_stream([&]<int>(auto& stream) DR_LAMBDA { stream.first += steps * stream.step_stride; });
    position += steps * step_position;
  }
};

/// Room for Count values, or elements, of each array.
template <class Reducer, int Count>
struct Room {
  template <class Item>
  struct alignas(64) Items {
    Item at[Count];
  };
  template <int J>
  using ValuesOf = Items<typename Reducer::template ValueOfArray<J>>;
  template <int J>
  using ElementsOf = Items<typename Reducer::template ElementOf<J>>;

  using Values = PerArray<ValuesOf, Reducer::arrays>;
  using Elements = PerArray<ElementsOf, Reducer::arrays>;
};

enum class Fill {
  /// Every lane has every step.
  whole,
  /// Each step has some first lanes.
  partial,
  /// A block holds its lanes one after the other, each with every step.
  transposed,
  /// Likewise, but only some first steps count.
  transposed_partial,
};

constexpr bool is_transposed(Fill how) {
  return how == Fill::transposed || how == Fill::transposed_partial;
}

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
  if constexpr (requires { Shortcut::serves(state_of(0), tile_of(0)); }) {
    if (serves_block<Shortcut>(state_of, tile_of)) [[likely]] {
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i) {
        states.set(first + i, Shortcut::add_tile(state_of(i), tile_of(i)));
      }
    } else {
      add_by_both_ways<Reducer>(states, first, state_of, tile_of);
    }
  } else {
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i)
      states.set(first + i, Reducer::add(state_of(i), tile_of(i), parameters));
  }
}

/// What makes States a Sink for the functions below.
template <class Reducer, class TileOf>
DR_FUNCTION void add_to_block(States<typename Reducer::State> states, i64 first,
                              const TileOf& tile_of, typename Reducer::Parameters parameters) {
  add_tiles<Reducer>(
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
  const Element* first = stream.first + block * stream.block_stride;
  // Where a cache line holds several blocks of a step, they take turns to fetch for all steps.
  constexpr int sharing = sizeof(Element) < 4 ? 4 / sizeof(Element) : 1;
  const Element* ahead =
      reinterpret_cast<const Element*>(reinterpret_cast<u64>(first) + stream.lookahead) +
      (block & (sharing - 1)) * stream.step_stride;
  // Otherwise each step gets a pointer of its own, and each pointer an addition for each block.
  if constexpr (Reducer::arrays == 1) {
    first = platform::opaque(first);
    ahead = platform::opaque(ahead);
  }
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
      if constexpr (Reducer::arrays > 1) {
        platform::prefetch<block_lanes * sizeof *from>(from, stream.lookahead);
      } else if (step % sharing == 0) {
        platform::prefetch<block_lanes * sizeof *from>(ahead + offsets[step], 0);
      }
      load_block<masked>(values + step * block_lanes, from, (1U << lanes[step]) - 1);
    }
  }
}

template <Fill How, int Steps, class Reducer, class Sink>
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
                         i64 blocks, i64 first_block = 0) {
  add_blocks<Fill::whole, tile_steps>(states, source, first_block, blocks);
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

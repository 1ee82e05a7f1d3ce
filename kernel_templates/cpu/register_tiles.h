// The inner loop for one array whose steps are contiguous. It takes a block a register at a time,
// so that a tile's elements never pass through the stack. tiles.h has the loop for everything else.
#pragma once

#include "kernel_templates/cpu/loads.h"
#include "kernel_templates/cpu/shortcuts.h"
#include "kernel_templates/cpu/tile_source.h"

namespace dynreduce::kernels::cpu {

/// The compiler fills a register with a loop's narrowest type. Beside values of 64 bits, only sums,
/// products and extremes have none of 32.
template <Fill How, class Reducer, class Sink>
inline constexpr bool goes_by_registers =
    Reducer::arrays == 1 && !is_transposed(How) && is_same<Sink, States<typename Reducer::State>> &&
    (sizeof(typename Reducer::Value) == 4 ||
     (alignof(typename Reducer::State) == 8 &&
      (Reducer::padding == Padding::zero || Reducer::padding == Padding::one ||
       (sizeof(typename Reducer::State) == 8 && Reducer::padding != Padding::none))));

template <class Reducer>
inline constexpr int lanes_in_register = platform::register_bytes / sizeof(typename Reducer::Value);

/// For so many lanes of a block, from `part` on. Where a cache line holds several blocks of a step,
/// they take turns to fetch for all steps.
template <int Lanes, int Steps, class Element>
DR_FUNCTION void fetch_ahead(const Stream<Element>& stream, i64 block, i32 part,
                             const i64 (&offsets)[Steps]) {
  if (Lanes * sizeof(Element) < 64 && part * sizeof(Element) % 64 != 0) return;
  constexpr int sharing = sizeof(Element) < 4 ? 4 / sizeof(Element) : 1;
  const i64 start =
      block * stream.block_stride + part + (block & (sharing - 1)) * stream.step_stride;
  const auto* const ahead = reinterpret_cast<const Element*>(platform::opaque(
      reinterpret_cast<u64>(stream.first) + start * sizeof(Element) + stream.lookahead));
  DR_UNROLL for (int step = 0; step < Steps; step += sharing)
    platform::prefetch<Lanes * sizeof(Element)>(ahead + offsets[step], 0);
}

/// Adds the register of a block that starts at its lane `part`.
template <Fill How, int Steps, class Reducer>
DR_FUNCTION void add_register(States<typename Reducer::State> states,
                              const TileSource<Reducer>& source, i64 block, i32 part,
                              const i32 (&lanes)[Steps], const i64 (&offsets)[Steps]) {
  constexpr int width = lanes_in_register<Reducer>;
  const auto& stream = of_array<0>(source.streams);
  // Otherwise each step gets a pointer of its own, and each pointer an addition for each block.
  const auto* const first = platform::opaque(stream.first + block * stream.block_stride + part);
  alignas(64) typename Reducer::Value values[Steps * width];
  DR_UNROLL for (int step = 0; step < Steps; ++step) {
    load_register<How == Fill::partial>(values + step * width, first + offsets[step],
                                        ((1U << lanes[step]) - 1) >> part);
  }
  platform::forget_lanes(values);
  const auto* const positions = source.lane_positions + block * source.lane_positions_stride + part;
  const auto tile_of = [&](i32 i) DR_LAMBDA {
    typename Reducer::template TileOf<Steps> tile;
    DR_UNROLL for (int step = 0; step < Steps; ++step) {
      tile.present[step] =
          How == Fill::whole || is_among_first<typename Reducer::Value>(i, lanes[step] - part);
      tile.positions[step] = positions[i] + (source.position + step * source.step_position);
      tile.values[step] = values[step * width + i];
    }
    return tile;
  };
  const i64 lane = block * block_lanes + part;
  add_tiles<Reducer, width>(
      tile_of, [&](i32 i) DR_LAMBDA { return states.get(lane + i); }, states, lane,
      source.parameters);
}

template <Fill How, int Steps, class Reducer, class Sink>
  requires(goes_by_registers<How, Reducer, Sink>)
DR_FUNCTION void add_blocks(const Sink states, TileSource<Reducer> source, i64 first_block,
                            i64 last_block, Presence presence = {}) {
  constexpr int width = lanes_in_register<Reducer>;
  const auto& stream = of_array<0>(source.streams);
  i32 lanes[Steps];
  i64 offsets[Steps];
  DR_UNROLL for (int step = 0; step < Steps; ++step) {
    // A step without lanes reads the first one's elements instead.
    lanes[step] = static_cast<i32>(presence.lanes_in(step));
    offsets[step] = How == Fill::whole || lanes[step] > 0 ? step * stream.step_stride : 0;
  }
  if constexpr (How == Fill::whole) {
    if (presence.padding != nullptr) [[unlikely]] {
      const i64 bytes =
          reinterpret_cast<i64>(presence.padding) - reinterpret_cast<i64>(stream.first);
      DR_UNROLL for (int step = partial_steps; step < Steps; ++step)
        offsets[step] = lanes[step] > 0 ? offsets[step] : bytes / i64{sizeof *stream.first};
    }
    DR_ROLLED for (i64 block = first_block; block < last_block; ++block) {
      fetch_ahead<block_lanes>(stream, block, 0, offsets);
      DR_ROLLED for (i32 part = 0; part < block_lanes; part += width)
        add_register<How>(states, source, block, part, lanes, offsets);
    }
  } else {
    // In this order, the masks stay the same from one block to the next. A cheap operation takes
    // two registers in a pass, or its later passes would leave the memory idle.
    constexpr bool cheap = sizeof(typename Reducer::State) <= 2 * sizeof(typename Reducer::Value);
    constexpr int pass_lanes = cheap && width < block_lanes ? 2 * width : width;
    DR_ROLLED for (i32 start = 0; start < block_lanes; start += pass_lanes) {
      DR_ROLLED for (i64 block = first_block; block < last_block; ++block) {
        fetch_ahead<pass_lanes>(stream, block, start, offsets);
        DR_UNROLL for (i32 part = 0; part < pass_lanes; part += width)
          add_register<How>(states, source, block, start + part, lanes, offsets);
      }
    }
  }
}

}  // namespace dynreduce::kernels::cpu

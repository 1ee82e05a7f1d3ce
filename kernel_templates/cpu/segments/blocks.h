// The inner loop of the kernels for segments. Unlike in tiles.h, each lane has its own number of
// steps, and the steps need not be evenly spaced in memory.
#pragma once

#include "kernel_templates/cpu/tiles.h"

namespace dynreduce::kernels::cpu {

inline constexpr i64 stream_lookahead_bytes = 4096;

/// What each lane of a block still has to add.
template <class Index>
struct LaneWork {
  alignas(64) i32 steps[block_lanes];
  /// Of its next element.
  alignas(64) Index positions[block_lanes];
  Index step_position;

  DR_FUNCTION void advance(i32 done) {
    const Index further = done * step_position;
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      steps[i] -= done;
      positions[i] += further;
    }
  }
};

/// A list's tensor may have narrower floats than the values that the operations see.
template <class Value, class Element>
DR_FUNCTION void load_widened(Value* values, const Element* from) {
  if constexpr (is_same<Value, ValueOf<Element>>) {
    load_block<false>(values, from, 0);
  } else {
    alignas(64) ValueOf<Element> narrow[block_lanes];
    load_block<false>(narrow, from, 0);
    platform::forget_lanes(narrow);
    DR_EACH_LANE
    for (int i = 0; i < block_lanes; ++i) values[i] = narrow[i];
  }
}

/// Adds one tile to the block of states at lane `first`. `block_of.operator()<J>(n)` points to the
/// n-th 16 elements of array J, which must all be readable. They are step n of every lane, or if
/// Transposed, all steps of a few lanes. With Cleared, absent elements are zeros already.
template <class Reducer, int Steps, bool Transposed, bool Cleared = false, class BlockOf>
DR_FUNCTION void add_uneven_tile(States<typename Reducer::State> states, i64 first,
                                 const LaneWork<typename Reducer::Index>& work,
                                 const BlockOf& block_of, typename Reducer::Parameters parameters) {
  typename Room<Reducer, Steps * block_lanes>::Values values;
  each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
    auto& own = of_array<J>(values).at;
    DR_UNROLL for (int n = 0; n < Steps; ++n)
      load_widened(own + n * block_lanes, block_of.template operator()<J>(n));
    platform::forget_lanes(own);
  });
  const auto step_position = work.step_position;
  const auto tile_of = [&](i32 i) DR_LAMBDA {
    typename Reducer::template TileOf<Steps> tile;
    DR_UNROLL for (int step = 0; step < Steps; ++step) {
      tile.present[step] = step < work.steps[i];
      tile.positions[step] = work.positions[i] + step * step_position;
      const i32 place = Transposed ? i * Steps + step : step * block_lanes + i;
      if constexpr (Reducer::arrays == 1) {
        const auto value = of_array<0>(values).at[place];
        tile.values[step] = Cleared || tile.present[step] ? value : 0;
      } else {
        each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
          of_array<J>(tile.values[step]) = of_array<J>(values).at[place];
        });
      }
    }
    return tile;
  };
  add_to_block<Reducer>(states, first, tile_of, parameters);
}

/// Copies whole blocks of one of a few interleaved columns, and returns how many elements that was.
/// Compilers only vectorise a loop that takes all of the columns apart.
template <int Stride, class Element>
DR_FUNCTION i64 copy_column(Element* to, const Element* from, i64 count) {
  using Raw = RawOf<Element>;
  i64 done = 0;
  // The other columns of the last row may lie beyond the array.
  DR_ROLLED for (; done + block_lanes < count; done += block_lanes) {
    const Element* const rows = from + done * Stride;
    platform::prefetch<Stride * block_lanes * sizeof(Raw)>(rows, stream_lookahead_bytes);
    alignas(64) Raw columns[Stride][block_lanes];
    DR_EACH_LANE
    for (i64 i = 0; i < block_lanes; ++i) {
      DR_UNROLL for (int column = 0; column < Stride; ++column)
        columns[column][i] = platform::load_vector<Raw>(rows + i * Stride + column);
    }
    platform::keep_in_memory(columns);
    platform::copy_registers<sizeof columns[0]>(to + done, columns[0]);
  }
  return done;
}

/// Copies elements that lie `stride` apart.
template <class Element>
DR_SHARED void copy_strided(Element* to, const Element* from, i64 stride, i64 count) {
  i64 i = stride == 2   ? copy_column<2>(to, from, count)
          : stride == 3 ? copy_column<3>(to, from, count)
          : stride == 4 ? copy_column<4>(to, from, count)
                        : 0;
  DR_ROLLED for (; i + 4 <= count; i += 4) {
    DR_UNROLL for (int j = 0; j < 4; ++j)
      to[i + j] = from[(i + j) * stride];
  }
  DR_ROLLED for (; i < count; ++i)
    to[i] = from[i * stride];
}

}  // namespace dynreduce::kernels::cpu

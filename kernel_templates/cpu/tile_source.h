// Where a tile's elements lie, and which of them are present.
#pragma once

#include "kernel_templates/cpu/states.h"
#include "kernel_templates/ops/reducer.h"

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
  /// For a whole tile that lacks some steps: a row of elements that change no result.
  const void* padding = nullptr;

  [[nodiscard]] DR_FUNCTION i64 lanes_in(int step) const {
    return larger<i64>(smaller(elements - step * block_lanes, lanes), 0);
  }
};

DR_FUNCTION i64 blocks_for(i64 lanes) { return (lanes + block_lanes - 1) / block_lanes; }

}  // namespace dynreduce::kernels::cpu

// Copies a tile's elements of the arrays that a kernel cannot load where they lie. A table says
// where each lane's element is, and one table serves all spans.
//
// A weight for each row of 3, where rows are joined as ways:
//
//   lane    0 1 2   3 4 5   6 7 8
//   table   0 0 0   1 1 1   2 2 2
#pragma once

#include "kernel_templates/cpu/spans.h"
#include "kernel_templates/cpu/ways.h"

namespace dynreduce::kernels::cpu {

template <class Element>
DR_SHARED void gather(Element* to, const Element* from, const u64* offsets, i64 count) {
  i64 i = 0;
  DR_ROLLED for (; i + 4 <= count; i += 4) {
    DR_UNROLL for (int j = 0; j < 4; ++j)
      to[i + j] = from[static_cast<i64>(offsets[i + j])];
  }
  DR_ROLLED for (; i < count; ++i)
    to[i] = from[static_cast<i64>(offsets[i])];
}

/// All steps of a tile, with one look into the table for each lane.
template <class Element>
DR_SHARED void gather_tile(Element* to, const Element* from, i64 step_stride, const u64* offsets,
                           i64 count) {
  const Element* firsts[tile_steps];
  DR_UNROLL for (int step = 0; step < tile_steps; ++step)
    firsts[step] = platform::opaque(from + step * step_stride);
  DR_ROLLED for (i64 i = 0; i < count; ++i) {
    const auto offset = static_cast<i64>(offsets[i]);
    DR_UNROLL for (int step = 0; step < tile_steps; ++step)
      to[step * max_copied_lanes + i] = firsts[step][offset];
  }
}

/// From the element of a span's first lane to that of each lane.
DR_SHARED inline void fill_lane_offsets(u64* offsets, const SpanGeometry& geometry,
                                        const ArrayGeometry& array) {
  i64 lanes = 0;
  DR_ROLLED for (i64 output = 0; output < geometry.span_outputs; ++output) {
    const u64 first = place_of(array.kept, output).offset;
    // A lane in the leading array's gap has no element of its own.
    DR_ROLLED for (i64 inner = 0; inner < geometry.inner_pitch; ++inner)
      offsets[lanes++] = first + (inner < geometry.inner_length ? inner * array.inner_stride : 0);
  }
  repeat_for_ways(offsets, lanes, geometry.ways, array.run_stride);
}

/// It takes the arrays whose reading is `gathered`, or with Every all of them.
template <class Reducer, bool Every = false>
class Gatherer {
 public:
  DR_FUNCTION explicit Gatherer(const GeometryOf<Reducer>& geometry) {
    each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
      if constexpr (takes<J>)
        fill_lane_offsets(of_array<J>(copies_).offsets, geometry, geometry.arrays[J]);
    });
  }

  /// The same source, reading the copies. It serves until the next call.
  DR_FUNCTION TileSource<Reducer> gathered(TileSource<Reducer> source, i64 steps, i64 lanes) {
    source.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
      if constexpr (takes<J>) stream = of_array<J>(copies_).filled_from(stream, steps, lanes);
    });
    return source;
  }

  // Clang 15 checks access to these from where PerArray uses them, so they cannot be private.
  template <class Element>
  struct Copy {
    alignas(64) Element elements[tile_steps * max_copied_lanes];
    u64 offsets[max_copied_lanes];
    const Element* held_first = nullptr;
    i64 held_lanes = 0;

    DR_FUNCTION Stream<Element> filled_from(const Stream<Element>& stream, i64 steps, i64 lanes) {
      // Along a broadcast axis one step serves for all, and often for the next tile too.
      const bool repeats = stream.step_stride == 0;
      const Element* const from = stream.first;
      if (repeats) {
        if (from != held_first || lanes > held_lanes) gather(elements, from, offsets, lanes);
        held_first = from;
        held_lanes = lanes;
      } else if (steps == tile_steps) {
        gather_tile(elements, from, stream.step_stride, offsets, lanes);
      } else {
        DR_ROLLED for (i64 step = 0; step < steps; ++step)
          gather(elements + step * max_copied_lanes, from + step * stream.step_stride, offsets,
                 lanes);
      }
      return {elements, repeats ? 0 : max_copied_lanes, block_lanes,
              elements + tile_steps * max_copied_lanes, 0};
    }
  };
  struct NoCopy {};

  template <int J>
  static constexpr bool takes = Every || Reducer::template reading<J> == Reading::gathered;
  template <int J>
  using CopyOf = If<takes<J>, Copy<typename Reducer::template ElementOf<J>>, NoCopy>;

 private:
  PerArray<CopyOf, Reducer::arrays> copies_;
};

}  // namespace dynreduce::kernels::cpu

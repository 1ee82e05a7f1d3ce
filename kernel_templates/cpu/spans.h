// The frame of the kernels that read the input. They differ only in their Access, which knows how a
// span's lanes lie in memory:
//
//   Access(geometry)                     prepares what holds for all spans
//   lanes(outputs)                       how many a span with so many outputs has
//   add(states, source, outputs, along)  adds a tile, which has `along` elements of the run
//   fold(states, outputs)                merges each output's ways into the lane with its number
#pragma once

#include "kernel_templates/cpu/cascade.h"
#include "kernel_templates/cpu/outputs.h"
#include "kernel_templates/cpu/tiles.h"

namespace dynreduce::kernels::cpu {

/// A walk is needed seldom, so its code is shared.
DR_SHARED inline Place<u64> place_of(const Walk<max_axes>& walk, i64 counter) {
  return locate(walk, static_cast<u64>(counter));
}

/// Calls `visit` with the first output and the number of outputs of each span in a group.
template <class Visit>
DR_FUNCTION void each_span(const SpanGeometry& geometry, i64 group, const Visit& visit) {
  const i64 first_span = group * geometry.task_spans;
  const i64 last_span = smaller(first_span + geometry.task_spans, geometry.spans);
  i64 line = first_span / geometry.line_pieces;
  i64 start = first_span % geometry.line_pieces * geometry.span_outputs;
  DR_ROLLED for (i64 span = first_span; span < last_span; ++span) {
    const i64 outputs = smaller(geometry.span_outputs, geometry.line_outputs - start);
    visit(line * geometry.line_outputs + start, outputs);
    start += outputs;
    if (start == geometry.line_outputs) {
      start = 0;
      ++line;
    }
  }
}

template <class Index>
inline constexpr Index no_positions[block_lanes] = {};

/// Where a run starts in each array, and the position of its first element.
template <int Arrays>
struct RunStart {
  u64 offsets[Arrays];
  u64 position;
};

/// That of an output's first run.
template <int Arrays>
DR_FUNCTION RunStart<Arrays> start_of(const SpanGeometryWith<Arrays>& geometry, i64 output) {
  RunStart<Arrays> start{};
  DR_UNROLL for (int j = 0; j < Arrays; ++j)
    start.offsets[j] = geometry.arrays[j].start + place_of(geometry.arrays[j].kept, output).offset;
  return start;
}

/// The tile that begins `start` elements along a run, with steps of `step` elements.
template <class Reducer>
DR_FUNCTION TileSource<Reducer> tile_source(const typename Reducer::Bound& bound,
                                            const GeometryOf<Reducer>& geometry,
                                            const RunStart<Reducer::arrays>& run, i64 start,
                                            i64 step) {
  using Index = typename Reducer::Index;
  decltype(TileSource<Reducer>::streams) streams;
  each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
    const ArrayGeometry& array = geometry.arrays[J];
    const auto* const data = static_cast<const typename Reducer::template ElementOf<J>*>(
        Reducer::template pointer_to<J>(bound));
    of_array<J>(streams) = {
        .first = data + static_cast<i64>(run.offsets[J]) + start * array.run_stride,
        .step_stride = step * array.run_stride,
        .block_stride = Reducer::template reading<J> == Reading::constant ? 0 : block_lanes,
        .end = data + array.end,
        .lookahead = array.lookahead_bytes};
  });
  return {.streams = streams,
          .position = static_cast<Index>(geometry.first_position + run.position +
                                         start * geometry.run_position_stride),
          .step_position = static_cast<Index>(step * geometry.run_position_stride),
          .lane_positions = no_positions<Index>,
          .lane_positions_stride = 0,
          .parameters = Reducer::parameters_of(bound)};
}

template <class Reducer, class Access>
class SpanKernel {
 public:
  using Geometry = GeometryOf<Reducer>;
  using Bound = typename Reducer::Bound;
  using OwnAccess = Access;

  DR_FUNCTION static void run(const Bound& bound, const Geometry& geometry, u32 task) {
    TaskPart own{.part = 0, .parts = 1};
    if (geometry.most_parts > 1) {
      own = platform::bit_cast<TaskPart>(task);
      task = own.task;
    }
    const auto splits = static_cast<u32>(geometry.partials.splits);
    const i64 split = task % splits;
    Access access(geometry);
    Cascade<Reducer> cascade;
    each_span(geometry, task / splits, [&](i64 first, i64 outputs) DR_LAMBDA {
      if (own.parts > 1) narrow_to(own, first, outputs);
      if (outputs <= 0) return;
      const auto states = reduce_span(cascade, access, bound, geometry, first, outputs, split);
      if (splits == 1) {
        write_outputs<Reducer>(states, bound, geometry.map, first, outputs);
      } else {
        states.copy_to(
            partial_states<typename Reducer::State>(bound.buffers, geometry.partials, split), first,
            outputs);
      }
    });
  }

  /// Returns a state for each output. They lie in the cascade.
  DR_FUNCTION static auto reduce_span(Cascade<Reducer>& cascade, Access& access, const Bound& bound,
                                      const Geometry& geometry, i64 first, i64 outputs, i64 split) {
    cascade.start(access.lanes(outputs));
    add_share(cascade, access, bound, geometry, first, outputs, split * geometry.split_tiles);
    cascade.settle();
    access.fold(cascade.lowest(), outputs);
    return cascade.lowest();
  }

 private:
  /// Parts have whole blocks, so the same outputs are in a partial one as in the whole span.
  DR_FUNCTION static void narrow_to(TaskPart own, i64& first, i64& outputs) {
    const i64 start = blocks_for(outputs) * own.part / own.parts * block_lanes;
    const i64 end = blocks_for(outputs) * (own.part + 1) / own.parts * block_lanes;
    first += start;
    outputs = smaller(end, outputs) - start;
  }

  DR_FUNCTION static void add_share(Cascade<Reducer>& cascade, Access& access, const Bound& bound,
                                    const Geometry& geometry, i64 first_output, i64 outputs,
                                    i64 first_tile) {
    const auto span_start = start_of(geometry, first_output);
    const i64 tile_length = tile_steps * geometry.ways;
    i64 run = first_tile == 0 ? 0 : first_tile / geometry.run_tiles;
    i64 done = (first_tile - run * geometry.run_tiles) * tile_length;
    i64 left = smaller(geometry.split_tiles, geometry.tiles - first_tile);
    DR_ROLLED while (left > 0) {
      auto run_start = span_start;
      DR_UNROLL for (int j = 0; j < Reducer::arrays; ++j) {
        const Place<u64> place = place_of(geometry.arrays[j].runs, run);
        run_start.offsets[j] += place.offset;
        run_start.position = place.tag;
      }
      // Either all the whole tiles that remain of this run, or its last few elements.
      const i64 along = smaller(tile_length, geometry.run_length - done);
      const i64 whole_tiles = (geometry.run_length - done) >> __builtin_ctzll(tile_length);
      const i64 tiles = larger<i64>(smaller(whole_tiles, left), 1);
      const i64 step = geometry.ways * (geometry.spread != 0 ? tiles : 1);
      const i64 tile_gap = geometry.spread != 0 ? geometry.ways : tile_length;
      DR_ROLLED for (i64 tile = 0; tile < tiles; ++tile) {
        cascade.make_room();
        access.add(cascade.lowest(),
                   tile_source<Reducer>(bound, geometry, run_start, done + tile * tile_gap, step),
                   outputs, along);
      }
      left -= tiles;
      done += tiles * tile_length;
      if (done >= geometry.run_length) {
        done = 0;
        ++run;
      }
    }
  }
};

}  // namespace dynreduce::kernels::cpu

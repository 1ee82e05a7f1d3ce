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

DR_FUNCTION i64 blocks_for(i64 lanes) { return (lanes + block_lanes - 1) / block_lanes; }

/// A walk is needed seldom, so its code is shared.
DR_SHARED inline Place<u64> place_of(const Walk<max_axes>& walk, i64 counter) {
  return locate(walk, static_cast<u64>(counter));
}

template <class Reducer, class Access>
class SpanKernel {
 public:
  using Geometry = SpanGeometry;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry,
                              u32 task) {
    const i64 split = task % static_cast<u32>(geometry.partials.splits);
    const i64 first_span = task / static_cast<u32>(geometry.partials.splits) * geometry.task_spans;
    const i64 last_span = smaller(first_span + geometry.task_spans, geometry.spans);
    const auto* const input = static_cast<const Element*>(bound.buffers.input) + geometry.origin;
    Access access(geometry);
    Cascade<Reducer> cascade;

    i64 line = first_span / geometry.line_pieces;
    i64 start = first_span % geometry.line_pieces * geometry.span_outputs;
    DR_ROLLED for (i64 span = first_span; span < last_span; ++span) {
      const i64 first = line * geometry.line_outputs + start;
      const i64 outputs = smaller(geometry.span_outputs, geometry.line_outputs - start);
      cascade.start(access.lanes(outputs));
      add_share(cascade, access, geometry, input, first, outputs, split * geometry.split_tiles);
      cascade.settle();
      access.fold(cascade.lowest(), outputs);
      if (geometry.partials.splits == 1) {
        write_outputs<Reducer>(cascade.lowest(), bound, geometry.map, first, outputs);
      } else {
        cascade.lowest().copy_to(partial_states<State>(bound.buffers, geometry.partials, split),
                                 first, outputs);
      }
      start += outputs;
      if (start == geometry.line_outputs) {
        start = 0;
        ++line;
      }
    }
  }

 private:
  using Element = typename Reducer::Element;
  using Index = typename Reducer::Index;
  using State = typename Reducer::State;

  DR_FUNCTION static void add_share(Cascade<Reducer>& cascade, Access& access,
                                    const Geometry& geometry, const Element* input,
                                    i64 first_output, i64 outputs, i64 first_tile) {
    const Element* const span_start = input + place_of(geometry.kept, first_output).offset;
    const i64 tile_length = tile_steps * geometry.ways;
    i64 run = first_tile == 0 ? 0 : first_tile / geometry.run_tiles;
    i64 done = (first_tile - run * geometry.run_tiles) * tile_length;
    Place<u64> run_start = run == 0 ? Place<u64>{} : place_of(geometry.runs, run);
    i64 left = smaller(geometry.split_tiles, geometry.tiles - first_tile);
    DR_ROLLED while (left > 0) {
      if (done >= geometry.run_length) {
        done = 0;
        run_start = place_of(geometry.runs, ++run);
      }
      // Either all the whole tiles that remain of this run, or its last few elements.
      const i64 along = smaller(tile_length, geometry.run_length - done);
      const i64 whole_tiles = (geometry.run_length - done) >> __builtin_ctzll(tile_length);
      const i64 tiles = larger<i64>(smaller(whole_tiles, left), 1);
      const i64 step = geometry.ways * (geometry.spread != 0 ? tiles : 1);
      const i64 tile_gap = geometry.spread != 0 ? geometry.ways : tile_length;
      DR_ROLLED for (i64 tile = 0; tile < tiles; ++tile) {
        const i64 start = done + tile * tile_gap;
        const TileSource<Reducer> source{
            .first = span_start + static_cast<i64>(run_start.offset) + start * geometry.run_stride,
            .step_stride = step * geometry.run_stride,
            .block_stride = block_lanes,
            .end = input + geometry.extent,
            .lookahead = geometry.lookahead_bytes,
            .position = static_cast<Index>(geometry.first_position + run_start.tag +
                                           start * geometry.run_position_stride),
            .step_position = static_cast<Index>(step * geometry.run_position_stride),
            .lane_positions = no_positions,
            .lane_positions_stride = 0};
        cascade.make_room();
        access.add(cascade.lowest(), source, outputs, along);
      }
      done += tiles * tile_length;
      left -= tiles;
    }
  }

  static constexpr Index no_positions[block_lanes] = {};
};

}  // namespace dynreduce::kernels::cpu

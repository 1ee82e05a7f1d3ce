// For reductions of so few elements that one tile holds them all. A block is loaded, finished and
// stored in one go, so that roots and divisions overlap with the loads of the next.
//
// 16 points (a to p) of 3 coordinates, which lie in 3 planes or point by point:
//
//   step 0   ax bx .. px
//   step 1   ay by .. py
//   step 2   az bz .. pz      -> outputs a to p, with no state kept in memory
#pragma once

#include "kernel_templates/cpu/row_copies.h"
#include "kernel_templates/cpu/spans.h"

namespace dynreduce::kernels::cpu {

/// Takes the place of a span's states.
template <class Reducer>
struct SpanOutputs {
  OutputWriter<Reducer> writer;
  i64 first;
  i64 count;
};

template <class Reducer, class TileOf>
DR_FUNCTION void add_to_block(const SpanOutputs<Reducer>& outputs, i64 first, const TileOf& tile_of,
                              typename Reducer::Parameters parameters) {
  using State = typename Reducer::State;
  alignas(64) u8 bytes[block_lanes * sizeof(State)];
  const States<State> states{bytes, block_lanes};
  add_tiles<Reducer, block_lanes>(
      tile_of, [](i32) DR_LAMBDA { return Reducer::identity(); }, states, 0, parameters);
  outputs.writer.write_block(states, 0, outputs.first + first, outputs.count - first);
}

/// Either the outputs' elements are contiguous, or the outputs themselves are.
template <class Reducer, bool ContiguousRun>
struct SingleTile {
  using Geometry = GeometryOf<Reducer>;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry,
                              u32 task) {
    const OutputWriter<Reducer> writer(bound, geometry.map);
    Checkpoints checkpoints;
    [[maybe_unused]] RowCopies<Reducer, false> copies(geometry);
    each_span(geometry, task, [&](i64 first, i64 count) DR_LAMBDA {
      checkpoints.before(count * geometry.run_length);
      const SpanOutputs<Reducer> outputs{writer, first, count};
      const auto source = tile_source<Reducer>(bound, geometry, start_of(geometry, first), 0, 1);
      if constexpr (ContiguousRun) {
        copies.add(outputs, source, count, smaller<i64>(geometry.run_length, partial_steps));
      } else {
        add_lanes(outputs, source, count, geometry.run_length);
      }
    });
  }
};

template <class Config>
using ShallowColumns = SingleTile<typename Config::Reducer, false>;
template <class Config>
using TinyRows = SingleTile<typename Config::Reducer, true>;

}  // namespace dynreduce::kernels::cpu

// Segments of wide rows, such as features. Lanes lie along the kept axes, with a slot of columns
// each. A thread steps through its chunk's rows, a few of one segment at a time.
//
// A chunk of rows 0 to 13, in which segments end at 6 and at 7, and 4 loads:
//
//   step    1       2      3     4        5
//   rows    0-3     4-5    6     7-10     11-13
//   then            store  store          leave a carry
#pragma once

#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

template <class Config>
struct ColumnsKernel {
  using Reducer = typename Config::Reducer;
  using Index = typename Reducer::Index;
  using Geometry = WithArrays<ColumnsGeometry, Reducer::arrays>;
  static constexpr u32 loads = Config::loads;
  static constexpr int vector = Config::vector;
  using Results = Outlet<Config, vector>;
  using States = typename Results::States;

  DR_FUNCTION static void run(const auto& bound, const Geometry& geometry) {
    const ColumnsGeometry& head = geometry.head;
    const u64 thread = block_number() * platform::block_threads() + platform::thread_index();
    const u64 number = divide(thread, head.by_lanes);
    if (number >= head.chunks.count) return;
    const u64 lane = thread - number * head.lanes;
    const LaneColumns columns = columns_of<vector>(head.places, lane);
    Sources sources;
    each_array<Reducer::arrays>([&]<int J>() {
      of_array<J>(sources) = {Reducer::template pointer_to<J>(bound), geometry.arrays[J],
                              columns.first};
    });
    const Results results(bound, head.places, columns);
    const auto parameters = Reducer::parameters_of(bound);
    const auto leave = [&](const States& states, u64 at, u64 chunk) {
      in_workspace<States>(bound.buffers, at)[lane * head.chunks.count + chunk] = states;
    };
    prefetch_input(bound.buffers, head.prefetch);
    platform::await_earlier_work();

    const Chunk chunk(bound.buffers, head.chunks, number);
    const auto end_of = [&](u32 piece) {
      return PendingEntry(piece < chunk.ends, bound.segments.offsets, head.axis.offsets,
                          chunk.segment + 1 + piece, head.axis.length);
    };
    const auto border = [&](PendingEntry entry, u32 piece, u32 least) {
      return piece < chunk.ends ? chunk.border_at(entry.value(head.axis.offsets), least)
                                : chunk.rows;
    };
    const PendingEntry first_end = end_of(0);
    PendingEntry next_end = end_of(1);
    States states = Results::identities();
    u32 piece = 0;
    u32 start = 0;
    u32 end = border(first_end, 0, 0);
    // One loop for rows and ends keeps the lanes of different chunks in a wave together.
    DR_ROLLED for (u32 row = 0;;) {
      const u32 count = smaller(end - row, loads);
      if (count > 0) add(states, sources, bound, geometry, chunk.first + row, count, parameters);
      row += count;
      if (row < end) continue;
      if (piece == chunk.ends) break;
      if ((piece == 0) & chunk.has_head) {
        leave(states, head.chunks.heads_at, number);
      } else {
        results.store(states, chunk.segment + piece, {chunk.first + start, end - start});
      }
      states = Results::identities();
      start = end;
      end = border(next_end, ++piece, start);
      next_end = end_of(piece + 1);
    }
    if (chunk.leaves_carry) leave(states, head.chunks.carries_at, number + 1);
  }

 private:
  /// One array, as one lane sees it.
  template <int J>
  struct Source {
    static constexpr int elements = Reducer::template reading<J> == Reading::constant ? 1 : vector;
    using Loader = Input<typename Reducer::template ElementOf<J>, Index, elements, Reducer::filler>;

    Source() = default;
    DR_FUNCTION Source(const void* data, const ArrayGeometry& array, u64 column)
        : loader(data, {array.origin, array.extent, 0, 0, array.by_slots}),
          first(static_cast<Index>(place_of_column(array.columns, column).offset - array.origin)) {}

    Loader loader;
    Index first;
  };
  using Sources = PerArray<Source, Reducer::arrays>;

  template <int J>
  struct Loads {
    typename Source<J>::Loader::template Pending<loads> pending;
    typename Source<J>::Loader::Loaded slots[loads];
  };

  DR_FUNCTION static void add(States& states, const Sources& sources, const auto& bound,
                              const Geometry& geometry, u64 position, u32 count,
                              typename Reducer::Parameters parameters) {
    const Axis& axis = geometry.head.axis;
    PendingEntry taken[loads];
    DR_UNROLL for (u32 i = 0; i < loads && Config::takes; ++i)
      taken[i] = {i < count, bound.segments.take, axis.take, position + i, 0};
    PerArray<Loads, Reducer::arrays> all;
    each_array<Reducer::arrays>([&]<int J>() {
      const Source<J>& source = of_array<J>(sources);
      const auto stride = static_cast<Index>(geometry.arrays[J].row_stride);
      Round<Index, loads> round;
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        const auto row = static_cast<Index>(
            Config::takes && J == 0 ? segments::clamped(taken[i].value(axis.take), axis.rows - 1)
                                    : position + i);
        // Left within a load's branch, AMD's product would await the load before it.
        round.offsets[i] = DR_IN_ORDER(source.first + row * stride);
        round.wanted[i] = i == 0 || i < count;
        if constexpr (Source<J>::elements == 1)
          of_array<J>(all).slots[i] = source.loader.single_if(round.wanted[i], round.offsets[i]);
      }
      if constexpr (Source<J>::elements > 1) of_array<J>(all).pending = source.loader.issue(round);
    });
    each_array<Reducer::arrays>([&]<int J>() {
      if constexpr (Source<J>::elements > 1)
        Source<J>::Loader::receive(of_array<J>(all).pending, of_array<J>(all).slots);
      // Or AMD's compiler would widen a small element, and so await it, before the next load.
      DR_UNROLL for (u32 i = 0; i < loads && Source<J>::elements == 1; ++i)
        of_array<J>(all).slots[i] = DR_IN_ORDER(of_array<J>(all).slots[i]);
    });

    typename Reducer::template TileOf<loads> tile;
    number_rows<Reducer>(tile, geometry.head.places, position, count);
    DR_UNROLL for (int column = 0; column < vector; ++column) {
      each_array<Reducer::arrays>([&]<int J>() {
        DR_UNROLL for (u32 i = 0; i < loads; ++i) {
          part_of<Reducer, J>(tile.values[i]) =
              of_array<J>(all).slots[i].value(column % Source<J>::elements);
        }
      });
      states.at[column] = Reducer::add(states.at[column], tile, parameters);
    }
  }
};

}  // namespace dynreduce::kernels::gpu::ragged

// A block steps its span along the outer reduced axes, several steps side by side in layers. A
// thread keeps one state for each element of its slot, and never asks what that element means.
// One fold at the end merges the layers and the span's own reduced axes, and skips its gaps. So
// this serves wide columns, narrow ones joined into rows, alternating axes and small strides alike.
#pragma once

#include "kernel_templates/gpu/fold.h"
#include "kernel_templates/gpu/input.h"
#include "kernel_templates/gpu/sink.h"
#include "kernel_templates/gpu/spans.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct TileKernel {
  using Geometry = TileGeometry;
  using Reducer = typename Config::Reducer;
  using Index = typename Reducer::Index;
  using Parameters = typename Reducer::Parameters;
  using State = typename Reducer::State;
  static constexpr int loads = Config::loads;
  static constexpr int vector = Config::vector;
  using Source = Input<Reducer, vector>;
  using States = Pack<State, vector>;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const Source input(bound.buffers, geometry.input);
    const auto span = span_of_block<Index>(geometry.spans);
    const Seat seat = seat_in(geometry, span);
    const Sink<Reducer, tuned_axes, true> sink(bound, geometry.outlet, span.first_output,
                                               span.outputs);

    States states;
    DR_UNROLL for (State& state : states.at)
      state = Reducer::identity();
    add_steps(geometry, input, seat, Reducer::parameters_of(bound), states);
    if (__builtin_expect(static_cast<u32>(geometry.tail_width) != 0, 0))
      add_tails(geometry, input, seat, Reducer::parameters_of(bound), states);

    const auto& map = geometry.outlet.map;
    if (static_cast<u32>(geometry.aligned_outputs) != 0 && Reducer::stores_packs(bound, map)) {
      const Index first = span.first_output + seat.column;
      if (seat.active) Reducer::store_pack(states.at, bound, map.totals, first);
      return;
    }
    auto* const shared = reinterpret_cast<State*>(platform::shared_memory());
    if (seat.active) {
      *reinterpret_cast<States*>(shared + seat.layer * static_cast<u32>(geometry.pitch) +
                                 seat.column) = states;
    }
    platform::barrier();
    if (static_cast<u32>(geometry.dense_outputs) != 0 && Reducer::stores_plainly(bound, map)) {
      DR_ROLLED for (u32 i = platform::thread_index(); i < span.outputs;
                     i += platform::block_threads()) {
        const State state[] = {shared[i]};
        Reducer::store_pack(state, bound, map.totals, span.first_output + i);
      }
      return;
    }
    fold_span<Reducer>(geometry.fold, shared, span.outputs,
                       [&](u32 output, State state) { sink.put(output, state); });
    sink.close();
  }

 private:
  struct Seat {
    u32 layer;
    /// The first element of the thread's slot: within the span, and within the input.
    u32 column;
    Index offset;
    bool active;
  };

  DR_FUNCTION static Seat seat_in(const Geometry& geometry, const Span<Index>& span) {
    const u32 thread = platform::thread_index();
    const auto layer = static_cast<u32>(divide<Index>(thread, geometry.width_divisor));
    const u32 column = (thread - layer * static_cast<u32>(geometry.width)) * vector;
    return {layer, column, span.offset + column,
            layer < static_cast<u32>(geometry.depth) && column < span.width};
  }

  /// Leaves the positions of the span's first element. The fold moves them to where they belong.
  DR_FUNCTION static void add_steps(const Geometry& geometry, const Source& input, const Seat& seat,
                                    Parameters parameters, States& states) {
    const Index depth = DR_PER_LANE(static_cast<Index>(geometry.depth));
    const Index start = platform::split_index() * static_cast<Index>(geometry.steps_per_split);
    const Index end =
        seat.active ? smaller<Index>(start + geometry.steps_per_split, geometry.steps) : 0;
    Index step = start + seat.layer;
    DR_ROLLED do {
      Place<Index> places[loads];
      locate(geometry.step_walk, step, depth, places);
      Round<Index, loads> round;
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        round.offsets[i] =
            seat.offset + static_cast<Index>(geometry.input.first_offset) + places[i].offset;
        round.wanted[i] = step + i * depth < end;
      }
      if (step == start + seat.layer) platform::await_earlier_work();
      typename Source::Loaded slots[loads];
      input.load(round, slots);
      DR_UNROLL for (int element = 0; element < vector; ++element) {
        RisingTile<typename Reducer::Value, Index, loads, 1, true> tile(step, depth);
        DR_UNROLL for (int i = 0; i < loads; ++i) {
          slots[i] = DR_IN_ORDER(slots[i]);
          tile.values[i] = slots[i].value(element);
          tile.present[i] = Reducer::padded || round.wanted[i];
        }
        states.at[element] = DR_IN_ORDER(Reducer::add(states.at[element], tile, parameters));
      }
      step += loads * depth;
    } while (step < end);

    DR_UNROLL for (State& state : states.at) {
      state = Reducer::renumbered(state, [&](Index own_step) {
        return static_cast<Index>(geometry.input.first_position) +
               locate(geometry.step_walk, own_step).tag;
      });
    }
  }

  DR_FUNCTION static void add_tails(const Geometry& geometry, const Source& input, const Seat& seat,
                                    Parameters parameters, States& states) {
    if (!seat.active || seat.column >= static_cast<u32>(geometry.tail_width)) return;
    const auto depth = static_cast<Index>(geometry.depth);
    DR_ROLLED for (Index step = platform::split_index() * depth + seat.layer;
                   step < static_cast<Index>(geometry.tail_steps);
                   step += depth * static_cast<Index>(geometry.outlet.splits)) {
      const u32 width = DR_IN_ORDER(static_cast<u32>(geometry.tail_width));
      const Place<Index> place = locate(geometry.tail_walk, step);
      const Index offset = seat.offset + static_cast<Index>(geometry.tail_offset) + place.offset;
      const Index position = static_cast<Index>(geometry.tail_position) + place.tag;
      typename Source::Single singles[vector];
      DR_UNROLL for (u32 i = 0; i < vector; ++i)
        singles[i] = input.single_if(seat.column + i < width, offset, i);
      DR_UNROLL for (u32 i = 0; i < vector; ++i) {
        const typename Reducer::template TileOf<1> tile{
            {singles[i].value(0)}, {position}, {Reducer::padded || seat.column + i < width}};
        states.at[i] = DR_IN_ORDER(Reducer::add(DR_IN_ORDER(states.at[i]), tile, parameters));
      }
    }
  }
};

}  // namespace dynreduce::kernels::gpu

// A block steps its span along the outer reduced axes, several steps side by side in layers. A
// thread keeps one state for each element of its slot, and never asks what that element means.
// One fold at the end merges the layers and the span's own reduced axes, and skips its gaps. So
// this serves wide columns, narrow ones joined into rows, alternating axes and small strides alike.
// Only the irregular variants take tails, a fold over several axes, or a map of the outputs. The
// others are shorter and have few branches after their last load, each of which would delay the
// result.
//
// The 8 column sums of 4 rows of floats, with a span of 2 slots in 2 layers:
//
//   row 0   [ t0: 0-3 ][ t1: 4-7 ]   layer 0
//   row 1   [ t2: 0-3 ][ t3: 4-7 ]   layer 1
//   row 2   [ t0: 0-3 ][ t1: 4-7 ]   layer 0
//   row 3   [ t2: 0-3 ][ t3: 4-7 ]   layer 1      the fold: t0 + t2 -> 0-3, t1 + t3 -> 4-7
#pragma once

#include "kernel_templates/gpu/fold.h"
#include "kernel_templates/gpu/inputs.h"
#include "kernel_templates/gpu/sink.h"
#include "kernel_templates/gpu/spans.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct TileKernel {
  using Reducer = typename Config::Reducer;
  using Geometry = WithArrays<TileGeometry, Reducer::arrays>;
  using Array = typename Geometry::Array;
  using Index = typename Reducer::Index;
  using Parameters = typename Reducer::Parameters;
  using State = typename Reducer::State;
  static constexpr int loads = Config::loads;
  static constexpr int vector = Config::vector;
  using Source = Inputs<Reducer, vector>;
  using Offset = typename Source::Offset;
  using States = Pack<State, vector>;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    Source input(bound, geometry);
    const auto span = span_of_block<Index, Source>(geometry);
    const ThreadPlace own = place_in(geometry, span, input);

    const Inbox<State> inbox(geometry.outlet.cluster);
    if constexpr (Config::irregular || Config::clustered)
      inbox.open(static_cast<u32>(geometry.splits) * span.outputs);

    States states;
    DR_UNROLL for (State& state : states.at)
      state = Reducer::identity();
    add_steps(geometry, input, own, Reducer::parameters_of(bound), states);
    if constexpr (Config::irregular)
      add_tails(geometry, input, own, Reducer::parameters_of(bound), states);

    // Of the irregular variants, only those for 64 bits are given dense outputs.
    if constexpr (!Config::clustered && (!Config::irregular || sizeof(Index) == 8)) {
      if (static_cast<u32>(geometry.dense_outputs) != 0 &&
          static_cast<u32>(bound.buffers.scaled) == 0) {
        store_densely(bound, geometry, span, own, states);
        return;
      }
    }
    share(own, states);
    fold_span<Config>(bound, geometry, inbox, span);
  }

 private:
  /// Tails are rare, so large states take turns at two copies of the code that adds to them.
  static constexpr u32 tail_group = sizeof(State) <= 8 || vector < 2 ? vector : 2;

  template <u32 Distance, class Item>
  DR_FUNCTION static void rotate(Item (&items)[vector]) {
    Item rotated[vector];
    DR_UNROLL for (u32 i = 0; i < vector; ++i)
      rotated[i] = items[(i + Distance) % vector];
    DR_UNROLL for (u32 i = 0; i < vector; ++i)
      items[i] = rotated[i];
  }

  struct ThreadPlace {
    u32 layer;
    /// The first element of the thread's slot: within the span, and within the input.
    u32 column;
    Offset offset;
    /// The elements from there to the span's end.
    u32 room;
    States* shared;
    bool active;
  };

  DR_FUNCTION static ThreadPlace place_in(const Geometry& geometry, const Span<Index, Offset>& span,
                                          Source& input) {
    const u32 thread = platform::thread_index();
    const auto layer = static_cast<u32>(divide<Index>(thread, geometry.width_divisor));
    const u32 column = (thread - layer * static_cast<u32>(geometry.width)) * vector;
    State* const shared = reinterpret_cast<State*>(platform::shared_memory()) +
                          layer * static_cast<u32>(geometry.pitch) + column;
    return {layer,
            column,
            span.offset + input.settle(geometry, column, span.width - column),
            span.width - column,
            reinterpret_cast<States*>(shared),
            layer < static_cast<u32>(geometry.depth) && column < span.width};
  }

  DR_FUNCTION static void share(const ThreadPlace& own, const States& states) {
    if (own.active) *own.shared = states;
  }

  /// For spans in which each element is an output of its own.
  DR_FUNCTION static void store_densely(const typename Reducer::Bound& bound,
                                        const Geometry& geometry, const Span<Index, Offset>& span,
                                        const ThreadPlace& own, const States& states) {
    const Totals& totals = geometry.outlet.totals;
    if constexpr (stores_own_slot(vector, sizeof(State))) {
      if (static_cast<u32>(geometry.aligned_outputs) != 0 && Reducer::outputs_aligned(bound)) {
        const Index first = span.first_output + own.column;
        if (own.active) Reducer::store_pack(states.at, bound, totals, first);
        return;
      }
    }
    share(own, states);
    platform::barrier();
    DR_ROLLED for (u32 i = platform::thread_index(); i < span.outputs;
                   i += platform::block_threads()) {
      const State state[] = {reinterpret_cast<const State*>(platform::shared_memory())[i]};
      Reducer::store_pack(state, bound, totals, span.first_output + i);
    }
  }

  /// Leaves the positions of the span's first element. The fold moves them to where they belong.
  DR_FUNCTION static void add_steps(const Geometry& geometry, Source& input, const ThreadPlace& own,
                                    Parameters parameters, States& states) {
    const Index depth = DR_PER_LANE(static_cast<Index>(geometry.steps_per_load));
    const Index start = platform::split_index() * static_cast<Index>(geometry.steps_per_split);
    const Index end = own.active ? smaller<Index>(start + geometry.split_reach, geometry.steps) : 0;
    Index step = start + own.layer;
    DR_ROLLED do {
      typename Source::Spot places[loads];
      Source::locate(geometry, geometry.step_walk, &Array::step_walk, step, depth, places);
      Round<Offset, loads> round;
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        round.offsets[i] = own.offset + Source::first_offset(geometry) + places[i].offset;
        round.wanted[i] = step + i * depth < end;
      }
      if (step == start + own.layer) {
        platform::await_earlier_work();
        input.load_fixed(round.wanted[0], round.offsets[0]);
      }
      typename Source::Loaded slots[loads];
      input.load(round, slots);
      // With operands or long tiles, passing over absent elements takes up to a third of the
      // instructions.
      if ((Reducer::arrays > 1 || loads > 8) && !Source::pads_slots && round.wanted[loads - 1]) {
        add_round<true>(slots, round, step, depth, own.room, parameters, states);
      } else {
        add_round<Source::pads_slots>(slots, round, step, depth, own.room, parameters, states);
      }
      step += loads * depth;
    } while (step < end);

    steps_to_positions(geometry, states);
  }

  template <bool AllPresent>
  DR_FUNCTION static void add_round(typename Source::Loaded (&slots)[loads],
                                    const Round<Offset, loads>& round, Index step, Index depth,
                                    u32 room, Parameters parameters, States& states) {
    DR_UNROLL for (u32 element = 0; element < vector; ++element) {
      // What lies past the span's end is never folded, but a user's text must not see it.
      if (Reducer::has_user_text && element > 0 && element >= room) continue;
      RisingTile<typename Reducer::Value, Index, loads, 1, true> tile(step, depth);
      bool selected = true;
      DR_UNROLL for (int i = 0; i < loads; ++i) {
        slots[i] = DR_IN_ORDER(slots[i]);
        selected = Source::template take_mask<Reading::fixed>(slots[i], element);
        tile.values[i] = slots[i].value(element);
        tile.present[i] = AllPresent || round.wanted[i];
      }
      if (selected)
        states.at[element] = DR_IN_ORDER(Reducer::add(states.at[element], tile, parameters));
    }
  }

  /// So far a position only counts steps. It is turned into the true one axis by axis, so that one
  /// loop over the axes serves all the states.
  DR_FUNCTION static void steps_to_positions(const Geometry& geometry, States& states) {
    const auto renumber = [&](const auto& map) {
      DR_UNROLL for (State& state : states.at)
        state = Reducer::renumbered(state, map);
    };
    const auto& walk = geometry.step_walk;
    renumber([&](Index step) { return step * static_cast<Index>(walk.tag_stride); });
    DR_ROLLED for (u32 axis = 0; axis < static_cast<u32>(walk.outer_axes); ++axis) {
      renumber([&](Index position) {
        return position + divide(position, geometry.row_positions[axis]) *
                              static_cast<Index>(walk.outer[axis].tag_jump);
      });
    }
    renumber([&](Index position) {
      return position + static_cast<Index>(geometry.input.first_position);
    });
  }

  DR_FUNCTION static void add_tails(const Geometry& geometry, const Source& input,
                                    const ThreadPlace& own, Parameters parameters, States& states) {
    if (!own.active || own.column >= static_cast<u32>(geometry.tail_width)) return;
    const auto depth = static_cast<Index>(geometry.depth);
    DR_ROLLED for (Index step = platform::split_index() * depth + own.layer;
                   step < static_cast<Index>(geometry.tail_steps);
                   step += depth * static_cast<Index>(geometry.splits)) {
      const u32 width = DR_IN_ORDER(static_cast<u32>(geometry.tail_width));
      const auto place = spot_at<Source>(geometry, geometry.tail_walk, &Array::tail_walk, step);
      const Offset offset = own.offset +
                            Source::distance(geometry, geometry.tail_offset, &Array::tail_offset) +
                            place.offset;
      const Index position = static_cast<Index>(geometry.tail_position) + place.tag;
      typename Source::Single singles[vector];
      DR_UNROLL for (u32 i = 0; i < vector; ++i)
        singles[i] = input.single_if(own.column + i < width, offset, i);
      DR_ROLLED for (u32 first = 0; first < vector; first += tail_group) {
        DR_UNROLL for (u32 i = 0; i < tail_group; ++i) {
          const typename Reducer::template TileOf<1> tile{
              {singles[i].value(0)},
              {position},
              {Reducer::padded || own.column + first + i < width}};
          states.at[i] = DR_IN_ORDER(Reducer::add(DR_IN_ORDER(states.at[i]), tile, parameters));
        }
        rotate<tail_group>(singles);
        rotate<tail_group>(states.at);
      }
    }
  }
};

}  // namespace dynreduce::kernels::gpu

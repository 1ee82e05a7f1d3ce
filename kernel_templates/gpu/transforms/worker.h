// One thread's items of a transform: it loads a round of them, adds them to its states, and maps
// and stores them.
#pragma once

#include "kernel_templates/common/map_walk.h"
#include "kernel_templates/gpu/transforms/cursor.h"
#include "kernel_templates/gpu/transforms/narrowing.h"

namespace dynreduce::kernels::gpu {

/// Where a thread sits in its block. See MapShape.
struct Seat {
  /// Among the block's outputs.
  u32 output;
  u32 outputs;
  u32 lane;
  u32 lanes;

  DR_FUNCTION explicit Seat(const MapShape& shape) {
    const auto column_shift = static_cast<u32>(shape.column_shift);
    const auto lane_shift = static_cast<u32>(shape.lane_shift);
    const u32 thread = platform::thread_index();
    lanes = 1U << lane_shift;
    lane = thread >> column_shift & (lanes - 1);
    outputs = platform::block_threads() >> lane_shift;
    output = (thread >> column_shift >> lane_shift << column_shift) +
             (thread & ((1U << column_shift) - 1));
  }
};

/// The largest divisor of `number` that is at most `most`.
DR_FUNCTION constexpr int divisor_up_to(int most, int number) {
  while (most > 1 && number % most != 0) --most;
  return most > 1 ? most : 1;
}

/// With Across, each element of a slot belongs to another reduction. Otherwise all belong to one.
/// An irregular variant's reduction is one run of any length and alignment. Its slots are moved
/// back so that the input's lie at aligned addresses.
/// Flat promises that the items lie along one axis.
template <class Config, class Index, bool Across, bool Flat = Config::irregular>
class Worker {
  // Clang 15 checks access to these from where PerArray uses them, so they cannot be private.
 public:
  using Mapper = typename Config::Mapper;
  using Reducer = typename Config::Reducer;
  using State = typename Reducer::State;
  using Factors = typename Mapper::Factors;
  static constexpr int loads = Config::loads;
  static constexpr int vector = Config::vector;
  static constexpr bool irregular = Config::irregular;
  /// The reductions that a thread takes part in.
  static constexpr int width = Across ? vector : 1;
  /// The number of the array that is a mask, or 0.
  static constexpr int mask = Mapper::mask_array;
  using Geometry = MapGeometry<Mapper::arrays, vector == 1>;

  /// Of such an array, a thread loads only one value for each of its reductions.
  DR_FUNCTION static constexpr bool is_steady(int array) { return Mapper::is_steady(array); }
  template <int J>
  using CursorOf = Cursor<typename Mapper::template ElementOf<J>, is_steady(J) ? width : vector,
                          irregular && !is_steady(J), (J > 0)>;
  static constexpr int mapped_together =
      divisor_up_to(vector == 1                                      ? 8
                    : vector * sizeof(typename Mapper::Element) < 16 ? 4
                                                                     : 2,
                    loads);
  template <int J>
  static constexpr int slots_held = is_steady(J)                     ? 1
                                    : Mapper::template is_reduced<J> ? loads
                                                                     : mapped_together;
  template <int J>
  struct SlotsOf {
    typename CursorOf<J>::Loaded at[slots_held<J>];
  };
  /// One round of each array. Those that only the map reads are loaded just before it needs them.
  using Held = PerArray<SlotsOf, Mapper::arrays>;

  /// The thread has the items `first`, `first + step` and so on, below `end`.
  DR_FUNCTION Worker(const typename Mapper::Bound& bound, const Geometry& geometry,
                     const MapPlace<i64, Geometry::channels>& output, Index step, Index end)
      : geometry_(geometry),
        step_(step),
        end_(end),
        back_(irregular ? (static_cast<u32>(reinterpret_cast<u64>(bound.map.arrays[0])) /
                               sizeof(typename Mapper::Element) +
                           static_cast<u32>(output.of[0])) %
                              vector
                        : 0),
        result_(bound.map.arrays[Geometry::result], output.of[Geometry::result], back_,
                geometry.arrays[Geometry::result]) {
    if constexpr (irregular)
      end_ = smaller<Index>(
          end, (static_cast<Index>(geometry.shape.run_length) + back_ + vector - 1) / vector);
    each_array<Mapper::arrays>([&]<int J>() {
      of_array<J>(cursors_) = CursorOf<J>(bound.map.arrays[J], output.of[J],
                                          is_steady(J) ? 0 : back_, geometry.arrays[J]);
    });
  }

  /// Loads the arrays of the reduction, from array First on. With Last, they will not be read
  /// again.
  template <bool Last, int First = 0>
  DR_FUNCTION void load(Index first, Held& held) const {
    load_among<Last, (~0U << First)>(first, held);
  }

  /// Likewise, with a bit for each array.
  template <bool Last, u32 Chosen>
  DR_FUNCTION void load_among(Index first, Held& held) const {
    constexpr int group = divisor_up_to(vector == 1 ? 8 : 4, loads);
    DR_UNROLL for (u32 done = 0; done < loads; done += group) {
      const Items<group> items = items_from<group>(first + done * step_);
      each_array<Mapper::arrays>([&]<int J>() {
        if constexpr ((Chosen >> J & 1) != 0 && Mapper::template is_reduced<J> && !is_steady(J))
          load_array<J, Last>(items, held, done);
      });
    }
    each_array<Mapper::arrays>([&]<int J>() {
      if constexpr ((Chosen >> J & 1) != 0 && is_steady(J)) load_steady<J>(held);
    });
  }

  DR_FUNCTION void add(Index first, Held& held, State (&states)[width],
                       typename Reducer::Parameters parameters) const {
    constexpr int tile_elements = map_tile_elements(sizeof(State), irregular);
    constexpr int per_slot = vector / width;
    constexpr int group = divisor_up_to(tile_elements / per_slot, loads);
    DR_UNROLL for (u32 done = 0; done < loads; done += group) {
      if (done > 0 && first + done * step_ >= end_) break;
      const Items<group> items = items_from<group>(DR_IN_ORDER(first + done * step_));
      if constexpr (irregular && Reducer::arrays == 1)
        keep_within_runs(items, of_array<0>(held).at + done, Reducer::filler);
      if constexpr (mask != 0) mask_out_absent(items, of_array<mask>(held).at + done);
      if (has_way_for_full_tiles && items.extents[0].is_full() &&
          items.extents[group - 1].is_full()) {
        add_tiles<true>(items, held, done, states, parameters);
      } else {
        add_tiles<Reducer::padded || mask != 0>(
            has_way_for_full_tiles ? items_from<group>(DR_IN_ORDER(first + done * step_)) : items,
            held, done, states, parameters);
      }
    }
  }

  /// Stores the results. With `streaming`, the caches need not keep them.
  DR_FUNCTION void map_and_store(Index first, Held& held, const Factors (&factors)[width],
                                 const MapParameters& parameters, bool streaming) const {
    map(first, held, factors, parameters,
        [&](Index /*item*/, Index offset, const auto& extent, const auto& slot) {
          result_.store(offset, extent, slot, streaming);
        });
  }

  /// Calls `deliver(item, offset, extent, slot)` with each slot of results.
  template <class Deliver>
  DR_FUNCTION void map(Index first, Held& held, const Factors (&factors)[width],
                       const MapParameters& parameters, const Deliver& deliver) const {
    constexpr int group = mapped_together;
    DR_UNROLL for (u32 done = 0; done < loads; done += group) {
      if (first + done * step_ >= end_) break;
      const Items<group> items = items_from<group>(DR_IN_ORDER(first + done * step_));
      each_array<Mapper::arrays>([&]<int J>() {
        if constexpr (!Mapper::template is_reduced<J> && !is_steady(J)) {
          if (done == 0 || DR_IN_ORDER(static_cast<u32>(geometry_.arrays[J].slot_stride)) != 0)
            load_array<J, false>(items, held, 0);
        }
      });
      DR_UNROLL for (u32 i = 0; i < group; ++i) {
        decltype(Mapper::apply(factors[0], {}, parameters, true)) results[vector];
        DR_UNROLL for (u32 element = 0; element < vector; ++element) {
          results[element] =
              Mapper::apply(factors[element % width], values_of<false>(held, done + i, element),
                            parameters, items.extents[i].has(element));
        }
        const auto slot = narrowed_slot<typename Mapper::Out, Mapper::conversion>(results);
        if (items.extents[i].wanted)
          deliver(first + (done + i) * step_, items.offsets[Geometry::result][i], items.extents[i],
                  slot);
      }
    }
  }

  /// Of one element. With OnlyReduced, arrays that only the map reads may be left out.
  template <bool OnlyReduced>
  DR_FUNCTION static typename Mapper::Values values_of(const Held& held, u32 slot, u32 element) {
    typename Mapper::Values values{};
    each_array<Mapper::arrays>([&]<int J>() {
      if constexpr (is_steady(J)) {
        of_array<J>(values) = of_array<J>(held).at[0].value(element % width);
      } else if constexpr (!OnlyReduced || Mapper::template is_reduced<J>) {
        of_array<J>(values) = of_array<J>(held).at[slot % slots_held<J>].value(element);
      }
    });
    return values;
  }

 private:
  template <int N>
  struct Items {
    Index offsets[Mapper::arrays + 1][N];
    SlotExtent<Index, vector, irregular> extents[N];
  };

  template <int N>
  DR_FUNCTION Items<N> items_from(Index first) const {
    MapPlace<Index, Geometry::channels> places[N];
    locate_items<Flat>(geometry_, first, step_, places);
    Items<N> items;
    DR_UNROLL for (u32 i = 0; i < N; ++i) {
      const Index item = first + i * step_;
      items.extents[i] = {item < end_, item * vector - back_,
                          static_cast<Index>(geometry_.shape.run_length)};
      DR_UNROLL for (int j = 0; j <= Mapper::arrays; ++j)
        items.offsets[j][i] =
            irregular && (j == 0 || j == Geometry::result) ? item * vector : places[i].of[j];
    }
    return items;
  }

  template <int J, bool Last, int N>
  DR_FUNCTION void load_array(const Items<N>& items, Held& held, u32 first_slot) const {
    of_array<J>(cursors_).template load<Last && Mapper::is_full_size(J)>(
        items.offsets[J], items.extents, J == 0 ? Reducer::filler : 0,
        of_array<J>(held).at + first_slot);
  }

  template <int J>
  DR_FUNCTION void load_steady(Held& held) const {
    const Index offsets[1]{};
    const SlotExtent<Index, width, false> extents[1]{{end_ != 0, 0, 0}};
    of_array<J>(cursors_).template load<false>(offsets, extents, 0, of_array<J>(held).at);
  }

  /// Where each element may be absent by itself, and no filler can stand in, telling so doubles the
  /// work of a short formula.
  static constexpr bool has_way_for_full_tiles = !Reducer::padded && Reducer::arrays == 1 &&
                                                 sizeof(State) <= 20 &&
                                                 (irregular || (vector == 1 && loads > 8));

  template <bool AllPresent, int N>
  DR_FUNCTION static void add_tiles(const Items<N>& items, const Held& held, u32 first_slot,
                                    State (&states)[width],
                                    typename Reducer::Parameters parameters) {
    constexpr int per_slot = vector / width;
    DR_UNROLL for (int own = 0; own < width; ++own) {
      RisingTile<typename Reducer::Value, u32, N * per_slot, per_slot, !irregular> tile(0, 0);
      DR_UNROLL for (u32 i = 0; i < N * per_slot; ++i) {
        const u32 element = own + i % per_slot;
        tile.values[i] =
            Mapper::reduced_value(values_of<true>(held, first_slot + i / per_slot, element));
        tile.present[i] = AllPresent || items.extents[i / per_slot].has(element);
      }
      states[own] = DR_IN_ORDER(Reducer::add(states[own], tile, parameters));
    }
  }

  template <int N>
  DR_FUNCTION static void keep_within_runs(const Items<N>& items, auto* slots, u64 bits) {
    DR_UNROLL for (int i = 0; i < N; ++i) {
      const auto& extent = items.extents[i];
      if (extent.wanted & !extent.is_full()) slots[i].keep(extent.start, extent.length, bits);
    }
  }

  /// A mask can tell that elements are absent, which spares a test of each.
  template <int N>
  DR_FUNCTION static void mask_out_absent(const Items<N>& items,
                                          typename CursorOf<mask>::Loaded* slots) {
    constexpr u64 left_out = Reducer::Settings::mask_is_inverted ? 1 : 0;
    if constexpr (irregular) keep_within_runs(items, slots, left_out);
    DR_UNROLL for (int i = 0; i < N; ++i) {
      if (left_out != 0 && !items.extents[i].wanted) slots[i] = slots[i].filled_with(left_out);
    }
  }

  const Geometry& geometry_;
  Index step_;
  Index end_;
  u32 back_;
  PerArray<CursorOf, Mapper::arrays> cursors_;
  Cursor<typename Mapper::Out, vector, irregular, false> result_;
};

}  // namespace dynreduce::kernels::gpu

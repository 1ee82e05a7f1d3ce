// Maps the elements with the states that a first stage has left in the workspace. No thread needs
// another. Blocks go backwards through memory, since the cache holds what the first stage read
// last.
//
// A *strip* is one reduced axis with all the axes inside it. It is cut into aligned slots, whatever
// their lengths. A *period* is so many steps of that axis that they are a whole number of slots,
// and a thread takes the same slot of several periods. So each element of its slots keeps to one
// reduction.
//
// Rows of 3 channels (a, b, c), with slots of 2 elements and periods of 2 rows:
//
//   period 0   [ t0: a b ][ t1: c a ][ t2: b c ]
//   period 1   [ t0: a b ][ t1: c a ][ t2: b c ]
#pragma once

#include "kernel_templates/common/map_walk.h"
#include "kernel_templates/gpu/transforms/narrowing.h"
#include "kernel_templates/gpu/transforms/track.h"

namespace dynreduce::kernels::gpu {

/// One thread's slots of a strip.
template <class Mapper, class Geometry, class Index, int Vector, int Loads>
class StripMapper {
  // Clang 15 checks access to these from where PerArray uses them, so they cannot be private.
 public:
  template <int J>
  static constexpr bool loads_ahead = Mapper::template is_reduced<J> && !Mapper::is_steady(J);
  /// Operands that only the map reads are loaded so many slots at a time. Those that stay the same
  /// from period to period are loaded once.
  static constexpr int group = second_stage_group(Loads, Mapper::late_bytes() * Vector);
  template <int J>
  static constexpr int slots_held = loads_ahead<J>         ? Loads
                                    : Mapper::is_steady(J) ? 1
                                                           : group;
  template <int J>
  using TrackOf = Track<typename Mapper::template ElementOf<J>, Vector, Index>;
  template <int J>
  struct SlotsOf {
    typename TrackOf<J>::Loaded at[slots_held<J>];
  };

  /// Maps the slot that starts at the strip's element `first`, and its like in further periods.
  DR_FUNCTION static void map(const typename Mapper::Bound& bound, const Geometry& geometry,
                              const MapPlace<i64, Geometry::channels>& strip, Index first,
                              u32 periods) {
    MapPlace<Index, Geometry::channels> places[Vector];
    locate_items(geometry, first, Index{1}, places);
    const auto track = [&]<class Own>(int array) {
      Index offsets[Vector];
      DR_UNROLL for (int i = 0; i < Vector; ++i)
        offsets[i] = places[i].of[array];
      return Own(bound.map.arrays[array], strip.of[array], offsets,
                 static_cast<Index>(geometry.arrays[array].slot_stride));
    };
    // Every load is under way before anything waits for a state.
    typename Mapper::State states[Vector];
    DR_UNROLL for (int i = 0; i < Vector; ++i)
      states[i] = Mapper::stored_state(
          bound, strip.of[Geometry::counter] + places[i].of[Geometry::counter]);
    StripMapper own;
    own.periods_ = periods;
    own.result_ = track.template operator()<decltype(result_)>(Geometry::result);
    each_array<Mapper::arrays>(
        [&]<int J>() { of_array<J>(own.tracks_) = track.template operator()<TrackOf<J>>(J); });
    own.load_round(0);
    each_array<Mapper::arrays>([&]<int J>() {
      if constexpr (!loads_ahead<J>) own.template load<J>(0);
    });

    DR_UNROLL for (int i = 0; i < Vector; ++i) {
      const typename Mapper::State state = DR_IN_ORDER(states[i]);
      if (i > 0 && places[i].of[Geometry::counter] == places[i - 1].of[Geometry::counter]) {
        own.factors_[i] = own.factors_[i - 1];
      } else {
        own.factors_[i] = Mapper::prepare(state, bound, geometry.statistics.totals);
      }
    }
    DR_ROLLED for (u32 period = 0;;) {
      own.map_round(period, Mapper::parameters_of(bound));
      period += Loads;
      if (period >= periods) break;
      own.load_round(period);
      own.load_group(period);
    }
  }

 private:
  template <int J>
  DR_FUNCTION void load(u32 period) {
    of_array<J>(tracks_).template load<Mapper::is_full_size(J)>(period, periods_,
                                                                of_array<J>(held_).at);
  }

  DR_FUNCTION void load_round(u32 period) {
    each_array<Mapper::arrays>([&]<int J>() {
      if constexpr (loads_ahead<J>) load<J>(period);
    });
  }

  DR_FUNCTION void load_group(u32 period) {
    each_array<Mapper::arrays>([&]<int J>() {
      if constexpr (!loads_ahead<J> && !Mapper::is_steady(J)) {
        if (of_array<J>(tracks_).moves()) load<J>(period);
      }
    });
  }

  DR_FUNCTION void map_round(u32 period, const MapParameters& parameters) {
    DR_UNROLL for (u32 done = 0; done < Loads; done += group) {
      if (done > 0 && period + done >= periods_) break;
      if (done > 0) load_group(period + done);
      DR_UNROLL for (u32 i = 0; i < group; ++i)
        map_slot(period + done + i, done + i, parameters);
    }
  }

  DR_FUNCTION void map_slot(u32 period, u32 slot, const MapParameters& parameters) const {
    period = DR_IN_ORDER(period);
    const bool exists = period < periods_;
    decltype(Mapper::apply(factors_[0], {}, parameters, true)) results[Vector];
    DR_UNROLL for (u32 element = 0; element < Vector; ++element) {
      typename Mapper::Values values;
      each_array<Mapper::arrays>([&]<int J>() {
        of_array<J>(values) = of_array<J>(held_).at[slot % slots_held<J>].value(element);
      });
      results[element] = Mapper::apply(factors_[element], values, parameters, exists);
    }
    const auto narrowed = narrowed_slot<typename Mapper::Out, Mapper::conversion>(results);
    if (exists) result_.store(period, narrowed);
  }

  u32 periods_;
  PerArray<TrackOf, Mapper::arrays> tracks_;
  Track<typename Mapper::Out, Vector, Index> result_;
  PerArray<SlotsOf, Mapper::arrays> held_;
  typename Mapper::Factors factors_[Vector];
};

template <class Config>
struct SecondStage {
  using Mapper = typename Config::Mapper;
  using Index = typename Config::Reducer::Index;
  static constexpr int vector = Config::vector;
  using Geometry = MapGeometry<Mapper::arrays, vector == 1>;

  DR_FUNCTION static void run(const typename Mapper::Bound& bound, const Geometry& geometry) {
    const u64 block =
        u64{platform::split_index()} * platform::grid_blocks() + platform::block_index();
    const u64 thread = block * platform::block_threads() + platform::thread_index();
    platform::await_earlier_work();
    if constexpr (Mapper::maps_elements) {
      // The grid may have more blocks than there is work for. Theirs then wraps round.
      const u64 threads =
          geometry.shape.outputs * geometry.shape.splits * geometry.shape.period_slots;
      const u64 last = (threads - 1) & ~u64{platform::block_threads() - 1};
      const u64 backwards = last - block * platform::block_threads() + platform::thread_index();
      if (backwards < threads) map_part(bound, geometry, static_cast<Index>(backwards));
    }
    if (Mapper::wants_statistics(bound) && thread < geometry.shape.reductions) {
      write_statistics_of<Mapper>(Mapper::stored_state(bound, thread), bound, geometry,
                                  static_cast<Index>(thread));
    }
  }

 private:
  DR_FUNCTION static void map_part(const typename Mapper::Bound& bound, const Geometry& geometry,
                                   Index thread) {
    const MapShape& shape = geometry.shape;
    const auto period_slots = static_cast<Index>(shape.period_slots);
    const Index part = divide(thread, shape.by_period_slots);
    const Index slot = thread - part * period_slots;
    const Index strip_number = divide(part, shape.by_splits);
    const Index split = part - strip_number * static_cast<Index>(shape.splits);
    const auto strip = locate_output(geometry, strip_number);

    // The elements before the first slot, and after the last, are mapped one by one.
    const auto length = static_cast<Index>(shape.items);
    const auto address = static_cast<u32>(
        reinterpret_cast<u64>(bound.map.arrays[Geometry::result]) / sizeof(typename Mapper::Out) +
        strip.of[Geometry::result]);
    const Index head =
        smaller<Index>(length, (0 - address) & (static_cast<u32>(shape.alignment) - 1));
    const Index slots = (length - head) / vector;

    const auto most_periods = static_cast<u32>(shape.items_per_split);
    const Index first = split * most_periods * period_slots + slot;
    if (first < slots) {
      const Index periods = divide(slots - first - 1, shape.by_period_slots) + 1;
      StripMapper<Mapper, Geometry, Index, vector, Config::loads>::map(
          bound, geometry, strip, head + first * vector,
          static_cast<u32>(smaller<Index>(periods, most_periods)));
    }
    if (split != 0) return;
    DR_ROLLED for (Index i = slot; i < length - slots * vector; i += period_slots) {
      StripMapper<Mapper, Geometry, Index, 1, 1>::map(bound, geometry, strip,
                                                      i < head ? i : i + slots * vector, 1);
    }
  }
};

}  // namespace dynreduce::kernels::gpu

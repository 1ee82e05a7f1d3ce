// Maps the elements with the states that a first stage has left in the workspace. No thread needs
// another. Blocks go backwards through memory, since the cache holds what the first stage read
// last.
//
// A *run* is one reduced axis with all the axes inside it. It is cut into aligned slots, whatever
// their lengths. A *fold* is so many steps of that axis that they are a whole number of slots, and
// a thread takes the same slot of several folds. So each element of its slots keeps to one
// reduction.
//
// Rows of 3 channels (a, b, c), with slots of 2 elements and folds of 2 rows:
//
//   fold 0   [ t0: a b ][ t1: c a ][ t2: b c ]
//   fold 1   [ t0: a b ][ t1: c a ][ t2: b c ]
#pragma once

#include "kernel_templates/common/map_walk.h"
#include "kernel_templates/gpu/transforms/narrowing.h"
#include "kernel_templates/gpu/transforms/track.h"

namespace dynreduce::kernels::gpu {

/// One thread's slots of a run.
template <class Mapper, class Geometry, class Index, int Vector, int Loads>
class Marcher {
  // Clang 15 checks access to these from where PerArray uses them, so they cannot be private.
 public:
  template <int J>
  static constexpr bool loads_ahead = Mapper::template is_reduced<J> && !Mapper::is_steady(J);
  /// Operands that only the map reads are loaded so many slots at a time. Those that stay the same
  /// from fold to fold are loaded once.
  static constexpr int group = second_stage_group(Loads, Vector* Mapper::late_bytes());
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

  /// Maps the slot that starts at the run's element `first`, and its like in further folds.
  DR_FUNCTION static void map(const typename Mapper::Bound& bound, const Geometry& geometry,
                              const MapPlace<i64, Geometry::channels>& run, Index first,
                              u32 folds) {
    MapPlace<Index, Geometry::channels> places[Vector];
    locate_items(geometry, first, Index{1}, places);
    const auto track = [&]<class Own>(int array) {
      Index offsets[Vector];
      DR_UNROLL for (int i = 0; i < Vector; ++i)
        offsets[i] = places[i].of[array];
      return Own(bound.map.arrays[array], run.of[array], offsets,
                 static_cast<Index>(geometry.arrays[array].march));
    };
    // Every load is under way before anything waits for a state.
    typename Mapper::State states[Vector];
    DR_UNROLL for (int i = 0; i < Vector; ++i)
      states[i] =
          Mapper::stored_state(bound, run.of[Geometry::counter] + places[i].of[Geometry::counter]);
    Marcher own;
    own.folds_ = folds;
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
    DR_ROLLED for (u32 fold = 0;;) {
      own.map_round(fold, Mapper::parameters_of(bound));
      fold += Loads;
      if (fold >= folds) break;
      own.load_round(fold);
      own.load_group(fold);
    }
  }

 private:
  template <int J>
  DR_FUNCTION void load(u32 fold) {
    of_array<J>(tracks_).template load<Mapper::is_full_size(J)>(fold, folds_,
                                                                of_array<J>(held_).at);
  }

  DR_FUNCTION void load_round(u32 fold) {
    each_array<Mapper::arrays>([&]<int J>() {
      if constexpr (loads_ahead<J>) load<J>(fold);
    });
  }

  DR_FUNCTION void load_group(u32 fold) {
    each_array<Mapper::arrays>([&]<int J>() {
      if constexpr (!loads_ahead<J> && !Mapper::is_steady(J)) {
        if (of_array<J>(tracks_).moves()) load<J>(fold);
      }
    });
  }

  DR_FUNCTION void map_round(u32 fold, const MapParameters& parameters) {
    DR_UNROLL for (u32 done = 0; done < Loads; done += group) {
      if (done > 0 && fold + done >= folds_) break;
      if (done > 0) load_group(fold + done);
      DR_UNROLL for (u32 i = 0; i < group; ++i)
        map_slot(fold + done + i, done + i, parameters);
    }
  }

  DR_FUNCTION void map_slot(u32 fold, u32 slot, const MapParameters& parameters) const {
    fold = DR_IN_ORDER(fold);
    const bool exists = fold < folds_;
    decltype(Mapper::apply(factors_[0], {}, parameters, true)) results[Vector];
    DR_UNROLL for (u32 element = 0; element < Vector; ++element) {
      typename Mapper::Values values;
      each_array<Mapper::arrays>([&]<int J>() {
        of_array<J>(values) = of_array<J>(held_).at[slot % slots_held<J>].value(element);
      });
      results[element] = Mapper::apply(factors_[element], values, parameters, exists);
    }
    const auto narrowed = narrowed_slot<typename Mapper::Out, Mapper::conversion>(results);
    if (exists) result_.store(fold, narrowed);
  }

  u32 folds_;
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
          geometry.shape.outputs * geometry.shape.splits * geometry.shape.fold_slots;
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
    const auto fold_slots = static_cast<Index>(shape.fold_slots);
    const Index part = divide(thread, shape.by_fold_slots);
    const Index slot = thread - part * fold_slots;
    const Index run_number = divide(part, shape.by_splits);
    const Index split = part - run_number * static_cast<Index>(shape.splits);
    const auto run = locate_output(geometry, run_number);

    // The elements before the first slot, and after the last, are mapped one by one.
    const auto length = static_cast<Index>(shape.items);
    const auto address = static_cast<u32>(
        reinterpret_cast<u64>(bound.map.arrays[Geometry::result]) / sizeof(typename Mapper::Out) +
        run.of[Geometry::result]);
    const Index head =
        smaller<Index>(length, (0 - address) & (static_cast<u32>(shape.alignment) - 1));
    const Index slots = (length - head) / vector;

    const auto most_folds = static_cast<u32>(shape.items_per_split);
    const Index first = split * most_folds * fold_slots + slot;
    if (first < slots) {
      const Index folds = divide(slots - first - 1, shape.by_fold_slots) + 1;
      Marcher<Mapper, Geometry, Index, vector, Config::loads>::map(
          bound, geometry, run, head + first * vector,
          static_cast<u32>(smaller<Index>(folds, most_folds)));
    }
    if (split != 0) return;
    DR_ROLLED for (Index i = slot; i < length - slots * vector; i += fold_slots) {
      Marcher<Mapper, Geometry, Index, 1, 1>::map(bound, geometry, run,
                                                  i < head ? i : i + slots * vector, 1);
    }
  }
};

}  // namespace dynreduce::kernels::gpu

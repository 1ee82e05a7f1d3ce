// Where the results of segments go.
#pragma once

#include "kernel_templates/gpu/segments/chunks.h"
#include "kernel_templates/segments/store.h"

namespace dynreduce::kernels::gpu::ragged {

using segments::Segment;

/// The Result that finishes by the operation's shortcut.
template <class Results>
struct ByShortcut;
template <class Op, class Out, class IndexOut, Conversion How>
struct ByShortcut<Result<Op, Out, IndexOut, How>> {
  struct Quick : Op::Shortcut {
    using State = typename Op::State;
  };
  using Type = Result<Quick, Out, IndexOut, How>;
};

/// A lane's neighbouring columns. Where lanes do not divide the innermost kept axis, the last moves
/// back to end with it, and stores nothing for the columns that it then shares.
struct LaneColumns {
  u64 first;
  u32 shared = 0;
};

template <int Vector>
DR_FUNCTION LaneColumns columns_of(const Places& places, u64 lane) {
  if (Vector == 1 || places.uneven_lanes == 0) return {lane * Vector};
  const u64 outer = divide(lane, places.by_uneven_lanes);
  const u64 unmoved = (lane - outer * places.uneven_lanes) * Vector;
  const u64 first = smaller(unmoved, places.uneven_columns - Vector);
  return {outer * places.uneven_columns + first, static_cast<u32>(unmoved - first)};
}

/// Stores the results of one segment, for a lane's neighbouring columns.
template <class Config, int Vector>
class Outlet {
 public:
  using Reducer = typename Config::Reducer;
  using Index = typename Reducer::Index;
  using State = typename Reducer::State;
  using States = Pack<State, Vector>;

  DR_FUNCTION Outlet(const typename Reducer::Bound& bound, const Places& places,
                     LaneColumns columns)
      : bound_(bound),
        places_(places),
        first_(place_of_column(places.columns, columns.first)),
        shared_(columns.shared),
        least_plain_count_(static_cast<u32>(places.least_plain_count) |
                           (0 - smaller(static_cast<u32>(bound.buffers.scaled), 1U))) {}

  /// One that numbers its segments from `segment` on, and whose lane lies so many columns further
  /// along the innermost kept axis.
  [[nodiscard]] DR_FUNCTION Outlet moved(u64 segment, u32 columns = 0) const {
    Outlet other = *this;
    other.advance(segment);
    other.first_.offset += columns * places_.columns.stride;
    other.first_.tag += columns * places_.columns.tag_stride;
    return other;
  }

  /// Numbers its segments from so many further on.
  DR_FUNCTION void advance(u64 segments) { first_ = place_of(places_, segments); }

  DR_FUNCTION static States identities() {
    States states;
    DR_UNROLL for (State& state : states.at)
      state = Reducer::identity();
    return states;
  }

  DR_FUNCTION static States merge(States a, const States& b) {
    DR_UNROLL for (int i = 0; i < Vector; ++i)
      a.at[i] = Reducer::merge(a.at[i], b.at[i]);
    return a;
  }

  /// A list's states count positions within their own segment already.
  template <bool CountsAlongAxis = true>
  DR_FUNCTION void store(const States& states, u64 number, Segment segment) const {
    if (__builtin_expect(is_plain(states, segment.count), 1)) {
      store_plainly(states, number, segment.count);
    } else {
      store_fully<CountsAlongAxis>(states, number, segment);
    }
  }

  /// Whether the results are neighbours, and need no index, no scale, no value for an empty
  /// segment, and no more than the operation's shortcut, if it has one.
  [[nodiscard]] DR_FUNCTION bool is_plain([[maybe_unused]] const States& states, u64 count) const {
    bool plain =
        may_be_plain & (static_cast<u32>(smaller<u64>(count, 1U << 31)) >= least_plain_count_);
    if constexpr (has_shortcut_to_finish<Reducer>) {
      DR_UNROLL for (const State& state : states.at)
        plain &= ShortcutOf<Reducer>::template finishes<typename Full::Output>(state);
    }
    return plain;
  }

  DR_FUNCTION void store_plainly(const States& states, u64 number, u64 count) const {
    const i64 offset = place_of(DR_READ_ANEW(places_), number).offset;
    if constexpr (has_shortcut_to_finish<Reducer>) {
      store_values<typename ByShortcut<Full>::Type>(states, count, offset);
    } else if constexpr (may_be_plain) {
      // The compiler knows most of what an empty one needs.
      if (count == 0) return store_values<Full>(identities(), 0, offset);
      store_values<Full>(states, count, offset);
    }
  }

  template <bool CountsAlongAxis = true>
  DR_FUNCTION void store_fully(States states, u64 number, Segment segment) const {
    const auto& bound = DR_READ_ANEW(bound_);
    const Places& places = DR_READ_ANEW(places_);
    Place<i64> place = place_of(places, number);
    const auto before = static_cast<Index>(places.finishing.backwards != 0
                                               ? places.length - segment.start - segment.count
                                               : segment.start);
    // The states move up in turn, since picking one by number would put them all into memory.
    DR_ROLLED for (u32 column = 0; column < Vector; ++column) {
      const State own = Reducer::renumbered(
          states.at[0], [&](Index at) { return CountsAlongAxis ? at - before : at; });
      if (column >= shared_) segments::store<Reducer>(own, bound, places.finishing, segment, place);
      DR_UNROLL for (int i = 0; i + 1 < Vector; ++i)
        states.at[i] = states.at[i + 1];
      place = {place.offset + places.columns.stride, place.tag + places.columns.tag_stride};
    }
  }

 private:
  using Full = typename Reducer::Results;
  static constexpr bool may_be_plain = !Config::tracks_positions && !Config::notes_selection;

  [[nodiscard]] DR_FUNCTION Place<i64> place_of(const Places& places, u64 segment) const {
    return {first_.offset + static_cast<i64>(segment) * places.value_stride,
            first_.tag + static_cast<i64>(segment) * places.index_stride};
  }

  template <class Results>
  DR_FUNCTION void store_values(const States& states, u64 count, i64 offset) const {
    const Totals totals{count, 0};
    if (Vector == 1 || (static_cast<u32>(places_.packs) != 0) & Reducer::outputs_aligned(bound_)) {
      Results::store_pack(states.at, totals, bound_.destinations, offset);
      return;
    }
    // A shared column goes where the last then overwrites it. With a branch for each, their
    // finishes could not overlap.
    DR_UNROLL for (u32 i = 0; i < Vector; ++i) {
      const State own[1] = {states.at[i]};
      Results::store_pack(own, totals, bound_.destinations,
                          offset + (i < DR_IN_ORDER(shared_) ? Vector - 1 : i));
    }
  }

  const typename Reducer::Bound& bound_;
  const Places& places_;
  Place<i64> first_;
  u32 shared_;
  u32 least_plain_count_;
};

}  // namespace dynreduce::kernels::gpu::ragged

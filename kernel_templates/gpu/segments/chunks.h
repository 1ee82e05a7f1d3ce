// What the kernels for segments share: the reading of positions, and the storing of results.
#pragma once

#include "kernel_templates/gpu/input.h"
#include "kernel_templates/gpu/segments/geometry.h"
#include "kernel_templates/segments/positions.h"
#include "kernel_templates/segments/store.h"

namespace dynreduce::kernels::gpu::ragged {

using segments::Segment;

/// One dimension of a grid may be too short for all the blocks.
DR_FUNCTION u64 block_number() {
  return u64{platform::split_index()} * platform::grid_blocks() + platform::block_index();
}

/// The thread's index, for code in a long loop. AMD's compiler would otherwise keep all that
/// follows from it in registers.
DR_FUNCTION u32 own_thread() { return DR_IN_ORDER(platform::thread_index()); }

template <class T>
DR_FUNCTION T* in_workspace(const Buffers& buffers, u64 bytes) {
  return reinterpret_cast<T*>(static_cast<u8*>(buffers.workspace) + bytes);
}

template <class T>
DR_FUNCTION T* in_shared(u64 bytes) {
  return reinterpret_cast<T*>(platform::shared_memory() + static_cast<u32>(bytes));
}

DR_FUNCTION Place<i64> place_of_column(const KeptWalk& walk, u64 column) {
  if (column == 0) return {0, 0};
  const Place<u64> place = locate(walk, column);
  return {static_cast<i64>(place.offset), static_cast<i64>(place.tag)};
}

/// An entry of the offsets or of `take`, whose loads have been issued and not yet awaited.
class PendingEntry {
 public:
  PendingEntry() = default;
  /// It is `otherwise` if it is not wanted, or if there is no such array.
  DR_FUNCTION PendingEntry(bool wanted, const u8* address, const segments::PositionArray& array,
                           u64 otherwise)
      : low_(static_cast<u32>(otherwise)), high_(static_cast<u32>(otherwise >> 32)) {
    load_if<4>(wanted & (static_cast<u32>(array.bytes) != 0), address, &low_);
    load_if<4>(wanted & (static_cast<u32>(array.bytes) == 8), address + 4, &high_);
  }
  DR_FUNCTION PendingEntry(bool wanted, const void* data, const segments::PositionArray& array,
                           u64 number, u64 otherwise)
      : PendingEntry(wanted,
                     static_cast<const u8*>(data) + static_cast<i64>(number) * step_of(array),
                     array, otherwise) {}

  /// In bytes.
  DR_FUNCTION static i64 step_of(const segments::PositionArray& array) {
    return array.stride * static_cast<u32>(array.bytes);
  }

  [[nodiscard]] DR_FUNCTION i64 value(const segments::PositionArray& array) const {
    const u32 high = static_cast<u32>(array.bytes) == 4 ? 0 - (low_ >> 31) : high_;
    return static_cast<i64>(u64{high} << 32 | low_);
  }

 private:
  u32 low_;
  u32 high_;
};

/// The part of a tile's value that belongs to one array.
template <class Reducer, int J>
DR_FUNCTION auto& part_of(typename Reducer::Value& value) {
  if constexpr (Reducer::arrays == 1) {
    return value;
  } else {
    return of_array<J>(value);
  }
}

/// Whether the operation has a cheaper way to add a tile, whose result tells if it was safe to take
/// (cpu/shortcuts.h).
template <class Reducer>
inline constexpr bool can_try_shortcut =
    Reducer::arrays == 1 && !Reducer::omit_nan && !Reducer::has_user_text &&
    requires { requires !Reducer::Results::Operation::Shortcut::always_serves; };

/// Adds a tile to each of a lane's states, by the shortcut if it Tries that.
template <class Reducer, bool Tries, int Vector>
DR_FUNCTION auto added(Pack<typename Reducer::State, Vector> states, const auto& tile_of,
                       typename Reducer::Parameters parameters) {
  DR_UNROLL for (int i = 0; i < Vector; ++i) {
    if constexpr (Tries) {
      states.at[i] = Reducer::Results::Operation::Shortcut::add_tile(states.at[i], tile_of(i));
    } else {
      states.at[i] = Reducer::add(states.at[i], tile_of(i), parameters);
    }
  }
  return states;
}

/// False if the tiles that gave these states have to be added again, without the shortcut.
template <class Reducer, bool Tried>
DR_FUNCTION bool has_served([[maybe_unused]] const auto& states) {
  bool served = true;
  if constexpr (Tried) {
    DR_UNROLL for (const auto& state : states.at)
      served &= Reducer::Results::Operation::Shortcut::has_served(state);
  }
  return served;
}

/// States count positions from the start of the axis, or backwards from its end.
template <class Reducer>
class Numbering {
 public:
  using Index = typename Reducer::Index;

  DR_FUNCTION Numbering(bool backwards, u64 length, u64 position)
      : step_(backwards ? ~Index{0} : Index{1}),
        first_(static_cast<Index>(backwards ? length - 1 - position : position)) {}
  DR_FUNCTION Numbering(const Places& places, u64 position)
      : Numbering(static_cast<u32>(places.finishing.backwards) != 0, places.length, position) {}

  [[nodiscard]] DR_FUNCTION Index of_row(u32 further) const { return first_ + further * step_; }

 private:
  Index step_;
  Index first_;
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
        least_plain_count_(static_cast<u32>(bound.buffers.scaled) != 0           ? ~0U
                           : places.finishing.filling != segments::Filling::none ? 1
                                                                                 : 0) {}

  /// One that numbers its segments from `segment` on, and whose lane lies so many columns further
  /// along the innermost kept axis.
  [[nodiscard]] DR_FUNCTION Outlet moved(u64 segment, u32 columns = 0) const {
    Outlet other = *this;
    other.first_ = place_of(places_, segment);
    other.first_.offset += columns * places_.columns.stride;
    other.first_.tag += columns * places_.columns.tag_stride;
    return other;
  }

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
  DR_FUNCTION void store(States states, u64 number, Segment segment) const {
    const auto& bound = DR_READ_ANEW(bound_);
    const Places& places = DR_READ_ANEW(places_);
    Place<i64> place = place_of(places, number);
    if constexpr (!Config::tracks_positions && !Config::notes_selection) {
      if (__builtin_expect(
              static_cast<u32>(smaller<u64>(segment.count, 1U << 31)) >= least_plain_count_, 1)) {
        // The compiler knows an empty one's results. Dividing by its count would take a slow path.
        if (segment.count == 0) return store_plainly(identities(), {0, 0}, place.offset);
        store_plainly(states, {segment.count, 0}, place.offset);
        return;
      }
    }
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
  [[nodiscard]] DR_FUNCTION Place<i64> place_of(const Places& places, u64 segment) const {
    return {first_.offset + static_cast<i64>(segment) * places.value_stride,
            first_.tag + static_cast<i64>(segment) * places.index_stride};
  }

  DR_FUNCTION void store_plainly(const States& states, const Totals& totals, i64 offset) const {
    if (Vector == 1 || (static_cast<u32>(places_.packs) != 0) & Reducer::outputs_aligned(bound_)) {
      Reducer::Results::store_pack(states.at, totals, bound_.destinations, offset);
      return;
    }
    DR_UNROLL for (u32 i = 0; i < Vector; ++i) {
      const State own[1] = {states.at[i]};
      if (i >= shared_)
        Reducer::Results::store_pack(own, totals, bound_.destinations,
                                     offset + i * places_.columns.stride);
    }
  }

  const typename Reducer::Bound& bound_;
  const Places& places_;
  Place<i64> first_;
  u32 shared_;
  /// Shorter segments are scaled or filled.
  u32 least_plain_count_;
};

}  // namespace dynreduce::kernels::gpu::ragged

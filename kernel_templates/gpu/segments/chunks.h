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

DR_FUNCTION void prefetch_start([[maybe_unused]] const auto& bound,
                                [[maybe_unused]] const Prefetch& wanted) {
#ifdef DR_HAS_PREFETCH
  // The first threads are about to search.
  if (block_number() >= wanted.blocks || platform::thread_index() != segment_threads - 1) return;
  const auto ask_for = [](const void* data, u64 step, u64 bytes) {
    const u32 unaligned = (0 - static_cast<u32>(reinterpret_cast<u64>(data))) % 16;
    if (bytes < 32) return;
    platform::prefetch(static_cast<const u8*>(data) + unaligned + block_number() * step,
                       static_cast<u32>(bytes) - (unaligned != 0 ? 16 : 0));
  };
  ask_for(bound.segments.offsets, wanted.offsets_bytes, wanted.offsets_bytes);
  ask_for(bound.buffers.input, wanted.input_step, wanted.input_bytes);
#endif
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
        shared_(columns.shared) {}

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

  /// `further` counts columns along the innermost kept axis. A list's states count positions within
  /// their own segment already.
  template <bool CountsAlongAxis = true>
  DR_FUNCTION void store(States states, u64 number, Segment segment, u32 further = 0) const {
    const auto& bound = DR_READ_ANEW(bound_);
    const Places& places = DR_READ_ANEW(places_);
    Place<i64> place{first_.offset + static_cast<i64>(number) * places.value_stride +
                         further * places.columns.stride,
                     first_.tag + static_cast<i64>(number) * places.index_stride +
                         further * places.columns.tag_stride};
    if constexpr (Vector > 1 && !Config::tracks_positions && !Config::notes_selection) {
      const bool is_plain =
          (segment.count > 0) | (places.finishing.filling == segments::Filling::none);
      if (__builtin_expect(is_plain & (static_cast<u32>(bound.buffers.scaled) == 0), 1)) {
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
  DR_FUNCTION void store_plainly(const States& states, const Totals& totals, i64 offset) const {
    if ((static_cast<u32>(places_.packs) != 0) & Reducer::outputs_aligned(bound_)) {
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
};

}  // namespace dynreduce::kernels::gpu::ragged

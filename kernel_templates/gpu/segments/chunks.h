// What the kernels for segments share: a chunk's extent, its carries, and the storing of results.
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

template <class T>
DR_FUNCTION T* in_workspace(const Buffers& buffers, u64 bytes) {
  return reinterpret_cast<T*>(static_cast<u8*>(buffers.workspace) + bytes);
}

DR_FUNCTION void prefetch_input([[maybe_unused]] const Buffers& buffers,
                                [[maybe_unused]] const Prefetch& prefetch) {
#ifdef DR_HAS_PREFETCH
  if (block_number() >= prefetch.blocks || platform::thread_index() != 0) return;
  const auto* const input = static_cast<const u8*>(buffers.input);
  platform::prefetch(
      input + (0 - reinterpret_cast<u64>(input)) % 16 + block_number() * prefetch.block_bytes,
      static_cast<u32>(prefetch.block_bytes));
#endif
}

DR_FUNCTION Place<i64> place_of_column(const KeptWalk& walk, u64 column) {
  if (column == 0) return {0, 0};
  const Place<u64> place = locate(walk, column);
  return {static_cast<i64>(place.offset), static_cast<i64>(place.tag)};
}

/// The bounds hold even where unchecked offsets fall.
struct Chunk {
  DR_FUNCTION Chunk(const Buffers& buffers, const Chunks& chunks, u64 number) {
    const Cut* const cuts = in_workspace<Cut>(buffers, 0) + number;
    const Cut from = cuts[0];
    const Cut to = cuts[1];
    segment = from.segment;
    first = from.position;
    rows = static_cast<u32>(smaller(larger(to.position, first) - first, chunks.rows));
    ends = static_cast<u32>(smaller(larger(to.segment, segment) - segment, chunks.ends));
    has_head = from.carries != 0;
    leaves_carry = to.carries != 0;
  }

  /// Counted from the chunk's first row, and held from `least` to its end.
  [[nodiscard]] DR_FUNCTION u32 border_at(i64 offset, u32 least) const {
    const auto from_first = larger(offset, static_cast<i64>(first)) - static_cast<i64>(first);
    return larger(static_cast<u32>(smaller<i64>(from_first, rows)), least);
  }

  u64 segment;
  u64 first;
  u32 rows;
  u32 ends;
  /// Whether its first segment began earlier, and whether its last goes on.
  bool has_head;
  bool leaves_carry;
};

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

/// Numbers a tile's elements, of which the first `count` are present. States count positions from
/// the start of the axis, or backwards from its end. The rest must hold the Reducer's filler.
template <class Reducer, class AnyTile>
DR_FUNCTION void number_rows(AnyTile& tile, const Places& places, u64 first, u32 count) {
  using Index = typename Reducer::Index;
  const bool backwards = static_cast<u32>(places.finishing.backwards) != 0;
  const auto position = static_cast<Index>(backwards ? places.length - 1 - first : first);
  DR_UNROLL for (u32 i = 0; i < AnyTile::size; ++i) {
    tile.positions[i] = position + i * (backwards ? ~Index{0} : Index{1});
    tile.present[i] = Reducer::padded || i < count;
  }
}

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

  /// `further` counts columns along the innermost kept axis. A list's states count positions within
  /// their own segment already.
  template <bool CountsAlongAxis = true>
  DR_FUNCTION void store(States states, u64 number, Segment segment, u32 further = 0) const {
    Place<i64> place{first_.offset + static_cast<i64>(number) * places_.value_stride +
                         further * places_.columns.stride,
                     first_.tag + static_cast<i64>(number) * places_.index_stride +
                         further * places_.columns.tag_stride};
    if constexpr (Vector > 1 && !Config::tracks_positions && !Config::notes_selection) {
      const bool is_plain =
          (segment.count > 0) | (places_.finishing.filling == segments::Filling::none);
      if (__builtin_expect(is_plain & (static_cast<u32>(bound_.buffers.scaled) == 0), 1)) {
        store_plainly(states, {segment.count, 0}, place.offset);
        return;
      }
    }
    const auto before = static_cast<Index>(places_.finishing.backwards != 0
                                               ? places_.length - segment.start - segment.count
                                               : segment.start);
    // The states move up in turn, since picking one by number would put them all into memory.
    DR_ROLLED for (u32 column = 0; column < Vector; ++column) {
      const State own = Reducer::renumbered(
          states.at[0], [&](Index at) { return CountsAlongAxis ? at - before : at; });
      if (column >= shared_)
        segments::store<Reducer>(own, bound_, places_.finishing, segment, place);
      DR_UNROLL for (int i = 0; i + 1 < Vector; ++i)
        states.at[i] = states.at[i + 1];
      place = {place.offset + places_.columns.stride, place.tag + places_.columns.tag_stride};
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

// What the kernels for segments share: the reading of positions, and the adding of tiles.
#pragma once

#include "kernel_templates/gpu/input.h"
#include "kernel_templates/gpu/segments/geometry.h"
#include "kernel_templates/ops/shortcuts.h"
#include "kernel_templates/segments/positions.h"

namespace dynreduce::kernels::gpu::ragged {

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

/// Whether the operation has a cheaper way to add a tile, whose result tells if it was safe to
/// take.
template <class Reducer>
inline constexpr bool can_try_shortcut = requires { requires !ShortcutOf<Reducer>::always_serves; };

/// Adds a tile to each of a lane's states, by the shortcut if it Tries that.
template <class Reducer, bool Tries, int Vector>
DR_FUNCTION auto added(Pack<typename Reducer::State, Vector> states, const auto& tile_of,
                       typename Reducer::Parameters parameters) {
  DR_UNROLL for (int i = 0; i < Vector; ++i) {
    if constexpr (Tries) {
      states.at[i] = ShortcutOf<Reducer>::add_tile(states.at[i], tile_of(i));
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
      served &= ShortcutOf<Reducer>::has_served(state);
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

}  // namespace dynreduce::kernels::gpu::ragged

// Vector code takes both sides of every branch in an operation, so it gains most from a Shortcut
// (ops/shortcuts.h). That serves a block if it serves every lane.
#pragma once

#include "kernel_templates/cpu/states.h"
#include "kernel_templates/ops/shortcuts.h"
#include "kernel_templates/platform/host_vectors.h"

namespace dynreduce::kernels::cpu {

/// Whether `lane < count`, compared in numbers as wide as a Value. A loop's counter is narrower,
/// and vectors of mixed widths need packing.
template <class Value>
DR_FUNCTION bool is_among_first(i32 lane, i32 count) {
  using Number = SignedOf<Value>;
  static constexpr Number numbers[block_lanes] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
  return numbers[lane] < count;
}

/// Flags as wide as the numbers that the Shortcut tests need no packing.
template <class Shortcut, int Lanes>
DR_FUNCTION bool holds_in_all(const auto& holds_in_lane) {
  using Flag = SignedOf<typename Shortcut::Tested>;
  alignas(64) Flag holds[Lanes];
  DR_EACH_LANE
  for (i32 i = 0; i < Lanes; ++i) holds[i] = holds_in_lane(i) ? -1 : 0;
  return platform::all_set(holds);
}

/// For states of two fields. GCC does not vectorise a choice between whole ones.
template <class State>
DR_FUNCTION State chosen_state(bool takes_first, State first, State second) {
  auto& [a, b] = first;
  auto& [other_a, other_b] = second;
  return {takes_first ? +a : +other_a, takes_first ? +b : +other_b};
}

/// Sets so many states, from lane `first` on, to each lane's earlier state and its tile.
template <class Reducer, int Lanes>
DR_FUNCTION void add_tiles(const auto& tile_of, const auto& state_of,
                           States<typename Reducer::State> states, i64 first,
                           typename Reducer::Parameters parameters) {
  using Shortcut = ShortcutOf<Reducer>;
  const auto set_each = [&](const auto& added) DR_LAMBDA {
    DR_EACH_LANE
    for (i32 i = 0; i < Lanes; ++i) states.set(first + i, added(i));
  };
  const auto in_full = [&](i32 i)
                           DR_LAMBDA { return Reducer::add(state_of(i), tile_of(i), parameters); };
  const auto quickly = [&]<class Own = Shortcut>(i32 i)
                           DR_LAMBDA { return Own::add_tile(state_of(i), tile_of(i)); };
  if constexpr (requires { Shortcut::serves(state_of(0), tile_of(0)); }) {
    const auto serves = [&](i32 i) DR_LAMBDA { return Shortcut::serves(state_of(i), tile_of(i)); };
    bool is_usual = false;
    if constexpr (requires { Shortcut::is_usual(tile_of(0)); })
      is_usual = holds_in_all<Shortcut, Lanes>(
          [&](i32 i) DR_LAMBDA { return Shortcut::is_usual(tile_of(i)); });
    if (__builtin_expect(is_usual, 1) || holds_in_all<Shortcut, Lanes>(serves)) [[likely]] {
      set_each(quickly);
    } else {
      set_each(in_full);
    }
  } else if constexpr (requires { requires Shortcut::always_serves; }) {
    set_each(quickly);
  } else if constexpr (requires { Shortcut::has_served(state_of(0)); }) {
    alignas(64) u8 bytes[Lanes * sizeof(typename Reducer::State)];
    const States<typename Reducer::State> tried{bytes, Lanes};
    const auto has_served = [&](i32 i) DR_LAMBDA {
      tried.set(i, quickly(i));
      return Shortcut::has_served(tried.get(i));
    };
    if (holds_in_all<Shortcut, Lanes>(has_served)) [[likely]] {
      set_each([&](i32 i) DR_LAMBDA { return tried.get(i); });
    } else {
      // A lane's bits must not depend on its neighbours, which may lie in the gaps of a view.
      set_each([&](i32 i) DR_LAMBDA {
        return chosen_state(Shortcut::has_served(tried.get(i)), tried.get(i), in_full(i));
      });
    }
  } else {
    set_each(in_full);
  }
}

}  // namespace dynreduce::kernels::cpu

// Vector code takes both sides of every branch in an operation. Where one side is rare and costly,
// the operation can offer the other as a Shortcut, which serves a block if it serves every lane.
// It names the type of the numbers that it tests as `Tested`, and has some of these:
//
//   add_tile(state, tile)    with serves(state, tile), if the result then has the usual bits; else
//                            with has_served(its result), or `always_serves`
//   is_usual(tile)           a quicker test than `serves`, which is tried first and implies it
//   finish(state, summary)   with finishes<Out>(state); the result must have the usual bits
//   often_refuses            declared where usual data fails `finishes` too, so that the full
//                            finish must also be vector code
#pragma once

#include "kernel_templates/cpu/states.h"
#include "kernel_templates/ops/reducer.h"
#include "kernel_templates/platform/host_vectors.h"

namespace dynreduce::kernels::cpu {

/// Only a built-in operation that is alone, and sees the elements as they are, can take one.
template <class Reducer>
struct ShortcutOf {};

template <class Reducer>
  requires(Reducer::arrays == 1 && !Reducer::omit_nan && !Reducer::has_user_text &&
           requires { typename Reducer::Results::Operation::Shortcut; })
struct ShortcutOf<Reducer> : Reducer::Results::Operation::Shortcut {};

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

/// An operation that wraps another inherits its Shortcut, but finishes otherwise. So a Shortcut
/// that can finish names its own operation as `Finished`.
template <class Reducer>
inline constexpr bool has_shortcut_to_finish = requires(typename Reducer::State state) {
  requires is_same<typename ShortcutOf<Reducer>::Finished, typename Reducer::Results::Operation>;
  ShortcutOf<Reducer>::template finishes<typename Reducer::Results::Output>(state);
};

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

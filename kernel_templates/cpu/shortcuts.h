// Vector code takes both sides of every branch in an operation. Where one side is rare and costly,
// the operation can offer the other as a Shortcut, which serves a block if it serves every lane.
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

template <class Test>
DR_FUNCTION bool holds_in_block(const Test& holds_in_lane) {
  alignas(64) i32 refusals[block_lanes];
  DR_EACH_LANE
  for (i32 i = 0; i < block_lanes; ++i) refusals[i] = holds_in_lane(i) ? 0 : -1;
  return !platform::any_set(refusals);
}

template <class Shortcut>
DR_FUNCTION bool serves_block(const auto& state_of, const auto& tile_of) {
  if constexpr (requires { requires Shortcut::always_serves; }) return true;
  return holds_in_block([&](i32 i) DR_LAMBDA { return Shortcut::serves(state_of(i), tile_of(i)); });
}

/// An operation that wraps another, and so finishes otherwise, inherits a Shortcut that does not
/// fit.
template <class Reducer>
inline constexpr bool has_shortcut_to_finish = requires(typename Reducer::State state) {
  ShortcutOf<Reducer>::finishes(state);
  requires is_same<decltype(ShortcutOf<Reducer>::finish(state, {})),
                   decltype(Reducer::Results::Operation::finish(state, {}))>;
};

/// For a block that the shortcut does not serve. Each lane that it does serve still takes it, or
/// its bits would depend on its neighbours, which may lie in the gaps of a view.
template <class Reducer>
DR_FUNCTION void add_by_both_ways(States<typename Reducer::State> states, i64 first,
                                  const auto& state_of, const auto& tile_of) {
  using Shortcut = ShortcutOf<Reducer>;
  using State = typename Reducer::State;
  DR_EACH_LANE
  for (i32 i = 0; i < block_lanes; ++i) {
    State state = Reducer::add(state_of(i), tile_of(i), {});
    if constexpr (!requires { Shortcut::gives_same_bits; }) {
      State quick = Shortcut::add_tile(state_of(i), tile_of(i));
      const bool serves = Shortcut::serves(state_of(i), tile_of(i));
      // Field by field, since GCC does not vectorise a choice between whole states.
      auto& [a, b] = state;
      const auto& [quick_a, quick_b] = quick;
      a = serves ? +quick_a : +a;
      b = serves ? +quick_b : +b;
    }
    states.set(first + i, state);
  }
}

}  // namespace dynreduce::kernels::cpu

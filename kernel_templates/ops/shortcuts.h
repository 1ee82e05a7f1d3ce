// Where an operation guards against something rare and costly, it can offer the usual case as a
// Shortcut. The CPU's kernels take it, and so do the GPU's for segments, which finish many states.
// It names the type of the numbers that it tests as `Tested`, and has some of these:
//
//   add_tile(state, tile)    with serves(state, tile), if the result then has the usual bits; else
//                            with has_served(its result), or `always_serves`. A GPU asks only after
//                            many tiles, so a later one must not hide a failure that matters
//   is_usual(tile)           a quicker test than `serves`, which is tried first and implies it
//   finish(state, summary)   with finishes<Out>(state); the result must have the usual bits on
//                            the CPU, and on a GPU may differ in the last
//   often_refuses            declared where usual data fails `finishes` too, so that the full
//                            finish must also be vector code
#pragma once

#include "kernel_templates/ops/reducer.h"

namespace dynreduce::kernels {

/// Only a built-in operation that is alone, and sees the elements as they are, can take one.
template <class Reducer>
struct ShortcutOf {};

template <class Reducer>
  requires(Reducer::arrays == 1 && !Reducer::omit_nan && !Reducer::has_user_text &&
           requires { typename Reducer::Results::Operation::Shortcut; })
struct ShortcutOf<Reducer> : Reducer::Results::Operation::Shortcut {};

/// An operation that wraps another inherits its Shortcut, but finishes otherwise. So a Shortcut
/// that can finish names its own operation as `Finished`.
template <class Reducer>
inline constexpr bool has_shortcut_to_finish = requires(typename Reducer::State state) {
  requires is_same<typename ShortcutOf<Reducer>::Finished, typename Reducer::Results::Operation>;
  ShortcutOf<Reducer>::template finishes<typename Reducer::Results::Output>(state);
};

}  // namespace dynreduce::kernels

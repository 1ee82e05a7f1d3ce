// An operation may have a Guess: a cheaper one, from whose state its own follows for usual data.
// A task tries that on each span. From the first span on where it fails, it takes the operation.
//
//   row            sum   squares   mean^2   variance
//   -1 0 4         3     17        1        4.7        the guess holds
//   999 1000 1004  3003  3006017   1e6      4.7        too much cancels
#pragma once

#include "kernel_templates/cpu/states.h"
#include "kernel_templates/ops/reducer.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
using GuessOf = typename Reducer::Results::Operation::Guess;

/// As with a Shortcut, the operation must be alone and see the elements as they are.
template <class Reducer>
inline constexpr bool has_guess =
    Reducer::arrays == 1 && !Reducer::omit_nan && !Reducer::has_user_text &&
    !is_integer<typename Reducer::Element> && requires { typename GuessOf<Reducer>; };

/// The same kernel, for the guess.
template <class Config>
struct GuessingConfig : Config {
  struct Computation : Config::Reducer::Settings {
    using Results = Result<GuessOf<typename Config::Reducer>, float, void, Conversion::usual>;
  };
  using Reducer = kernels::Reducer<Computation>;
};

/// Sets the states from the guesses, and returns whether all of those hold.
template <class Reducer>
DR_SHARED bool confirm_guesses(States<typename Reducer::State> states,
                               States<typename GuessOf<Reducer>::State> guesses, i64 outputs,
                               u64 count) {
  using Guess = GuessOf<Reducer>;
  DR_ROLLED for (i64 first = 0; first < outputs; first += block_lanes) {
    const auto left = static_cast<i32>(outputs - first);
    alignas(64) i32 failures[block_lanes];
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      const auto guess = guesses.get(first + i);
      states.set(first + i, Guess::as_state(guess, count));
      failures[i] = (i >= left) | Guess::holds(guess, count) ? 0 : -1;
    }
    if (platform::any_set(failures)) return false;
  }
  return true;
}

}  // namespace dynreduce::kernels::cpu

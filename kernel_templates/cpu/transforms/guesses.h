// An operation may have a Guess: a cheaper one, from whose state its own follows for usual data.
// A task tries that on each span. From the first span on where it fails, it takes the operation.
//
//   row            sum   squares   mean^2   variance
//   -1 0 4         3     17        1        4.7        the guess holds
//   999 1000 1004  3003  3006017   1e6      4.7        too much cancels
#pragma once

#include "kernel_templates/cpu/spans.h"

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
    alignas(64) i32 holds[block_lanes];
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      const auto guess = guesses.get(first + i);
      states.set(first + i, Guess::as_state(guess, count));
      holds[i] = (i >= left) | Guess::holds(guess, count) ? -1 : 0;
    }
    if (!platform::all_set(holds)) return false;
  }
  return true;
}

/// The elements of one output that lie before this tile.
DR_FUNCTION i64 elements_before(const SpanGeometry& geometry, i64 tile) {
  tile = smaller(tile, geometry.tiles);
  const i64 steps = tile / geometry.run_tiles * geometry.run_length +
                    tile % geometry.run_tiles * tile_steps * geometry.ways;
  return steps * geometry.inner_length;
}

/// Reduces one split of each span in a group, with the SpanKernel Reducing<Config>. It calls
/// `finish` with the states, the first output and the number of outputs.
template <class Config, template <class> class Reducing, class Finish>
DR_FUNCTION void each_reduced_span(const typename Config::Reducer::Bound& bound,
                                   const GeometryOf<typename Config::Reducer>& geometry, i64 group,
                                   i64 split, const Finish& finish) {
  using Reducer = typename Config::Reducer;
  Cascade<Reducer> cascade;
  i64 first_unfinished = 0;
  if constexpr (has_guess<Reducer>) {
    using Guessing = Reducing<GuessingConfig<Config>>;
    typename Guessing::OwnAccess access(geometry);
    Cascade<typename GuessingConfig<Config>::Reducer> guesses;
    const i64 count = elements_before(geometry, (split + 1) * geometry.split_tiles) -
                      elements_before(geometry, split * geometry.split_tiles);
    bool holds = true;
    each_span(geometry, group, [&](i64 first, i64 outputs) DR_LAMBDA {
      if (!holds) return;
      const auto guessed =
          Guessing::reduce_span(guesses, access, bound, geometry, first, outputs, split);
      holds = confirm_guesses<Reducer>(cascade.lowest(), guessed, outputs, count);
      if (!holds) return;
      finish(cascade.lowest(), first, outputs);
      first_unfinished = first + outputs;
    });
    if (holds) return;
  }
  typename Reducing<Config>::OwnAccess access(geometry);
  each_span(geometry, group, [&](i64 first, i64 outputs) DR_LAMBDA {
    if (first < first_unfinished) return;
    finish(Reducing<Config>::reduce_span(cascade, access, bound, geometry, first, outputs, split),
           first, outputs);
  });
}

}  // namespace dynreduce::kernels::cpu

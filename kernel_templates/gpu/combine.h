// Merging the states of neighbouring threads.
#pragma once

#include "kernel_templates/common/elements.h"

namespace dynreduce::kernels::gpu {

template <class State>
struct WordsOf {
  static constexpr int count = sizeof(State) / 4;
  u32 at[count];
};

/// Pairwise, so that a batch lengthens a chain of roundings by little.
template <class Reducer, int N, int Half = N / 2>
DR_FUNCTION typename Reducer::State merge_batch(typename Reducer::State (&states)[N]) {
  DR_UNROLL for (int i = 0; i < Half; ++i)
    states[i] = Reducer::merge(states[i], states[i + Half]);
  if constexpr (Half > 1) return merge_batch<Reducer, N, Half / 2>(states);
  return states[0];
}

/// Merges within each group of `lanes`, a power of two up to the wave's width. The whole wave
/// calls.
template <class Reducer, class State>
DR_FUNCTION State merge_in_wave(State state, u32 lanes) {
  const auto merge_across = [&](u32 distance) {
    auto words = platform::bit_cast<WordsOf<State>>(state);
    DR_UNROLL for (u32& word : words.at)
      word = platform::exchange(word, distance);
    state = Reducer::merge(state, platform::bit_cast<State>(words));
  };
  // Unrolling shortens the end of a small reduction, but large merges would compile slowly.
  if constexpr (sizeof(State) <= 8) {
    DR_UNROLL for (u32 distance = 1; distance < platform::wave_width; distance *= 2) {
      if (distance >= lanes) break;
      merge_across(distance);
    }
  } else {
    DR_ROLLED for (u32 distance = 1; distance < lanes; distance *= 2)
      merge_across(distance);
  }
  return state;
}

/// Deals outputs to teams of at most a wave. Each thread's `gather(output, lane, lanes)` returns
/// its part of the state, and one thread calls `put(output, state)`. Whole waves call.
template <class Reducer, class Gather, class Put>
DR_FUNCTION void merge_outputs(u32 outputs, u32 lane_shift, const Gather& gather, const Put& put) {
  const u32 lanes = 1U << lane_shift;
  const u32 lane = platform::thread_index() & (lanes - 1);
  const u32 teams = platform::block_threads() >> lane_shift;
  // A wave stays together, since its lanes exchange states.
  const u32 team_in_wave = platform::thread_index() % platform::wave_width >> lane_shift;
  DR_ROLLED for (u32 output = platform::thread_index() >> lane_shift;
                 output - team_in_wave < outputs; output += teams) {
    const auto state =
        merge_in_wave<Reducer>(gather(smaller(output, outputs - 1), lane, lanes), lanes);
    if (lane == 0 && output < outputs) put(output, state);
  }
}

/// Like merge_in_wave, for groups up to the block's size, whose first threads get the results. The
/// whole block calls, and the start of shared memory holds one state for each wave.
template <class Reducer, class State>
DR_FUNCTION State merge_in_block(State state, u32 lanes) {
  constexpr u32 wave_width = platform::wave_width;
  state = merge_in_wave<Reducer>(state, smaller(lanes, wave_width));
  if (lanes <= wave_width) return state;

  auto* const of_waves = reinterpret_cast<State*>(platform::shared_memory());
  const u32 thread = platform::thread_index();
  if (thread % wave_width == 0) of_waves[thread / wave_width] = state;
  platform::barrier();
  const u32 lane = thread & (lanes - 1);
  const u32 waves = lanes / wave_width;
  if (lane >= wave_width) return state;
  if (lane < waves) state = of_waves[thread / wave_width + lane];
  return merge_in_wave<Reducer>(state, waves);
}

}  // namespace dynreduce::kernels::gpu

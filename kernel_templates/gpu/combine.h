// Merging the states of neighbouring threads.
#pragma once

#include "kernel_templates/common/elements.h"

namespace dynreduce::kernels::gpu {

template <class State>
struct WordsOf {
  static constexpr int count = sizeof(State) / 4;
  u32 at[count];
};

/// A state in an array that starts at a multiple of 16 bytes, which so takes the widest accesses.
template <class State>
DR_FUNCTION Pack<State, 1>& whole_state_at(void* address) {
  return *static_cast<Pack<State, 1>*>(address);
}

/// Pairwise, so that a batch lengthens a chain of roundings by little.
template <class Reducer, int N, int Half = N / 2>
DR_FUNCTION typename Reducer::State merge_batch(typename Reducer::State (&states)[N]) {
  DR_UNROLL for (int i = 0; i < Half; ++i)
    states[i] = Reducer::merge(states[i], states[i + Half]);
  if constexpr (Half > 1) return merge_batch<Reducer, N, Half / 2>(states);
  return states[0];
}

/// The state of the lane whose number is this one's xor `distance`.
template <class State>
DR_FUNCTION State exchanged(State state, u32 distance) {
  auto words = platform::bit_cast<WordsOf<State>>(state);
  DR_UNROLL for (u32& word : words.at)
    word = platform::exchange(word, distance);
  return platform::bit_cast<State>(words);
}

template <class Reducer, class State>
DR_FUNCTION State merged_across(State state, u32 distance) {
  return Reducer::merge(state, exchanged(state, distance));
}

/// The steps from First to before End. One that `lanes` does not need is taken and then dropped.
template <class Reducer, u32 First, u32 End, class State>
DR_FUNCTION State merged_straight(State state, u32 lanes) {
  DR_UNROLL for (u32 distance = First; distance < End; distance *= 2) {
    if (DR_STATIC && distance >= lanes) break;
    const State merged = merged_across<Reducer>(state, distance);
    state = distance < lanes ? merged : state;
  }
  return state;
}

/// Merges within each group of `lanes`, a power of two, or within the wave if that is smaller. The
/// whole wave calls. A branch takes as long as a step does, so small states take the first steps,
/// up to Usual lanes, whether they need them or not, and one branch decides on all the rest.
template <class Reducer, u32 Usual, class State>
DR_FUNCTION State merge_in_wave(State state, u32 lanes) {
  if constexpr (sizeof(State) <= 8) {
    state = merged_straight<Reducer, 1, Usual>(state, lanes);
    if (lanes > Usual) state = merged_straight<Reducer, Usual, platform::wave_width>(state, lanes);
  } else {
    DR_ROLLED for (u32 distance = 1; distance < smaller(lanes, platform::wave_width); distance *= 2)
      state = merged_across<Reducer>(state, distance);
  }
  return state;
}

/// The whole block calls, and its first thread gets the result. Only the first `holders` threads
/// have other states than the identity. The waves are a power of two, and `of_waves` is shared
/// memory for a state of each.
template <class Reducer, class State>
DR_FUNCTION State
merge_in_block(State state, u32 holders = platform::block_threads(),
               State* of_waves = reinterpret_cast<State*>(platform::shared_memory())) {
  constexpr u32 width = platform::wave_width;
  const u32 thread = platform::thread_index();
  // The second turn merges the waves' states. As a loop, both share their code.
  DR_ROLLED for (u32 lanes = holders;; lanes = platform::block_threads() / width) {
    if (thread / width * width < lanes) state = merge_in_wave<Reducer, 8>(state, lanes);
    if (lanes <= width) return state;
    if (thread % width == 0) of_waves[thread / width] = state;
    platform::barrier();
    state = of_waves[thread & (platform::block_threads() / width - 1)];
  }
}

}  // namespace dynreduce::kernels::gpu

// The later launch of a split reduction. A team of threads merges each output's partial states.
//
// An output of 4,000 elements in 4 splits, and a team of 2:
//
//   elements             0-999   1000-1999   2000-2999   3000-3999
//   state in workspace   s0      s1          s2          s3
//   merged by            t0      t1          t0          t1          t0 + t1 -> the output
#pragma once

#include "kernel_templates/gpu/input.h"
#include "kernel_templates/gpu/teams.h"

namespace dynreduce::kernels::gpu {

template <class Config, int MaxAxes>
struct MergeKernel {
  using Geometry = MergeGeometry<MaxAxes>;
  using Reducer = typename Config::Reducer;
  using Index = typename Reducer::Index;
  using State = typename Reducer::State;
  static constexpr int loads = Config::loads;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    run_teams<Reducer, true>(
        bound, geometry.teams, geometry.outlet, geometry.map, [&](const Share<Index>& share) {
          State state = Reducer::identity();
          Index split = share.first;
          DR_ROLLED do {
            // A small merge is all latency, so its addresses are ready before it waits.
            const State* const first =
                states_in_workspace<State>(bound.buffers, geometry.source) +
                (share.output * static_cast<Index>(geometry.source.output_stride) +
                 split * static_cast<Index>(geometry.source.split_stride));
            const Index step = share.step * static_cast<Index>(geometry.source.split_stride);
            const u8* addresses[loads];
            DR_UNROLL for (u32 i = 0; i < loads; ++i)
              addresses[i] = pinned(reinterpret_cast<const u8*>(first + i * step));

            if (split == share.first) platform::await_earlier_work();
            // The two hints are for a state's padding. Without them, AMD's compiler takes it from
            // the load before, or gives its register to the next, and either way waits between
            // loads.
            const auto absent =
                DR_IN_ORDER(platform::bit_cast<WordsOf<State>>(Reducer::identity()));
            WordsOf<State> loaded[loads];
            DR_UNROLL for (u32 i = 0; i < loads; ++i)
              loaded[i] = state_if(split + i * share.step < share.end, addresses[i], absent);
            State batch[loads];
            DR_UNROLL for (u32 i = 0; i < loads; ++i)
              batch[i] = platform::bit_cast<State>(DR_IN_ORDER(loaded[i]));
            state = Reducer::merge(state, merge_batch<Reducer>(batch));
            split += loads * share.step;
          } while (split < share.end);
          return state;
        });
  }

 private:
  /// Returns `words` if the state is not wanted.
  DR_FUNCTION static WordsOf<State> state_if(bool wanted, const u8* address, WordsOf<State> words) {
    constexpr int piece = alignof(Pack<State, 1>);
    DR_UNROLL for (u32 at = 0; at < sizeof(State); at += piece)
      load_if<piece>(wanted, address + at, words.at + at / 4);
    return words;
  }
};

template <class Config>
using TunedMergeKernel = MergeKernel<Config, tuned_axes>;
template <class Config>
using GeneralMergeKernel = MergeKernel<Config, general_axes>;

}  // namespace dynreduce::kernels::gpu

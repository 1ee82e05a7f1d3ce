// The later launch of a split reduction. A team of threads merges each output's partial states.
#pragma once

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
        bound, geometry.teams, geometry.outlet, [&](const Share<Index>& share) {
          State state = Reducer::identity();
          platform::await_earlier_work();
          DR_ROLLED for (Index split = share.first; split < share.end;
                         split += loads * share.step) {
            State batch[loads];
            DR_UNROLL for (u32 i = 0; i < loads; ++i) {
              const Index own = split + i * share.step;
              const State partial = *partial_state<State>(
                  bound.buffers, geometry.source, share.output, smaller(own, share.end - 1));
              batch[i] = own < share.end ? partial : Reducer::identity();
            }
            state = Reducer::merge(state, merge_batch<Reducer>(batch));
          }
          return state;
        });
  }
};

template <class Config>
using TunedMergeKernel = MergeKernel<Config, tuned_axes>;
template <class Config>
using GeneralMergeKernel = MergeKernel<Config, general_axes>;

}  // namespace dynreduce::kernels::gpu

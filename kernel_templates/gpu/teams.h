// The frame of the kernels in which a team of threads shares the items of one output.
#pragma once

#include "kernel_templates/gpu/sink.h"

namespace dynreduce::kernels::gpu {

/// One thread's part: the items first, first + step, ... below `end`, of which there may be none.
template <class Index>
struct Share {
  Index output;
  Index first;
  Index step;
  Index end;
};

/// `reduce(share)` returns the state of a thread's items. It must await earlier work, whether or
/// not there are any. With Strided, the grid may have fewer blocks than the outputs need.
template <class Reducer, bool Strided, int MaxAxes, class Reduce>
DR_FUNCTION void run_teams(const typename Reducer::Bound& bound, const Teams& teams,
                           const Outlet<MaxAxes>& outlet, const Reduce& reduce) {
  using Index = typename Reducer::Index;
  const auto lane_shift = static_cast<u32>(teams.lane_shift);
  const u32 lanes = 1U << lane_shift;
  const u32 lane = platform::thread_index() & (lanes - 1);
  const u32 team = platform::thread_index() >> lane_shift;
  const u32 block_teams = platform::block_threads() >> lane_shift;
  const auto outputs = static_cast<Index>(teams.outputs);
  const Index start = platform::split_index() * static_cast<Index>(teams.items_per_split);
  const Index end = smaller<Index>(start + teams.items_per_split, teams.items);

  Index first = static_cast<Index>(platform::block_index()) * block_teams;
  DR_ROLLED while (true) {
    const auto count = static_cast<u32>(smaller<Index>(block_teams, outputs - first));
    const Sink<Reducer, MaxAxes, !Strided> sink(bound, outlet, first, count);
    auto state = reduce(
        Share<Index>{first + team, start + lane, DR_PER_LANE(lanes), team < count ? end : 0});
    state = merge_in_block<Reducer>(state, lanes);
    if (lane == 0 && team < count) sink.put(team, state);
    sink.close();

    first += static_cast<Index>(platform::grid_blocks()) * block_teams;
    if (!Strided || first >= outputs) return;
    platform::barrier();
  }
}

}  // namespace dynreduce::kernels::gpu

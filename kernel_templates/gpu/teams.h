// The frame of the kernels in which a team of threads shares the items of one output.
#pragma once

#include "kernel_templates/gpu/inbox.h"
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

/// Merges the states of a team's waves, into the team's first thread. In a cluster the team is a
/// whole block, and the first block's team gets the states of all. The whole block calls.
template <class Reducer, bool Clusters, class State>
DR_FUNCTION State merge_waves(State state, u32 lane, u32 waves, const Inbox<State>& inbox) {
  constexpr u32 wave_width = platform::wave_width;
  auto* const of_waves = reinterpret_cast<State*>(platform::shared_memory() + inbox_header_bytes);
  const u32 wave = platform::thread_index() / wave_width;
  if (Clusters && inbox.exists()) {
    const u32 earlier = platform::split_index() * (platform::block_threads() / wave_width);
    inbox.await_all_open();
    if (lane % wave_width == 0) inbox.send(earlier + wave, state);
    if (earlier + wave != 0) return state;
    inbox.await();
    state = Reducer::identity();
    DR_ROLLED for (u32 next = lane; next < waves; next += wave_width)
      state = Reducer::merge(state, of_waves[next]);
  } else {
    if (lane % wave_width == 0) of_waves[wave] = state;
    platform::barrier();
    state = lane < waves ? of_waves[wave + lane] : Reducer::identity();
  }
  return merge_in_wave<Reducer, 8>(state, waves);
}

/// `reduce(share)` returns the state of a thread's items. It must await earlier work, whether or
/// not there are any. With Strided, the grid may have fewer blocks than the outputs need, and has
/// no clusters.
template <class Reducer, bool Strided, int MaxAxes, class Reduce>
DR_FUNCTION void run_teams(const typename Reducer::Bound& bound, const Teams& teams,
                           const Outlet& outlet, const OutputMap<MaxAxes>& map,
                           const Reduce& reduce) {
  using Index = typename Reducer::Index;
  const auto lane_shift = static_cast<u32>(teams.lane_shift);
  const u32 lanes = 1U << lane_shift;
  const u32 lane = platform::thread_index() & (lanes - 1);
  const u32 team = platform::thread_index() >> lane_shift;
  const u32 block_teams = platform::block_threads() >> lane_shift;
  const u32 waves = static_cast<u32>(teams.waves);
  const auto outputs = static_cast<Index>(teams.outputs);
  const Index start = platform::split_index() * static_cast<Index>(teams.items_per_split);
  const Index end = smaller<Index>(start + teams.items_per_split, teams.items);
  const Sink<Reducer, MaxAxes, false> sink(bound, outlet, map);
  const Inbox<typename Reducer::State> inbox(outlet.cluster);
  if constexpr (!Strided) inbox.open(waves);
  const bool sends_all = !Strided && inbox.exists() && platform::split_index() != 0;

  Index first = static_cast<Index>(platform::block_index()) * block_teams;
  DR_ROLLED while (true) {
    const Index output = first + team;
    const Place<Index> place = sink.place_of(output);
    auto state =
        reduce(Share<Index>{output, start + lane, DR_PER_LANE(lanes), output < outputs ? end : 0});
    state = merge_in_wave<Reducer, 4>(state, lanes);
    if (waves != 0) state = merge_waves<Reducer, !Strided>(state, lane, waves, inbox);
    if (lane == 0 && output < outputs && !sends_all) sink.put(place, state);

    first += static_cast<Index>(platform::grid_blocks()) * block_teams;
    if (!Strided || first >= outputs) return;
    platform::barrier();
  }
}

}  // namespace dynreduce::kernels::gpu

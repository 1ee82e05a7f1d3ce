// Merging the states that a block has put in shared memory, into one for each output.
#pragma once

#include "kernel_templates/gpu/inbox.h"
#include "kernel_templates/gpu/sink.h"
#include "kernel_templates/gpu/spans.h"

namespace dynreduce::kernels::gpu {

template <class State>
DR_FUNCTION State state_at(u32 byte_offset) {
  const Pack<State, 1> whole = whole_state_at<State>(platform::shared_memory() + byte_offset);
  return whole.at[0];
}

/// Merges the items first, first + lanes, ... of the output that starts at this byte.
template <class Reducer, bool Flat>
DR_FUNCTION auto fold_batch_at(const Fold& fold, u32 start, u32 first, u32 lanes) {
  using Index = typename Reducer::Index;
  using State = typename Reducer::State;
  constexpr u32 batch = fold_batch(sizeof(State), Flat);
  Place<Index> places[batch];
  locate<Index, Flat>(fold.reduced, first, lanes, places);
  // Along one axis, an item's offset also tells whether it is present.
  const u32 end = start + static_cast<u32>(fold.items) * static_cast<u32>(fold.reduced.stride);
  State items[batch];
  DR_UNROLL for (u32 i = 0; i < batch; ++i) {
    const u32 offset = start + static_cast<u32>(places[i].offset);
    items[i] = Reducer::identity();
    if (Flat ? offset < end : first + i * lanes < static_cast<u32>(fold.items)) {
      items[i] = Reducer::renumbered(state_at<State>(offset),
                                     [&](Index position) { return position + places[i].tag; });
    }
  }
  return merge_batch<Reducer>(items);
}

/// Whole waves call it, and one thread calls `put(output, state)` for each output.
template <class Reducer, bool Flat, class Put>
DR_FUNCTION void fold_outputs(const Fold& fold, u32 outputs, const Put& put) {
  using State = typename Reducer::State;

  const auto lane_shift = static_cast<u32>(fold.lane_shift);
  const u32 lanes = 1U << lane_shift;
  const u32 lane = platform::thread_index() & (lanes - 1);
  const u32 teams = platform::block_threads() >> lane_shift;
  // A wave stays together, since its lanes exchange states.
  const u32 team_in_wave = platform::thread_index() % platform::wave_width >> lane_shift;
  u32 output = platform::thread_index() >> lane_shift;
  DR_ROLLED do {
    const auto place =
        locate<typename Reducer::Index, Flat>(fold.outputs, smaller(output, outputs - 1));
    const u32 start = static_cast<u32>(fold.byte_offset) + static_cast<u32>(place.offset);
    State state = Reducer::identity();
    u32 item = 0;
    DR_ROLLED do {
      state = Reducer::merge(state, fold_batch_at<Reducer, Flat>(fold, start, item + lane, lanes));
      item += fold_batch(sizeof(State), Flat) * lanes;
    } while (item < static_cast<u32>(fold.items));
    if (lanes > 1) state = merge_in_wave<Reducer, 4>(state, lanes);
    if (lane == 0 && output < outputs) put(output, state);
    output += teams;
  } while (output - team_in_wave < outputs);
}

/// The whole block calls it once its threads have written their states, whose positions are those
/// of their span's first element. A cluster's first block then folds its inbox too.
template <class Config, class State, class AnySpan>
DR_FUNCTION void fold_span(const typename Config::Reducer::Bound& bound,
                           const TileGeometry& geometry, const Inbox<State>& inbox,
                           const AnySpan& span) {
  using Reducer = typename Config::Reducer;
  constexpr bool flat = !Config::irregular;
  const Sink<Reducer, tuned_axes, flat> sink(bound, geometry.outlet, geometry.map);
  const auto store = [&](u32 output, State state) {
    sink.put(sink.place_of(span.first_output + output), state);
  };
  const auto send = [&](u32 output, State state) {
    inbox.send(platform::split_index() * static_cast<u32>(geometry.spans.outputs) + output, state);
  };
  if constexpr (Config::irregular || Config::clustered) inbox.await_all_open();
  platform::barrier();
  if constexpr (Config::irregular && !DR_STATIC) {
    // One copy of the long code serves both folds.
    DR_ROLLED for (u32 pass = 0;; ++pass) {
      const bool sends = inbox.exists() && pass == 0;
      fold_outputs<Reducer, flat>(geometry.folds[pass], span.outputs, [&](u32 output, State state) {
        sends ? send(output, state) : store(output, state);
      });
      if (!sends || platform::split_index() != 0) return;
      inbox.await();
    }
  } else if (Config::clustered || (Config::irregular && inbox.exists())) {
    fold_outputs<Reducer, flat>(geometry.folds[0], span.outputs, send);
    if (platform::split_index() != 0) return;
    inbox.await();
    fold_outputs<Reducer, flat>(geometry.folds[1], span.outputs, store);
  } else {
    fold_outputs<Reducer, flat>(geometry.folds[0], span.outputs, store);
  }
}

}  // namespace dynreduce::kernels::gpu

// Merging the states that a block has put in shared memory, into one for each output.
#pragma once

#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/geometry.h"

namespace dynreduce::kernels::gpu {

/// Merges the items first, first + lanes, ... of the output that starts here. An absent one is read
/// from that start, so that reading needs no branch.
template <class Reducer, class State>
DR_FUNCTION State fold_batch_at(const Fold& fold, const State* start, u32 first, u32 lanes) {
  using Index = typename Reducer::Index;
  Place<Index> places[fold_batch];
  locate<Index>(fold.reduced, first, lanes, places);
  State items[fold_batch];
  DR_UNROLL for (u32 i = 0; i < fold_batch; ++i) {
    const bool present = first + i * lanes < static_cast<u32>(fold.items);
    const State item =
        Reducer::renumbered(start[present ? static_cast<u32>(places[i].offset) : 0],
                            [&](Index position) { return position + places[i].tag; });
    items[i] = present ? item : Reducer::identity();
  }
  return merge_batch<Reducer>(items);
}

/// Each state's position is that of its span's first element. The whole block calls, and one thread
/// calls `put(output, state)` for each output.
template <class Reducer, class State, class Put>
DR_FUNCTION void fold_span(const Fold& fold, const State* states, u32 outputs, const Put& put) {
  const auto gather = [&](u32 output, u32 lane, u32 lanes) {
    const auto place = locate<typename Reducer::Index>(fold.outputs, output);
    const State* const start = states + static_cast<u32>(place.offset);
    State state = Reducer::identity();
    u32 item = 0;
    DR_ROLLED do {
      state = Reducer::merge(state, fold_batch_at<Reducer>(fold, start, item + lane, lanes));
      item += fold_batch * lanes;
    } while (item < static_cast<u32>(fold.items));
    return state;
  };
  merge_outputs<Reducer>(outputs, static_cast<u32>(fold.lane_shift), gather, put);
}

}  // namespace dynreduce::kernels::gpu

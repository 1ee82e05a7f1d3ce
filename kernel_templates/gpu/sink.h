// Takes a block's results: to the outputs, to the workspace, or to the first block of its cluster.
#pragma once

#include "kernel_templates/common/arguments.h"
#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/geometry.h"

namespace dynreduce::kernels::gpu {

template <class State, class Index>
DR_FUNCTION State* partial_state(const Buffers& buffers, const Partials& partials, Index output,
                                 Index split) {
  return reinterpret_cast<State*>(static_cast<u8*>(buffers.workspace) + partials.byte_offset) +
         (output * static_cast<Index>(partials.output_stride) +
          split * static_cast<Index>(partials.split_stride));
}

template <class Reducer, int MaxAxes, bool Clusters>
class Sink {
  using State = typename Reducer::State;
  using Index = typename Reducer::Index;

 public:
  /// For `count` outputs, numbered from `first`. The whole block constructs it.
  DR_FUNCTION Sink(const typename Reducer::Bound& bound, const Outlet<MaxAxes>& outlet, Index first,
                   u32 count)
      : bound_(bound), outlet_(outlet), first_(first), count_(count) {
    if (in_cluster()) platform::open_inbox(inbox(), splits() * count * state_bytes);
  }

  /// One thread calls it for each of the outputs.
  DR_FUNCTION void put(u32 output, State state) const {
    if (splits() == 1) {
      Reducer::store(state, bound_, outlet_.map, first_ + output);
    } else if (in_cluster()) {
      const u32 place =
          inbox() + header_bytes + (platform::split_index() * count_ + output) * state_bytes;
      const auto words = platform::bit_cast<WordsOf<State>>(state);
      DR_UNROLL for (u32 i = 0; i < WordsOf<State>::count; ++i) {
        platform::send_to_inbox(inbox(), place + 4 * i, words.at[i]);
      }
    } else {
      *partial_state<State, Index>(bound_.buffers, outlet_.partials, first_ + output,
                                   platform::split_index()) = state;
    }
  }

  /// The whole block calls it last.
  DR_FUNCTION void close() const {
    if (!in_cluster() || platform::split_index() != 0) return;
    const auto* const arrived =
        reinterpret_cast<const State*>(platform::shared_memory() + inbox() + header_bytes);
    const auto gather = [&](u32 output, u32 lane, u32 lanes) {
      platform::await_inbox(inbox());
      State state = Reducer::identity();
      DR_ROLLED for (u32 first = lane * fold_batch; first < splits(); first += lanes * fold_batch) {
        State batch[fold_batch];
        DR_UNROLL for (u32 i = 0; i < fold_batch; ++i) {
          const State sent = arrived[smaller(first + i, splits() - 1) * count_ + output];
          batch[i] = first + i < splits() ? sent : Reducer::identity();
        }
        state = Reducer::merge(state, merge_batch<Reducer>(batch));
      }
      return state;
    };
    merge_outputs<Reducer>(count_, static_cast<u32>(outlet_.lane_shift), gather,
                           [&](u32 output, State state) {
                             Reducer::store(state, bound_, outlet_.map, first_ + output);
                           });
  }

 private:
  static constexpr u32 header_bytes = inbox_header_bytes;
  static constexpr u32 state_bytes = sizeof(State);

  DR_FUNCTION bool in_cluster() const {
    return Clusters && platform::has_clusters && static_cast<u32>(outlet_.cluster) != 0;
  }
  DR_FUNCTION u32 splits() const { return static_cast<u32>(outlet_.splits); }
  DR_FUNCTION u32 inbox() const { return static_cast<u32>(outlet_.inbox_offset); }

  const typename Reducer::Bound& bound_;
  const Outlet<MaxAxes>& outlet_;
  Index first_;
  u32 count_;
};

}  // namespace dynreduce::kernels::gpu

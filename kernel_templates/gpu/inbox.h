// Where the blocks of a cluster send their states: the shared memory of its first block, or of
// each.
#pragma once

#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/geometry.h"

namespace dynreduce::kernels::gpu {

template <class State>
class Inbox {
 public:
  DR_FUNCTION explicit Inbox(const ClusterShape& cluster) : cluster_(cluster) {}

  DR_FUNCTION bool exists() const {
    return platform::has_clusters && static_cast<u32>(cluster_.blocks) != 0;
  }

  /// The whole block calls it first, with the number of states that all blocks will send.
  DR_FUNCTION void open(u32 states) const {
    if (exists()) platform::open_inbox(offset(), states * state_bytes);
  }

  /// The whole block calls it once, before it sends. By then the other blocks have long started.
  DR_FUNCTION void await_all_open() const {
    if (exists()) platform::await_open_inboxes();
  }

  DR_FUNCTION void send(u32 place, State state, u32 block = 0) const {
    const auto words = platform::bit_cast<WordsOf<State>>(state);
    DR_UNROLL for (u32 i = 0; i < WordsOf<State>::count; ++i) {
      platform::send_to_inbox(block, offset(),
                              offset() + inbox_header_bytes + place * state_bytes + 4 * i,
                              words.at[i]);
    }
  }

  /// For threads of a block that is sent states.
  DR_FUNCTION void await() const { platform::await_inbox(offset()); }

 private:
  static constexpr u32 state_bytes = sizeof(State);

  DR_FUNCTION u32 offset() const { return static_cast<u32>(cluster_.inbox_offset); }

  const ClusterShape& cluster_;
};

}  // namespace dynreduce::kernels::gpu

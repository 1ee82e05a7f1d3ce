// The states of every 8 rows of a window, of every 8 such states, and so on. They let any stretch
// of rows be put together from few pieces, whatever its length.
//
// The rows from 5 to 146:
//
//   rows      5-7                                           144-146
//   level 1         8-15 ... 56-63            128-135 136-143
//   level 2                          64-127
#pragma once

#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/segments/stage.h"

namespace dynreduce::kernels::gpu::ragged {

template <class Config>
class Levels {
 public:
  using Reducer = typename Config::Reducer;
  using State = typename Reducer::State;
  using Parameters = typename Reducer::Parameters;
  /// A state of a level, aligned so that one load reads it.
  using Node = Pack<State, 1>;

  /// `team` threads, a power of two, share each stretch.
  DR_FUNCTION Levels(const Stage<Config>& stage, Node* nodes, u32 team, Parameters parameters)
      : stage_(stage), nodes_(nodes), team_(team), parameters_(parameters) {}

  /// The whole block calls, and leaves through a barrier. Until then, all rows are added one by
  /// one.
  DR_FUNCTION void build() {
    is_built_ = true;
    add_rows();
    Node* level = nodes_;
    DR_ROLLED for (u32 groups = stage_.rows() / level_radix; !is_top(groups);) {
      Node* const above = level + spaced(groups) * stage_.width();
      groups /= level_radix;
      merge_groups(level, above, groups);
      level = above;
    }
  }

  /// One member's share of a column's rows from `from` up to `to`.
  [[nodiscard]] DR_FUNCTION State share_of(u32 from, u32 to, u32 column, u32 member) const {
    State state = Reducer::identity();
    const bool has_middle = is_built_ & (to - from >= level_radix);
    Middle middle(from, to, has_middle);
    // With a middle, the first turn takes the rows before it, and the second those after it.
    const u32 turns = has_middle ? 2 : (to - from + level_radix - 1) / level_radix;
    DR_ROLLED for (u32 turn = member; turn < turns; turn += team_) {
      const u32 first = has_middle & (turn == 1) ? middle.down : from + turn * level_radix;
      const u32 end = turn == 0 ? middle.up : to;
      if (first < end)
        state = stage_.template added<false>(state, first, end - first, column, parameters_);
    }
    const Node* level = nodes_ + column;
    DR_ROLLED for (u32 groups = stage_.rows() / level_radix; middle.up < middle.down;
                   groups /= level_radix) {
      const u32 low = middle.up / level_radix;
      const u32 high = middle.down / level_radix;
      middle = {low, high, high - low > top_level && !is_top(groups)};
      const u32 skipped = middle.down - middle.up;
      DR_ROLLED for (u32 group = low + member; group < high - skipped;
                     group += nodes_at_once * team_) {
        State batch[nodes_at_once];
        DR_UNROLL for (u32 i = 0; i < nodes_at_once; ++i) {
          const u32 unskipped = group + i * team_;
          const u32 own = unskipped + (unskipped < middle.up ? 0 : skipped);
          batch[i] = Reducer::identity();
          if (i == 0 || own < high) batch[i] = level[spaced(own) * stage_.width()].at[0];
        }
        state = Reducer::merge(state, merge_batch<Reducer>(batch));
      }
      level += spaced(groups) * stage_.width();
    }
    return state;
  }

 private:
  /// A block waits for its slowest thread. So where states are small, a thread takes several steps
  /// at once that do not wait for one another.
  static constexpr u32 groups_at_once = sizeof(State) <= 8 ? 2 : 1;
  static constexpr u32 nodes_at_once = sizeof(State) <= 8 ? 4 : 1;

  /// Of the items from `low` to `high`, those that are left to the next level: from `up` to `down`.
  struct Middle {
    DR_FUNCTION Middle(u32 low, u32 high, bool is_wanted)
        : up(is_wanted ? (low + level_radix - 1) & ~(level_radix - 1) : high),
          down(is_wanted ? high & ~(level_radix - 1) : high) {}
    u32 up;
    u32 down;
  };

  [[nodiscard]] DR_FUNCTION bool is_top(u32 groups) const { return groups <= top_level * team_; }

  /// A gap after every 8 states spreads the threads that merge them over the memory's banks.
  DR_FUNCTION static u32 spaced(u32 group) { return group + group / level_radix; }

  DR_FUNCTION void add_rows() const {
    const u32 width = stage_.width();
    const u32 items = stage_.rows() / level_radix * width;
    DR_ROLLED for (u32 first = own_thread(); first < items;
                   first += groups_at_once * segment_threads) {
      Node nodes[groups_at_once];
      u32 places[groups_at_once];
      DR_UNROLL for (u32 i = 0; i < groups_at_once; ++i) {
        const u32 item = smaller(first + i * segment_threads, items - 1);
        const u32 group = stage_.row_of(item);
        const u32 column = item - group * width;
        State& state = nodes[i].at[0] = Reducer::identity();
        // A user's text must not see what lies before the chunk.
        if (!Reducer::has_user_text || group * level_radix >= stage_.lead()) {
          state = stage_.template added<true>(state, group * level_radix, level_radix, column,
                                              parameters_);
        }
        places[i] = spaced(group) * width + column;
      }
      DR_UNROLL for (u32 i = 0; i < groups_at_once; ++i) {
        if (i == 0 || first + i * segment_threads < items) nodes_[places[i]] = nodes[i];
      }
    }
    platform::barrier();
  }

  DR_FUNCTION void merge_groups(const Node* level, Node* above, u32 groups) const {
    const u32 width = stage_.width();
    DR_ROLLED for (u32 item = own_thread(); item < groups * width; item += segment_threads) {
      const u32 group = stage_.row_of(item);
      const u32 column = item - group * width;
      above[spaced(group) * width + column].at[0] =
          merged_group(level + group * (level_radix + 1) * width + column, width);
    }
    platform::barrier();
  }

  DR_FUNCTION static State merged_group(const Node* first, u32 width) {
    if constexpr (sizeof(State) <= 16) {
      State batch[level_radix];
      DR_UNROLL for (u32 i = 0; i < level_radix; ++i)
        batch[i] = first[i * width].at[0];
      return merge_batch<Reducer>(batch);
    } else {
      State state = first->at[0];
      DR_ROLLED for (u32 i = 1; i < level_radix; ++i)
        state = Reducer::merge(state, first[i * width].at[0]);
      return state;
    }
  }

  const Stage<Config>& stage_;
  Node* nodes_;
  u32 team_;
  Parameters parameters_;
  bool is_built_ = false;
};

}  // namespace dynreduce::kernels::gpu::ragged

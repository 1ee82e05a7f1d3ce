// Segments of narrow rows. A block copies a chunk into shared memory, and reduces every 8 rows to
// a state, every 8 such states to one of the next level, and so on. One thread then puts each
// segment together from few pieces, whatever its length.
//
// The segment from row 5 to row 147:
//
//   rows      5-7                                           144-146
//   level 1         8-15 ... 56-63            128-135 136-143
//   level 2                          64-127
#pragma once

#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/segments/stage.h"

namespace dynreduce::kernels::gpu::ragged {

template <class Config>
struct StagedKernel {
  using Reducer = typename Config::Reducer;
  using State = typename Reducer::State;
  /// A state of a level, aligned so that one load reads it.
  using Node = Pack<State, 1>;
  using Parameters = typename Reducer::Parameters;
  using Geometry = typename Stage<Config>::Geometry;

  DR_FUNCTION static void run(const auto& bound, const Geometry& geometry) {
    const StagedGeometry& head = geometry.head;
    if (block_number() >= head.blocks) return;
    const u64 outer =
        block_number() < head.chunks.count ? 0 : divide(block_number(), head.by_chunks);
    const u64 number = block_number() - outer * head.chunks.count;
    prefetch_input(bound.buffers, head.prefetch);
    platform::await_earlier_work();
    const Chunk chunk(bound.buffers, head.chunks, number);
    const Stage<Config> stage(geometry, chunk);
    const u64 first_column = outer * stage.width();

    // The first ends are on their way while the rows are.
    Ends ends = ends_from(bound.segments, head.axis, chunk, platform::thread_index());
    stage.fill(bound, first_column);
    u16* const borders = stage.template in_shared<u16>(head.borders_at);
    if (platform::thread_index() == 0) {
      borders[0] = static_cast<u16>(stage.lead());
      borders[chunk.ends + 1] = static_cast<u16>(stage.rows());
    }
    DR_ROLLED for (u32 first = platform::thread_index(); first < chunk.ends;) {
      DR_UNROLL for (u32 i = 0; i < end_loads; ++i) {
        const u32 end = first + i * stage_threads;
        if (end >= chunk.ends) break;
        borders[end + 1] = static_cast<u16>(
            stage.lead() + chunk.border_at(ends.at[i].value(head.axis.offsets), 0));
      }
      first += end_loads * stage_threads;
      if (first < chunk.ends) ends = ends_from(bound.segments, head.axis, chunk, first);
    }
    platform::barrier();

    const Parameters parameters = Reducer::parameters_of(bound);
    if (!Config::irregular && chunk.ends == 0) {
      leave_whole_chunk(bound, head, stage, first_column * head.chunks.count + number,
                        chunk.leaves_carry, parameters);
      return;
    }
    Node* const levels = stage.template in_shared<Node>(head.levels_at);
    build_levels(stage, levels, parameters);

    const Outlet<Config, 1> outlet(bound, head.places, {first_column});
    const u32 pieces = chunk.ends + (chunk.leaves_carry ? 1 : 0);
    DR_ROLLED for (u32 item = platform::thread_index(); item < pieces * stage.width();
                   item += stage_threads) {
      const u32 piece = stage.row_of(item);
      const u32 column = item - piece * stage.width();
      const u32 from = borders[piece];
      const u32 to = larger<u32>(borders[piece + 1], from);
      const State state = reduced(stage, levels, from, to, column, parameters);
      const bool is_carry = piece == chunk.ends;
      if (__builtin_expect(is_carry | ((piece == 0) & chunk.has_head), 0)) {
        in_workspace<State>(
            bound.buffers, is_carry
                               ? head.chunks.carries_at
                               : head.chunks.heads_at)[(first_column + column) * head.chunks.count +
                                                       number + (is_carry ? 1 : 0)] = state;
      } else {
        outlet.store({{state}}, chunk.segment + piece, {stage.position_of(from), to - from},
                     column);
      }
    }
  }

 private:
  /// A block holds its shared memory until its slowest thread is done. So where states are small,
  /// a thread takes several steps at once that do not wait for one another.
  static constexpr u32 groups_at_once = sizeof(State) <= 8 ? 2 : 1;
  static constexpr u32 nodes_at_once = sizeof(State) <= 8 ? 4 : sizeof(State) <= 24 ? 2 : 1;

  static constexpr u32 end_loads = 4;
  struct Ends {
    PendingEntry at[end_loads];
  };

  DR_FUNCTION static Ends ends_from(const SegmentBuffers& buffers, const Axis& axis,
                                    const Chunk& chunk, u32 first) {
    const i64 step = PendingEntry::step_of(axis.offsets);
    const u8* address = static_cast<const u8*>(buffers.offsets) +
                        static_cast<i64>(chunk.segment + 1 + first) * step;
    Ends ends;
    DR_UNROLL for (u32 i = 0; i < end_loads; ++i) {
      ends.at[i] = {first + i * stage_threads < chunk.ends, pinned(address), axis.offsets,
                    axis.length};
      address += stage_threads * step;
    }
    return ends;
  }

  /// A chunk in which no segment ends needs no levels: it is all one carry.
  DR_FUNCTION static void leave_whole_chunk(const auto& bound, const StagedGeometry& head,
                                            const Stage<Config>& stage, u64 item, bool leaves_carry,
                                            Parameters parameters) {
    State state = Reducer::identity();
    DR_ROLLED for (u32 row = platform::thread_index() * level_radix; row < stage.rows();
                   row += stage_threads * level_radix) {
      const u32 from = larger(row, stage.lead());
      const u32 to = smaller(row + level_radix, stage.rows());
      if (__builtin_expect(from + level_radix == to, 1)) {
        state = stage.template added<true>(state, row, level_radix, 0, parameters);
      } else if (from < to) {
        state = stage.template added<false>(state, from, to - from, 0, parameters);
      }
    }
    state = merge_in_block<Reducer>(state, stage_threads,
                                    stage.template in_shared<State>(head.levels_at));
    if ((platform::thread_index() == 0) & leaves_carry)
      in_workspace<State>(bound.buffers, head.chunks.carries_at)[item + 1] = state;
  }

  /// A gap after every 8 states spreads the threads that merge them over the memory's banks.
  DR_FUNCTION static u32 spaced(u32 group) { return group + group / level_radix; }

  DR_FUNCTION static void build_levels(const Stage<Config>& stage, Node* level,
                                       Parameters parameters) {
    const u32 width = stage.width();
    u32 groups = stage.rows() / level_radix;
    const u32 items = groups * width;
    DR_ROLLED for (u32 first = platform::thread_index(); first < items;
                   first += groups_at_once * stage_threads) {
      Node nodes[groups_at_once];
      u32 places[groups_at_once];
      DR_UNROLL for (u32 i = 0; i < groups_at_once; ++i) {
        const u32 item = smaller(first + i * stage_threads, items - 1);
        const u32 group = stage.row_of(item);
        const u32 column = item - group * width;
        State& state = nodes[i].at[0] = Reducer::identity();
        // A user's text must not see what lies before the chunk.
        if (!Reducer::has_user_text || group * level_radix >= stage.lead())
          state = stage.template added<true>(state, group * level_radix, level_radix, column,
                                             parameters);
        places[i] = spaced(group) * width + column;
      }
      DR_UNROLL for (u32 i = 0; i < groups_at_once; ++i) {
        if (i == 0 || first + i * stage_threads < items) level[places[i]] = nodes[i];
      }
    }
    platform::barrier();
    DR_ROLLED while (groups > top_level) {
      Node* const above = level + spaced(groups) * width;
      groups /= level_radix;
      DR_ROLLED for (u32 item = platform::thread_index(); item < groups * width;
                     item += stage_threads) {
        const u32 group = stage.row_of(item);
        const u32 column = item - group * width;
        above[spaced(group) * width + column].at[0] =
            merged_group(level + group * (level_radix + 1) * width + column, width);
      }
      level = above;
      platform::barrier();
    }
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

  /// Of the items from `low` to `high`, those that the next level covers: from `up` to `down`.
  struct Middle {
    DR_FUNCTION Middle(u32 low, u32 high, u32 most_without)
        : up(high - low <= most_without ? high : (low + level_radix - 1) & ~(level_radix - 1)),
          down(high - low <= most_without ? high : high & ~(level_radix - 1)) {}
    u32 up;
    u32 down;
  };

  DR_FUNCTION static State reduced(const Stage<Config>& stage, const Node* level, u32 from, u32 to,
                                   u32 column, Parameters parameters) {
    State state = Reducer::identity();
    Middle middle(from, to, level_radix);
    if (from < middle.up)
      state = stage.template added<false>(state, from, middle.up - from, column, parameters);
    if (middle.down < to)
      state = stage.template added<false>(state, middle.down, to - middle.down, column, parameters);
    level += column;
    DR_ROLLED for (u32 groups = stage.rows() / level_radix; middle.up < middle.down;
                   groups /= level_radix) {
      const u32 high = middle.down / level_radix;
      u32 group = middle.up / level_radix;
      middle = {group, high, top_level};
      const u32 skipped = middle.down - middle.up;
      DR_ROLLED for (; group < high - skipped; group += nodes_at_once) {
        State batch[nodes_at_once];
        DR_UNROLL for (u32 i = 0; i < nodes_at_once; ++i) {
          const u32 own = group + i + (group + i < middle.up ? 0 : skipped);
          batch[i] = Reducer::identity();
          if (i == 0 || own < high) batch[i] = level[spaced(own) * stage.width()].at[0];
        }
        state = Reducer::merge(state, merge_batch<Reducer>(batch));
      }
      level += spaced(groups) * stage.width();
    }
    return state;
  }
};

}  // namespace dynreduce::kernels::gpu::ragged

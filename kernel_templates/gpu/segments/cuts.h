// How a block finds its chunk. Rows and segment ends form one list of work, as in a merge path, so
// no mix of lengths gives a chunk more than its share.
//
// Offsets 0 5 5 6, an end that counts for 1 row, and chunks of 3:
//
//   work    r0 r1 r2 | r3 r4 end | end r5 end |
//   cut     (0, 0)     (0, 3)      (1, 5)       (3, 6)      as (segment, position)
#pragma once

#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

/// The threads that search for one cut together.
inline constexpr u32 searchers = 32;

/// The sum of the words of `lanes` neighbours. The whole wave calls.
template <u32 Lanes>
DR_FUNCTION u32 summed_over(u32 word) {
  DR_UNROLL for (u32 distance = 1; distance < Lanes; distance *= 2)
    word += platform::exchange(word, distance);
  return word;
}

/// The number of segments that end within the first `done` rows' worth of work. All searches probe
/// the same tree, so more work never gives fewer segments, even where unchecked offsets fall.
DR_FUNCTION u64 segments_ended_by(u64 done, const SegmentBuffers& buffers, const Axis& axis,
                                  u32 end_weight) {
  const u32 searcher = platform::thread_index() % searchers;
  u64 low = 0;
  DR_ROLLED for (u64 span = axis.segments; span > 0;) {
    const u64 step = (span - 1) / searchers + 1;
    const u64 probe = low + (searcher + 1) * step;
    const bool exists = probe <= axis.segments;
    const PendingEntry end(exists, buffers.offsets, axis.offsets, probe, axis.length);
    const u64 work = segments::clamped(end.value(axis.offsets), axis.length) + probe * end_weight;
    low += summed_over<searchers>(exists & (work <= done) ? 1 : 0) * step;
    span = step - 1;
  }
  return smaller(low, axis.segments);
}

/// Its bounds hold even where unchecked offsets fall.
struct Chunk {
  /// The whole block calls. One block of each chunk `records` its cuts for the carries kernel.
  DR_FUNCTION Chunk(const auto& bound, const Chunks& chunks, const Axis& axis, u64 its_number,
                    bool records, Notes& notes)
      : number(DR_PER_LANE(its_number)) {
    if (platform::thread_index() < 2 * searchers) {
      const u32 side = platform::thread_index() / searchers;
      const u64 done = (number + side) * chunks.work;
      const auto end_weight = static_cast<u32>(chunks.end_weight);
      const u64 open = segments_ended_by(done, bound.segments, axis, end_weight);
      if (platform::thread_index() % searchers == 0) {
        const u64 start = border_of(bound.segments, axis, open);
        const u64 end =
            larger(border_of(bound.segments, axis, smaller(open + 1, axis.segments)), start);
        const u64 before = start + open * end_weight;
        const u64 into = smaller(larger(done, before) - before, end - start);
        notes.cuts[side] = {open, start + into, into};
        if (records & ((side == 1) | (number == 0))) {
          const u64 carries = into == 0 ? 0 : number + side - divide(before, chunks.by_work);
          in_workspace<Cut>(bound.buffers, 0)[number + side] = {open, carries, start, end};
        }
      }
    }
    platform::barrier();
    const auto from = notes.cuts[0];
    const auto to = notes.cuts[1];
    segment = from.segment;
    first = from.position;
    rows = static_cast<u32>(smaller(larger(to.position, first) - first, chunks.work));
    ends = static_cast<u32>(smaller(to.segment - segment, chunks.most_ends));
    has_head = from.into != 0;
  }

  u64 number;
  /// The first that has not ended before the chunk.
  u64 segment;
  /// The position of its first row.
  u64 first;
  u32 rows;
  u32 ends;
  /// Whether its first segment began in an earlier chunk.
  bool has_head;
};

/// Some of a chunk's segment ends, whose loads a block has issued and not yet awaited.
template <u32 Loads>
class PendingEnds {
 public:
  /// The ends from `first` on. A block takes up to Loads for each thread.
  DR_FUNCTION PendingEnds(const SegmentBuffers& buffers, const Axis& axis, const Chunk& chunk,
                          u32 first, u32 count)
      : own_count_(static_cast<i32>(count - own_thread())) {
    if (!has_load(0)) return;
    const i64 step = PendingEntry::step_of(axis.offsets);
    const u8* address = static_cast<const u8*>(buffers.offsets) +
                        static_cast<i64>(chunk.segment + (first + 1 + own_thread())) * step;
    DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
      if (!has_load(i)) break;
      entries_[i] = {true, pinned(address), axis.offsets, axis.length};
      address += segment_threads * step;
    }
  }

  /// Stores each as a border: counted from the position `origin`, and held from `least` to `most`.
  /// Returns how many of the thread's own did not lie beyond `most`.
  DR_FUNCTION u32 store(const Axis& axis, u16* borders, u64 origin, u32 least, u32 most) const {
    if (!has_load(0)) return 0;
    const auto low = static_cast<i64>(origin + least);
    const auto high = static_cast<i64>(origin + most);
    u16* const own = borders + own_thread();
    u32 within = 0;
    DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
      if (!has_load(i)) break;
      const i64 end = entries_[i].value(axis.offsets);
      const u32 counted = static_cast<u32>(end) - static_cast<u32>(origin);
      own[i * segment_threads] = static_cast<u16>(end > high ? most : end < low ? least : counted);
      within += end <= high ? 1 : 0;
    }
    return within;
  }

 private:
  [[nodiscard]] DR_FUNCTION bool has_load(u32 load) const {
    return static_cast<i32>(load * segment_threads) < DR_IN_ORDER(own_count_);
  }

  PendingEntry entries_[Loads];
  /// Of the ends from the thread's first on.
  i32 own_count_;
};

}  // namespace dynreduce::kernels::gpu::ragged

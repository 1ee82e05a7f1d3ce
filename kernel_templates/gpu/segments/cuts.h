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

/// One wave searches for each cut.
inline constexpr u32 searchers = platform::wave_width;

/// The sum of the words of `lanes` neighbours. The whole wave calls.
template <u32 Lanes>
DR_FUNCTION u32 summed_over(u32 word) {
  DR_UNROLL for (u32 distance = 1; distance < Lanes; distance *= 2)
    word += platform::exchange(word, distance);
  return word;
}

DR_FUNCTION void prefetch_offsets([[maybe_unused]] const SegmentBuffers& buffers,
                                  [[maybe_unused]] const Prefetch& wanted) {
#ifdef DR_HAS_PREFETCH
  // The first threads are about to search.
  if (block_number() >= wanted.blocks || platform::thread_index() != segment_threads - 1) return;
  const u64 unaligned = (0 - reinterpret_cast<u64>(buffers.offsets)) % 16;
  platform::prefetch(
      static_cast<const u8*>(buffers.offsets) + unaligned + block_number() * wanted.bytes,
      static_cast<u32>(wanted.bytes));
#endif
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
    // A probe beyond the span would lie in the next subtree.
    const bool exists = probe - low <= span;
    const PendingEntry end(exists, buffers.offsets, axis.offsets, probe, axis.length);
    // As much as possible is worked out while the load is on its way.
    const auto rows = static_cast<i64>(done - probe * end_weight);
    const bool is_past_all = rows >= static_cast<i64>(axis.length);
    const bool has_ended = exists & (rows >= 0) & (is_past_all | (end.value(axis.offsets) <= rows));
    const u64 passed = platform::count_in_wave(has_ended) * step;
    low += passed;
    span = smaller(step - 1, span - passed);
  }
  return low;
}

/// Its bounds hold even where unchecked offsets fall.
struct Chunk {
  /// The whole block calls. One block of each chunk `records` its cuts for the carries kernel.
  DR_FUNCTION Chunk(const auto& bound, const Chunks& chunks, const Axis& axis, u64 its_number,
                    bool records, Notes& notes)
      : number(DR_PER_LANE(its_number)) {
    const u32 side = platform::thread_index() / searchers;
    const bool tells = (side < 2) & (platform::thread_index() % searchers == 0);
    Cut cut{};
    u64 before = 0;
    u64 into = 0;
    if (side < 2) {
      const u64 done = (number + side) * chunks.work;
      const auto end_weight = static_cast<u32>(chunks.end_weight);
      cut.segment = segments_ended_by(done, bound.segments, axis, end_weight);
      const auto entry = [&](u64 at) {
        return PendingEntry(true, bound.segments.offsets, axis.offsets, at,
                            at == 0 ? 0 : axis.length);
      };
      const PendingEntry start = entry(cut.segment);
      const PendingEntry end = entry(smaller(cut.segment + 1, axis.segments));
      cut.start = segments::clamped(start.value(axis.offsets), axis.length);
      cut.end = larger(segments::clamped(end.value(axis.offsets), axis.length), cut.start);
      before = cut.start + cut.segment * end_weight;
      into = smaller(larger(done, before) - before, cut.end - cut.start);
      if (tells) notes.cuts[side] = {cut.segment, cut.start + into, into};
    }
    platform::barrier();
    if (records & tells & ((side == 1) | (number == 0))) {
      cut.carries = into == 0 ? 0 : number + side - divide(before, chunks.by_work);
      in_workspace<Cut>(bound.buffers, 0)[number + side] = cut;
    }
    const auto from = notes.cuts[0];
    const auto to = notes.cuts[1];
    segment = DR_PER_LANE(from.segment);
    first = DR_PER_LANE(from.position);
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
  /// It shows each to `note`, and returns how many of the thread's own did not lie beyond `most`.
  DR_FUNCTION u32 store(const Axis& axis, u16* borders, u64 origin, u32 least, u32 most,
                        const auto& note) const {
    if (!has_load(0)) return 0;
    const auto low = static_cast<i64>(origin + least);
    const auto high = static_cast<i64>(origin + most);
    u16* const own = borders + own_thread();
    u32 within = 0;
    DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
      if (!has_load(i)) break;
      const i64 end = entries_[i].value(axis.offsets);
      const u32 counted = static_cast<u32>(end) - static_cast<u32>(origin);
      const u32 border = end > high ? most : end < low ? least : counted;
      own[i * segment_threads] = static_cast<u16>(border);
      note(border);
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

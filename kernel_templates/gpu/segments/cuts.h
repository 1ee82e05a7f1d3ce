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

/// One thread of each of the first blocks asks the cache for some pieces of the block's part of an
/// array.
DR_FUNCTION void prefetch([[maybe_unused]] const void* array,
                          [[maybe_unused]] const Prefetch& wanted, [[maybe_unused]] u32 thread,
                          [[maybe_unused]] u32 piece = 0, [[maybe_unused]] u32 pieces = 1) {
#ifdef DR_HAS_PREFETCH
  if (block_number() >= wanted.blocks || platform::thread_index() != thread) return;
  const u64 unaligned = (0 - reinterpret_cast<u64>(array)) % 16;
  const auto bytes = static_cast<u32>(wanted.bytes);
  platform::prefetch(
      static_cast<const u8*>(array) + unaligned + block_number() * wanted.step + piece * bytes,
      pieces * bytes);
#endif
}

/// Each thread that does not search asks the cache for one offset that a search may probe.
DR_FUNCTION void prefetch_probes([[maybe_unused]] const void* offsets,
                                 [[maybe_unused]] const Chunks& chunks,
                                 [[maybe_unused]] u64 segments) {
#ifdef DR_HAS_PREFETCH
  constexpr u32 askers = segment_threads - 2 * searchers;
  const u32 asker = platform::thread_index() - 2 * searchers;
  const auto shift = static_cast<u32>(chunks.prefetch_shift);
  if ((shift == 0) | (asker >= askers)) return;
  const u64 number = block_number() * askers + asker;
  if (number <= segments >> shift)
    platform::prefetch(static_cast<const u8*>(offsets) + (number << shift) * chunks.offset_step);
#endif
}

/// The number of segments that end within the first `done` rows' worth of work. Each step finds one
/// digit of it. All searches probe the same tree, so more work never gives fewer segments, even
/// where unchecked offsets fall.
DR_FUNCTION u64 segments_ended_by(u64 done, const auto& bound, const Chunks& chunks,
                                  const Axis& axis) {
  constexpr i32 digit_bits = searchers == 32 ? 5 : 6;
  const u64 digit = platform::thread_index() % searchers;
  u64 ended = 0;
  DR_ROLLED for (auto shift = static_cast<i32>(chunks.search_shift); shift >= 0;
                 shift -= digit_bits) {
    const u64 probe = ended + (digit << shift);
    const i64 end = segments::offset_of(bound.segments, axis, smaller(probe, axis.segments));
    // As much as possible is worked out while the load is on its way.
    const auto rows = static_cast<i64>(done - probe * static_cast<u32>(chunks.end_weight));
    const bool counts = (digit != 0) & (probe <= axis.segments) & (rows >= 0);
    const bool is_past_all = rows >= static_cast<i64>(axis.length);
    ended += u64{platform::count_in_wave(counts & (is_past_all | (end <= rows)))} << shift;
    const u32 step = static_cast<u32>(chunks.search_shift - shift) / digit_bits;
    prefetch(bound.buffers.input, chunks.input_prefetch, 0, step,
             shift == 0 ? static_cast<u32>(chunks.last_pieces) : 1);
  }
  return ended;
}

/// Its bounds hold even where unchecked offsets fall.
struct Chunk {
  /// The whole block calls, before it touches global memory. One block of each chunk `records` its
  /// cuts for the carries kernel.
  DR_FUNCTION Chunk(const auto& bound, const Chunks& chunks, const Axis& axis, u64 its_number,
                    bool records, Notes& notes)
      : number(DR_PER_LANE(its_number)) {
    // The first threads are about to search.
    prefetch(bound.segments.offsets, chunks.offsets_prefetch, segment_threads - 1);
    prefetch_probes(bound.segments.offsets, chunks, axis.segments);
    platform::await_earlier_work();
    const u32 side = platform::thread_index() / searchers;
    const bool tells = (side < 2) & (platform::thread_index() % searchers == 0);
    Cut cut{};
    u64 before = 0;
    u64 into = 0;
    if (side < 2) {
      const u64 done = (number + side) * chunks.work;
      cut.segment = segments_ended_by(done, bound, chunks, axis);
      const auto entry = [&](u64 at) {
        return PendingEntry(true, bound.segments.offsets, axis.offsets, at,
                            at == 0 ? 0 : axis.length);
      };
      const PendingEntry start = entry(cut.segment);
      const i64 end = entry(smaller(cut.segment + 1, axis.segments)).value(axis.offsets);
      cut.start = segments::clamped(start.value(axis.offsets), axis.length);
      cut.end = larger(segments::clamped(end, axis.length), cut.start);
      before = cut.start + cut.segment * static_cast<u32>(chunks.end_weight);
      into = smaller(larger(done, before) - before, cut.end - cut.start);
      if (tells) notes.cuts[side] = {cut.segment, cut.start + into, into, end};
#ifdef DR_HAS_PAUSE
      if (const auto stagger = static_cast<u32>(chunks.stagger); stagger != 0)
        platform::pause(platform::block_index() / staggered_blocks * stagger);
#endif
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
    has_head_ = DR_PER_LANE(u32{from.into != 0});
    const bool are_near = (static_cast<u32>(chunks.offset_step) != 0) & (from.end >= 0) &
                          (to.end < static_cast<i64>(first + (1U << 31)));
    has_near_ends_ = DR_PER_LANE(u32{are_near});
  }

  u64 number;
  /// The first that has not ended before the chunk.
  u64 segment;
  /// The position of its first row.
  u64 first;
  u32 rows;
  u32 ends;

  /// Whether its first segment began in an earlier chunk.
  [[nodiscard]] DR_FUNCTION bool has_head() const { return DR_IN_ORDER(has_head_) != 0; }
  /// Whether the low halves of its offsets, and of the next one, tell where they lie.
  [[nodiscard]] DR_FUNCTION bool has_near_ends() const { return DR_IN_ORDER(has_near_ends_) != 0; }

 private:
  // As conditions, each would keep two of AMD's scalar registers all through the kernel.
  u32 has_head_;
  u32 has_near_ends_;
};

}  // namespace dynreduce::kernels::gpu::ragged

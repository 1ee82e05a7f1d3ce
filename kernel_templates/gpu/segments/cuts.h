// The first launch for segments, which finds where each chunk starts. Rows and segment ends form
// one list of work, as in a merge path, so no mix of lengths gives a chunk more than its share.
//
// Offsets 0 5 5 6, an end that counts for 1 row, and chunks of 3:
//
//   work    r0 r1 r2 | r3 r4 end | end r5 end |
//   cut     (0, 0)     (0, 3)      (1, 5)       (3, 6)      as (segment, position)
#pragma once

#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

template <class Config>
struct CutsKernel {
  using Geometry = CutsGeometry;

  DR_FUNCTION static void run(const auto& bound, const Geometry& geometry) {
    const auto searchers = static_cast<u32>(geometry.searchers);
    const u32 searcher = platform::thread_index() & (searchers - 1);
    const u64 cut = block_number() * (platform::block_threads() / searchers) +
                    platform::thread_index() / searchers;
    const u64 done = cut * geometry.work;
    const Axis& axis = geometry.axis;
    const auto border = [&](u64 segment) { return border_of(bound.segments, axis, segment); };
    platform::await_earlier_work();

    // The segment lies from `low` to `low + span`. All searches take the same steps, since the
    // whole wave must exchange.
    u64 low = 0;
    const u32 shift = searchers == 32 ? 5 : 3;
    DR_ROLLED for (u64 span = axis.segments; span > 0;) {
      // While many cuts share their probes, more of those cost no further reads from memory.
      const bool is_shared = span >= geometry.shared_span;
      const u32 ways = shift + (is_shared ? 2 : 0);
      const u64 step = ((span - 1) >> ways) + 1;
      PendingEntry entries[4];
      DR_UNROLL for (u32 i = 0; i < 4; ++i) {
        const u64 probe = low + (i * searchers + searcher + 1) * step;
        entries[i] = {(i == 0 || is_shared) && probe <= axis.segments, bound.segments.offsets,
                      axis.offsets, probe, axis.length};
      }
      u32 passed = 0;
      DR_UNROLL for (u32 i = 0; i < 4; ++i) {
        const u64 probe = low + (i * searchers + searcher + 1) * step;
        const u64 end = segments::clamped(entries[i].value(axis.offsets), axis.length);
        passed += (i == 0 || is_shared) && probe <= axis.segments &&
                          end + probe * geometry.end_weight <= done
                      ? 1
                      : 0;
      }
      DR_ROLLED for (u32 distance = 1; distance < searchers; distance *= 2)
        passed += platform::exchange(passed, distance);
      low += passed * step;
      span = step - 1;
    }
    if (searcher != 0 || cut >= geometry.cuts) return;

    const u64 start = border(low);
    const u64 end = larger(border(smaller(low + 1, axis.segments)), start);
    const u64 before = start + low * geometry.end_weight;
    const u64 into = smaller(larger(done, before) - before, end - start);
    Cut found{low, start, 0, 0, start, end};
    if (into > geometry.snap) {
      found.position += into;
      found.carries = cut - (before + geometry.snap) / geometry.work;
    }
    in_workspace<Cut>(bound.buffers, 0)[cut] = found;
  }
};

}  // namespace dynreduce::kernels::gpu::ragged

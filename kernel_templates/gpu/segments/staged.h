// Segments of narrow rows. A block takes its chunk through shared memory, a window at a time. A
// window stops where its rows or its segment ends run out.
//
// Windows of up to 32 rows and 3 ends, and segments that end at 10, 40, 41, 42 and 50:
//
//   window   rows     pieces                    stays open
//   1        0-31     0-9  10-31                10-31
//   2        32-41    32-39  40  41
//   3        42-63    42-49  50-63              50-63, as the chunk's carry
#pragma once

#include "kernel_templates/gpu/segments/window.h"

namespace dynreduce::kernels::gpu::ragged {

template <class Config>
struct StagedKernel {
  using Geometry = typename Stage<Config>::Geometry;

  DR_FUNCTION static void run(const auto& bound, const Geometry& geometry) {
    const StagedGeometry& head = geometry.head;
    if (block_number() >= head.blocks) return;
    const u64 outer =
        block_number() < head.chunks.count ? 0 : divide(block_number(), head.by_chunks);
    if (platform::thread_index() == 0) in_shared<WindowNotes>(0)->counts[0] = {};
    const Chunk chunk(bound, head.chunks, head.axis, block_number() - outer * head.chunks.count,
                      outer == 0, *in_shared<Notes>(0));
    const u64 first_column = DR_PER_LANE(Config::irregular ? outer * head.width : outer);
    const u32 none = DR_PER_LANE(0U);
    Progress done{none,
                  none,
                  none,
                  none,
                  static_cast<u32>(head.first_rows),
                  static_cast<u32>(head.window_ends)};
    const auto window = [&] {
      return Window<Config>(DR_READ_ANEW(bound), DR_READ_ANEW(geometry), chunk, first_column, done);
    };
    window().clear_open_states();
    DR_ROLLED do {
      done = window().take();
    } while ((done.rows < chunk.rows) | (done.ends < chunk.ends));
  }
};

}  // namespace dynreduce::kernels::gpu::ragged

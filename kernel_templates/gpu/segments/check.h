// Finds the first bad offset, and the first bad position of `take`. Each block leaves its own in
// the workspace, which so needs no zeroing and no atomics.
#pragma once

#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

template <class Config>
struct CheckKernel {
  using Geometry = Axis;
  using Findings = segments::Findings;

  DR_FUNCTION static Findings merge(Findings a, Findings b) {
    return {smaller(a.offset, b.offset), smaller(a.position, b.position)};
  }

  DR_FUNCTION static void run(const auto& bound, const Axis& axis) {
    platform::await_earlier_work();
    const Findings own{
        first_bad<true>(bound.segments.offsets, axis.offsets, axis.segments + 1, axis.length + 1),
        first_bad<false>(bound.segments.take, axis.take, axis.length, axis.rows)};
    const Findings found = merge_in_block<CheckKernel>(own);
    if (platform::thread_index() == 0)
      in_workspace<Findings>(bound.buffers, 0)[platform::block_index()] = found;
  }

 private:
  template <bool MustRise>
  DR_FUNCTION static u64 first_bad(const void* data, const segments::PositionArray& array,
                                   u64 count, u64 end) {
    constexpr u32 loads = Config::loads;
    const u64 step = u64{platform::grid_blocks()} * platform::block_threads();
    u64 bad = ~u64{0};
    if (array.bytes == 0) return bad;
    DR_ROLLED for (u64 first = u64{platform::block_index()} * platform::block_threads() +
                               platform::thread_index();
                   first < count; first += loads * step) {
      PendingEntry entries[loads];
      PendingEntry before[loads];
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        const u64 at = first + i * step;
        entries[i] = {at < count, data, array, at, 0};
        before[i] = {MustRise && at < count && at > 0, data, array, at - 1, 0};
      }
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        const i64 entry = entries[i].value(array);
        if ((static_cast<u64>(entry) >= end) | (entry < before[i].value(array)))
          bad = smaller(bad, first + i * step);
      }
    }
    return bad;
  }
};

}  // namespace dynreduce::kernels::gpu::ragged

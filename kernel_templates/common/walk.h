// Address arithmetic. It wraps, so that negative jumps need no signed Index.
#pragma once

#include "kernel_templates/common/geometry.h"
#include "kernel_templates/platform/platform.h"

namespace dynreduce::kernels {

template <class Index>
DR_FUNCTION Index divide(Index n, const Divisor& divisor) {
  return (platform::high_product(n, static_cast<Index>(divisor.multiplier)) + n) >>
         static_cast<u32>(divisor.shift);
}

template <class Index>
struct Place {
  Index offset;
  Index tag;
};

/// Finds several places in one pass over the axes. Flat promises that the walk has at most one.
template <class Index, bool Flat = false, int N, int MaxAxes>
DR_FUNCTION void locate(const Walk<MaxAxes>& walk, Index first, Index step,
                        Place<Index> (&places)[N]) {
  const auto stride = static_cast<Index>(walk.stride);
  const auto tag_stride = static_cast<Index>(walk.tag_stride);
  DR_UNROLL for (u32 i = 0; i < N; ++i) {
    places[i] = {first * stride + i * (step * stride),
                 first * tag_stride + i * (step * tag_stride)};
  }
  const u32 outer_axes = Flat ? 0 : static_cast<u32>(walk.outer_axes);
  if (outer_axes == 0) return;

  Index counters[N];
  DR_UNROLL for (u32 i = 0; i < N; ++i)
    counters[i] = first + i * step;
  DR_ROLLED for (u32 axis = 0; axis < outer_axes; ++axis) {
    const auto& outer = walk.outer[axis];
    DR_UNROLL for (int i = 0; i < N; ++i) {
      counters[i] = divide(counters[i], outer.inner_length);
      places[i].offset += counters[i] * static_cast<Index>(outer.offset_jump);
      places[i].tag += counters[i] * static_cast<Index>(outer.tag_jump);
    }
  }
}

template <class Index, bool Flat = false, int MaxAxes>
DR_FUNCTION Place<Index> locate(const Walk<MaxAxes>& walk, Index counter) {
  Place<Index> places[1];
  locate<Index, Flat>(walk, counter, Index{0}, places);
  return places[0];
}

}  // namespace dynreduce::kernels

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

/// Finds several places in one pass over the axes. It uses up the counters.
template <class Index, int N, int MaxAxes>
DR_FUNCTION void locate(const Walk<MaxAxes>& walk, Index (&counters)[N],
                        Place<Index> (&places)[N]) {
  DR_UNROLL for (int i = 0; i < N; ++i) {
    places[i] = {counters[i] * static_cast<Index>(walk.stride),
                 counters[i] * static_cast<Index>(walk.tag_stride)};
  }
  DR_ROLLED for (u32 axis = 0; axis < static_cast<u32>(walk.outer_axes); ++axis) {
    const auto& outer = walk.outer[axis];
    DR_UNROLL for (int i = 0; i < N; ++i) {
      counters[i] = divide(counters[i], outer.inner_length);
      places[i].offset += counters[i] * static_cast<Index>(outer.offset_jump);
      places[i].tag += counters[i] * static_cast<Index>(outer.tag_jump);
    }
  }
}

template <class Index, int MaxAxes>
DR_FUNCTION Place<Index> locate(const Walk<MaxAxes>& walk, Index counter) {
  Index counters[1] = {counter};
  Place<Index> places[1];
  locate(walk, counters, places);
  return places[0];
}

}  // namespace dynreduce::kernels

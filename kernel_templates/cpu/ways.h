// Spans in which the lanes of way 0 come first, then those of way 1, and so on.
#pragma once

#include "kernel_templates/cpu/states.h"

namespace dynreduce::kernels::cpu {

/// Extends a table over the lanes of way 0 to all ways, each `stride` past the one before.
template <class T>
DR_FUNCTION void repeat_for_ways(T* table, i64 way_lanes, i64 ways, i64 stride) {
  for (i64 filled = 1; filled < ways; filled *= 2) {
    const i64 lanes = filled * way_lanes;
    DR_ROLLED for (i64 i = 0; i < lanes; ++i)
      table[lanes + i] = table[i] + static_cast<T>(filled * stride);
  }
}

/// Merges all ways into the first.
template <class Reducer>
DR_FUNCTION void fold_ways(States<typename Reducer::State> states, i64 way_lanes, i64 ways) {
  for (i64 half = ways / 2; half > 0; half /= 2) {
    merge_into<Reducer>(states, states, half * way_lanes, half * way_lanes);
  }
}

}  // namespace dynreduce::kernels::cpu

// The first launch of a split reduction, in place of the plain `columns` kernel. It tries the
// operation's guess, and leaves the same partial states for the merge.
//
// 3,000 rows in 3 splits, of which the second has a large mean:
//
//   rows    0-999       1,000-1,999                2,000-2,999
//   takes   the guess   the guess, the operation   the guess
#pragma once

#include "kernel_templates/cpu/columns.h"
#include "kernel_templates/cpu/transforms/guesses.h"

namespace dynreduce::kernels::cpu {

template <class Config>
struct GuessedSplits {
  using Reducer = typename Config::Reducer;
  using State = typename Reducer::State;
  using Geometry = GeometryOf<Reducer>;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry,
                              u32 task) {
    const i64 split = task % geometry.partials.splits;
    const States<State> partials = partial_states<State>(bound.buffers, geometry.partials, split);
    each_reduced_span<Config, Columns>(bound, geometry, task / geometry.partials.splits, split,
                                       [&](States<State> states, i64 first, i64 outputs)
                                           DR_LAMBDA { states.copy_to(partials, first, outputs); });
  }
};

}  // namespace dynreduce::kernels::cpu

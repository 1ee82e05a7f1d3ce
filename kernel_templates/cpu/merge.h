// The second launch of a split reduction: merges the splits' states and writes the outputs.
//
// With 3 splits the workspace has 3 rows, and output 1 is b0 + b1 + b2:
//
//   split 0   a0 b0 c0
//   split 1   a1 b1 c1
//   split 2   a2 b2 c2
#pragma once

#include "kernel_templates/cpu/cascade.h"
#include "kernel_templates/cpu/outputs.h"

namespace dynreduce::kernels::cpu {

template <class Config>
struct Merge {
  using Geometry = MergeGeometry;
  using Reducer = typename Config::Reducer;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry,
                              u32 task) {
    const i64 first = task * geometry.task_outputs;
    const i64 outputs = smaller(geometry.task_outputs, geometry.outputs - first);
    Cascade<Reducer> cascade;
    cascade.start(outputs);
    for (i64 split = 0; split < geometry.partials.splits; ++split) {
      cascade.make_room();
      merge_into<Reducer>(
          cascade.lowest(),
          partial_states<typename Reducer::State>(bound.buffers, geometry.partials, split), first,
          outputs);
    }
    cascade.settle();
    write_outputs<Reducer>(cascade.lowest(), bound, geometry.map, first, outputs);
  }
};

}  // namespace dynreduce::kernels::cpu

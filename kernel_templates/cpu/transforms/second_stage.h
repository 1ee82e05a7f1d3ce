// Maps with the states that a plain reduction has left in the workspace. Several tasks can share
// one output, so this serves where reductions are few or large.
//
// 2 rows of 300,000 elements, in 3 splits:
//
//   elements   0-99,999   100,000-199,999   200,000-299,999
//   row 0      task 0     task 1            task 2            task 0 also writes the statistics
//   row 1      task 3     task 4            task 5
#pragma once

#include "kernel_templates/cpu/transforms/span_map.h"

namespace dynreduce::kernels::cpu {

template <class Config>
struct SecondStage {
  using Mapper = typename Config::Mapper;
  using State = typename Mapper::State;
  struct Geometry {
    MapTasks tasks;
    SpanMapGeometry<Mapper> map;
  };

  DR_FUNCTION static void run(const typename Mapper::Bound& bound, const Geometry& geometry,
                              u32 task) {
    const MapTasks& tasks = geometry.tasks;
    const MapShape& shape = geometry.map.walks.shape;
    const i64 first_item = task % tasks.splits * tasks.split_items;
    const i64 end_item = smaller<i64>(first_item + tasks.split_items, shape.items);
    const i64 start = task / tasks.splits * tasks.task_outputs;
    const i64 end = smaller<i64>(start + tasks.task_outputs, shape.outputs);

    constexpr i64 pitch = max_lanes(sizeof(State)) + block_lanes;
    alignas(64) u8 bytes[pitch * sizeof(State)];
    const States<State> states{bytes, pitch};
    SpanMap<Mapper> map(bound, geometry.map);
    Checkpoints checkpoints;
    DR_ROLLED for (i64 first = start; first < end; first += tasks.span_outputs) {
      const i64 outputs = smaller(tasks.span_outputs, end - first);
      checkpoints.before(outputs);
      // The lanes that fill up the last block are prepared too.
      DR_ROLLED for (i64 i = 0; i < blocks_for(outputs) * block_lanes; ++i)
        states.set(i, Mapper::stored_state(bound, first + smaller(i, outputs - 1)));
      map.finish(states, first, outputs, first_item, end_item);
    }
  }
};

}  // namespace dynreduce::kernels::cpu

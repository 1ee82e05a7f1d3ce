// Any layout. A table says where each lane is, and a tile's elements are gathered one at a time.
//
// Outputs that lie 100 elements apart, each over elements that lie 7 apart:
//
//   lane      0    1     2
//   step 0    0    100   200      the table
//   step 1    7    107   207
#pragma once

#include "kernel_templates/cpu/gatherer.h"
#include "kernel_templates/cpu/ways.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
class GatherAccess {
 public:
  using State = typename Reducer::State;

  DR_FUNCTION explicit GatherAccess(const GeometryOf<Reducer>& geometry)
      : ways_(geometry.ways), gatherer_(geometry) {
    DR_ROLLED for (i64 output = 0; output < geometry.span_outputs; ++output)
      positions_[output] = 0;
    repeat_for_ways(positions_, geometry.span_outputs, ways_, geometry.run_position_stride);
  }

  [[nodiscard]] DR_FUNCTION i64 lanes(i64 outputs) const { return ways_ * outputs; }

  DR_FUNCTION void add(States<State> states, TileSource<Reducer> source, i64 outputs, i64 along) {
    source.lane_positions = positions_;
    source.lane_positions_stride = block_lanes;
    DR_ROLLED while (along > 0) {
      // The run's last step may lack some ways.
      const i64 steps = larger<i64>(along >> __builtin_ctzll(ways_), 1);
      const i64 lanes = smaller(along, ways_) * outputs;
      const TileSource<Reducer> copies = gatherer_.gathered(source, steps, lanes);
      add_lanes(states, copies, lanes, steps);
      source.advance(steps);
      along -= steps * ways_;
    }
  }

  DR_FUNCTION void fold(States<State> states, i64 outputs) const {
    fold_ways<Reducer>(states, outputs, ways_);
  }

 private:
  i64 ways_;
  alignas(64) typename Reducer::Index positions_[max_copied_lanes];
  Gatherer<Reducer, true> gatherer_;
};

template <class Config>
using General = SpanKernel<typename Config::Reducer, GatherAccess<typename Config::Reducer>>;

}  // namespace dynreduce::kernels::cpu

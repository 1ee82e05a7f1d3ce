// The lanes are neighbours in memory: kept columns, with any short reduced axis below them. Narrow
// rows are joined into one span, as ways. A whole array is thus one column with many ways.
#pragma once

#include "kernel_templates/cpu/spans.h"
#include "kernel_templates/cpu/ways.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
class ColumnAccess {
 public:
  using State = typename Reducer::State;

  DR_FUNCTION explicit ColumnAccess(const SpanGeometry& geometry)
      : ways_(geometry.ways),
        inner_length_(geometry.inner_length),
        lanes_differ_(geometry.inner_position_stride != 0 ||
                      (ways_ > 1 && geometry.run_position_stride != 0)) {
    if (!lanes_differ_) return;
    i64 lane = 0;
    for (i64 output = 0; output < geometry.span_outputs; ++output) {
      DR_ROLLED for (i64 i = 0; i < inner_length_; ++i) {
        positions_[lane++] = i * geometry.inner_position_stride;
      }
    }
    repeat_for_ways(positions_, lane, ways_, geometry.run_position_stride);
  }

  [[nodiscard]] DR_FUNCTION i64 lanes(i64 outputs) const { return ways_ * outputs * inner_length_; }

  DR_FUNCTION void add(States<State> states, TileSource<Reducer> source, i64 outputs,
                       i64 along) const {
    if (lanes_differ_) {
      source.lane_positions = positions_;
      source.lane_positions_stride = block_lanes;
    }
    const i64 steps = along >> __builtin_ctzll(ways_);
    const i64 whole_blocks = steps == tile_steps ? lanes(outputs) / block_lanes : 0;
    add_whole(states, source, whole_blocks);
    add_lanes(states, source, lanes(outputs), steps, whole_blocks);
    if (const i64 ways_left = along & (ways_ - 1); ways_left > 0) {
      source.advance(steps);
      add_lanes(states, source, ways_left * outputs * inner_length_, 1);
    }
  }

  DR_FUNCTION void fold(States<State> states, i64 outputs) const {
    fold_ways<Reducer>(states, outputs * inner_length_, ways_);
    if (inner_length_ == 1) return;
    DR_ROLLED for (i64 output = 0; output < outputs; ++output) {
      State state = states.get(output * inner_length_);
      DR_ROLLED for (i64 i = 1; i < inner_length_; ++i) {
        state = Reducer::merge(state, states.get(output * inner_length_ + i));
      }
      states.set(output, state);
    }
  }

 private:
  i64 ways_;
  i64 inner_length_;
  bool lanes_differ_;
  alignas(64) typename Reducer::Index positions_[max_lanes(sizeof(State))];
};

template <class Config>
using Columns = SpanKernel<typename Config::Reducer, ColumnAccess<typename Config::Reducer>>;

}  // namespace dynreduce::kernels::cpu

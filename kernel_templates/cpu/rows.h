// The run is contiguous. Each output has one block of ways, and the blocks of a span are folded
// together, which takes one merge of vectors for each output.
#pragma once

#include "kernel_templates/cpu/spans.h"

namespace dynreduce::kernels::cpu {

template <class Reducer, int RaggedSteps>
class RowAccess {
 public:
  using State = typename Reducer::State;

  DR_FUNCTION explicit RowAccess(const SpanGeometry& geometry) : row_stride_(geometry.kept.stride) {
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      positions_[i] = i * static_cast<Index>(geometry.run_position_stride);
    }
  }

  [[nodiscard]] DR_FUNCTION i64 lanes(i64 outputs) const { return outputs * block_lanes; }

  DR_FUNCTION void add(States<State> states, TileSource<Reducer> source, i64 outputs,
                       i64 along) const {
    source.step_stride = block_lanes;
    source.block_stride = row_stride_;
    source.lane_positions = positions_;
    if (along == tile_steps * block_lanes) {
      add_whole(states, source, outputs);
    } else {
      add_ragged<RaggedSteps>(states, source, 0, outputs, {along});
    }
  }

  DR_FUNCTION void fold(States<State> states, i64 outputs) const {
    DR_ROLLED for (i64 ways = block_lanes / 2; ways > 0; ways /= 2) {
      merge_pairs<Reducer>(states, outputs * ways);
    }
  }

 private:
  using Index = typename Reducer::Index;

  i64 row_stride_;
  alignas(64) Index positions_[block_lanes];
};

template <class Config>
using Rows =
    SpanKernel<typename Config::Reducer, RowAccess<typename Config::Reducer, Config::loads>>;

}  // namespace dynreduce::kernels::cpu

// The run is contiguous. Each output has one block of ways, and the blocks of a span are folded
// together, which takes one merge of vectors for each output.
//
// A row of 48 elements takes 3 steps:
//
//   elements   0-15   16-31   32-47
//   lanes      0-15   0-15    0-15      the 16 lanes -> one output
#pragma once

#include "kernel_templates/cpu/spans.h"

namespace dynreduce::kernels::cpu {

template <class Reducer, int PartialSteps>
class RowAccess {
 public:
  using State = typename Reducer::State;

  DR_FUNCTION explicit RowAccess(const GeometryOf<Reducer>& geometry) {
    DR_UNROLL for (int j = 0; j < Reducer::arrays; ++j)
      row_strides_[j] = geometry.arrays[j].kept.stride;
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      positions_[i] = i * static_cast<Index>(geometry.run_position_stride);
    }
  }

  [[nodiscard]] DR_FUNCTION i64 lanes(i64 outputs) const { return outputs * block_lanes; }

  DR_FUNCTION void add(States<State> states, TileSource<Reducer> source, i64 outputs,
                       i64 along) const {
    source.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
      stream.step_stride = Reducer::template reading<J> == Reading::constant ? 0 : block_lanes;
      stream.block_stride = row_strides_[J];
    });
    source.lane_positions = positions_;
    if (along == tile_steps * block_lanes) {
      add_whole(states, source, outputs);
    } else {
      add_partial<PartialSteps>(states, source, 0, outputs, {along});
    }
  }

  DR_FUNCTION void fold(States<State> states, i64 outputs) const {
    DR_ROLLED for (i64 ways = block_lanes / 2; ways > 0; ways /= 2) {
      merge_pairs<Reducer>(states, outputs * ways);
    }
  }

 private:
  using Index = typename Reducer::Index;

  i64 row_strides_[Reducer::arrays];
  alignas(64) Index positions_[block_lanes];
};

template <class Config>
using Rows =
    SpanKernel<typename Config::Reducer, RowAccess<typename Config::Reducer, Config::loads>>;

}  // namespace dynreduce::kernels::cpu

// Any layout. A table says where each lane is, and a tile's elements are gathered one at a time.
//
// Outputs that lie 100 elements apart, each over elements that lie 7 apart:
//
//   lane      0    1     2
//   step 0    0    100   200      the table
//   step 1    7    107   207
#pragma once

#include "kernel_templates/cpu/spans.h"
#include "kernel_templates/cpu/ways.h"

namespace dynreduce::kernels::cpu {

template <class Element>
DR_SHARED void gather(Element* to, const Element* from, const u64* offsets, i64 count) {
  i64 i = 0;
  DR_ROLLED for (; i + 4 <= count; i += 4) {
    DR_UNROLL for (int j = 0; j < 4; ++j)
      to[i + j] = from[offsets[i + j]];
  }
  DR_ROLLED for (; i < count; ++i)
    to[i] = from[offsets[i]];
}

template <class Reducer>
class GatherAccess {
 public:
  using State = typename Reducer::State;

  DR_FUNCTION explicit GatherAccess(const GeometryOf<Reducer>& geometry) : ways_(geometry.ways) {
    DR_ROLLED for (int j = 0; j < Reducer::arrays; ++j) {
      DR_ROLLED for (i64 output = 0; output < geometry.span_outputs; ++output) {
        offsets_[j][output] = place_of(geometry.arrays[j].kept, output).offset;
        positions_[output] = 0;
      }
      repeat_for_ways(offsets_[j], geometry.span_outputs, ways_, geometry.arrays[j].run_stride);
    }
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
      const TileSource<Reducer> copies = gathered(source, steps, lanes);
      add_lanes(states, copies, lanes, steps);
      source.advance(steps);
      along -= steps * ways_;
    }
  }

  DR_FUNCTION void fold(States<State> states, i64 outputs) const {
    fold_ways<Reducer>(states, outputs, ways_);
  }

 private:
  DR_FUNCTION TileSource<Reducer> gathered(TileSource<Reducer> source, i64 steps, i64 lanes) {
    source.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
      auto* const copy = of_array<J>(copies_).at;
      // Along a broadcast axis, one step serves for all.
      const bool repeats = stream.step_stride == 0;
      DR_ROLLED for (i64 step = 0; step < (repeats ? 1 : steps); ++step) {
        gather(copy + step * max_copied_lanes, stream.first + step * stream.step_stride,
               offsets_[J], lanes);
      }
      stream = {copy, repeats ? 0 : max_copied_lanes, block_lanes,
                copy + tile_steps * max_copied_lanes, 0};
    });
    return source;
  }

  i64 ways_;
  u64 offsets_[Reducer::arrays][max_copied_lanes];
  alignas(64) typename Reducer::Index positions_[max_copied_lanes];
  typename Room<Reducer, tile_steps * max_copied_lanes>::Elements copies_;
};

template <class Config>
using General = SpanKernel<typename Config::Reducer, GatherAccess<typename Config::Reducer>>;

}  // namespace dynreduce::kernels::cpu

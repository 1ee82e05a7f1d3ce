// The lanes are neighbours in memory: kept columns, with any short reduced axis or small gap
// between them. Narrow rows are joined into one span, as ways. A whole array is one column with
// many ways.
//
// The column sums of rows of 4, as 4 ways in one block of 16 lanes:
//
//   row      0 0 0 0   1 1 1 1   2 2 2 2     3 3 3 3        and then rows 4 to 7, and so on
//   lane     0 1 2 3   4 5 6 7   8 9 10 11   12 13 14 15    lanes 0, 4, 8 and 12 -> output 0
#pragma once

#include "kernel_templates/cpu/gatherer.h"
#include "kernel_templates/cpu/ways.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
class ColumnAccess {
 public:
  using State = typename Reducer::State;

  DR_FUNCTION explicit ColumnAccess(const GeometryOf<Reducer>& geometry)
      : ways_(geometry.ways),
        inner_pitch_(geometry.inner_pitch),
        inner_length_(geometry.inner_length),
        turning_blocks_(geometry.turning_blocks),
        lanes_differ_(geometry.inner_position_stride != 0 ||
                      (ways_ > 1 && geometry.run_position_stride != 0)),
        gatherer_(geometry) {
    DR_UNROLL for (int j = 0; j < Reducer::arrays; ++j)
      tile_strides_[j] = geometry.arrays[j].run_stride * (geometry.spread != 0 ? 1 : tile_steps);
    if constexpr (pads_steps) {
      if (geometry.run_length / ways_ % tile_steps > partial_steps)
        fill_padding(lanes(geometry.span_outputs));
    }
    if (!lanes_differ_) return;
    const i64 way_lanes = geometry.span_outputs * inner_pitch_;
    DR_ROLLED for (i64 lane = 0, inner = 0; lane < way_lanes; ++lane) {
      positions_[lane] = inner * geometry.inner_position_stride;
      inner = inner + 1 == inner_pitch_ ? 0 : inner + 1;
    }
    repeat_for_ways(positions_, way_lanes, ways_, geometry.run_position_stride);
  }

  [[nodiscard]] DR_FUNCTION i64 lanes(i64 outputs) const { return lanes_of(ways_, outputs); }

  DR_FUNCTION void add(States<State> states, TileSource<Reducer> source, i64 outputs, i64 along) {
    if (lanes_differ_) {
      source.lane_positions = positions_;
      source.lane_positions_stride = block_lanes;
    }
    const i64 steps = along >> __builtin_ctzll(ways_);
    add_steps(states, gatherer_.gathered(source, steps, lanes(outputs)), lanes(outputs), steps);
    if (const i64 ways_left = along & (ways_ - 1); ways_left > 0) {
      source.advance(steps);
      const i64 lanes_left = lanes_of(ways_left, outputs);
      add_lanes(states, gatherer_.gathered(source, 1, lanes_left), lanes_left, 1);
    }
  }

  DR_FUNCTION void fold(States<State> states, i64 outputs) const {
    fold_ways<Reducer>(states, outputs * inner_pitch_, ways_);
    if (inner_pitch_ == 1) return;
    DR_ROLLED for (i64 output = 0; output < outputs; ++output) {
      const i64 first = output * inner_pitch_;
      DR_ROLLED for (i64 left = inner_length_; left > 1; left -= left / 2) {
        DR_ROLLED for (i64 i = 0; i < left / 2; ++i) {
          states.set(first + i,
                     Reducer::merge(states.get(first + i), states.get(first + left - 1 - i)));
        }
      }
      states.set(output, states.get(first));
    }
  }

 private:
  using Element = typename Reducer::Element;

  /// A whole tile is quicker than two partial ones, even if it reads padding for some steps.
  static constexpr bool pads_steps = Reducer::padded && !Reducer::has_user_text &&
                                     goes_by_registers<Fill::whole, Reducer, States<State>>;

  DR_FUNCTION void fill_padding(i64 lanes) {
    each_lane<Reducer>(lanes, [&](i64 lane) DR_LAMBDA {
      padding_[lane] = static_cast<Unsigned<sizeof(Element)>>(Reducer::filler);
    });
  }

  DR_FUNCTION void add_steps(States<State> states, TileSource<Reducer> source, i64 lanes,
                             i64 steps) const {
    const bool padded = pads_steps && steps > partial_steps && steps < tile_steps;
    const Presence presence{.elements = steps * block_lanes,
                            .padding = padded ? padding_ : nullptr};
    // A partial block costs several whole ones. So it takes in what follows the span, into states
    // that nothing reads, unless a user's text would see that.
    if constexpr (!Reducer::has_user_text) {
      if (steps == tile_steps && has_room(source, blocks_for(lanes)))
        lanes = blocks_for(lanes) * block_lanes;
    }
    const i64 whole_blocks = steps == tile_steps || padded ? lanes / block_lanes : 0;
    // Whole rows need no turn where the next tile goes on from them.
    const bool turns = turning_blocks_ > 0 && lanes < tile_strides_[0];
    const i64 turn = larger<i64>(whole_blocks - (turns ? turning_blocks_ : 0), 0);
    add_whole(states, source, turn, 0, presence);
    if (turns) {
      TileSource<Reducer> turning = source;
      turning.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
        stream.lookahead += (tile_strides_[J] - lanes) * sizeof *stream.first;
      });
      add_whole(states, turning, whole_blocks, turn, presence);
    }
    add_lanes(states, source, lanes, steps, whole_blocks);
  }

  /// The last gap is left out, since it may lie beyond the input.
  [[nodiscard]] DR_FUNCTION i64 lanes_of(i64 ways, i64 outputs) const {
    return (ways * outputs - 1) * inner_pitch_ + inner_length_;
  }

  i64 ways_;
  i64 inner_pitch_;
  i64 inner_length_;
  i64 turning_blocks_;
  /// From one tile to the next.
  i64 tile_strides_[Reducer::arrays];
  bool lanes_differ_;
  Gatherer<Reducer> gatherer_;
  alignas(64) Unsigned<sizeof(Element)> padding_[pads_steps ? max_lanes(sizeof(State)) : 1];
  alignas(64) typename Reducer::Index positions_[max_lanes(sizeof(State))];
};

template <class Config>
using Columns = SpanKernel<typename Config::Reducer, ColumnAccess<typename Config::Reducer>>;

}  // namespace dynreduce::kernels::cpu

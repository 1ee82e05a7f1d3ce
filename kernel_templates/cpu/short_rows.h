// The run is contiguous, but too short to fill vectors. Each row has one lane. A few steps of every
// row are copied side by side, and the registers that load them are transposed.
#pragma once

#include "kernel_templates/cpu/spans.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
class ShortRowAccess {
 public:
  using State = typename Reducer::State;

  DR_FUNCTION explicit ShortRowAccess(const SpanGeometry& geometry)
      : row_stride_(geometry.kept.stride) {}

  [[nodiscard]] DR_FUNCTION i64 lanes(i64 outputs) const { return outputs; }

  DR_FUNCTION void add(States<State> states, TileSource<Reducer> source, i64 outputs, i64 along) {
    const Element* from = source.first;
    // Each pass over the rows fetches a part of the next span, in the order of memory.
    source.lookahead += reinterpret_cast<i64>(from) - reinterpret_cast<i64>(copies_);
    source.first = copies_;
    source.step_stride = block_lanes;
    source.block_stride = ragged_steps * block_lanes;
    DR_ROLLED for (; along > 0; along -= ragged_steps) {
      copy_steps(from, outputs, source.end);
      add_blocks<Fill::transposed, ragged_steps>(states, source, 0, blocks_for(outputs),
                                                 {along * block_lanes});
      from += ragged_steps;
      source.lookahead += outputs * row_bytes;
      source.position += ragged_steps * source.step_position;
    }
  }

  DR_FUNCTION void fold(States<State> /*states*/, i64 /*outputs*/) const {}

 private:
  using Element = typename Reducer::Element;
  static constexpr int row_bytes = ragged_steps * sizeof(Element);

  /// It copies whatever follows a row's end too, and whole blocks of rows, except at the input's
  /// end.
  DR_FUNCTION void copy_steps(const Element* from, i64 rows, const Element* end) {
    const i64 stride = row_stride_;
    const i64 padded_rows = blocks_for(rows) * block_lanes;
    if ((padded_rows - 1) * stride + ragged_steps <= end - from) [[likely]] {
      for (Element* to = copies_; to < copies_ + padded_rows * ragged_steps;) {
        DR_UNROLL for (int i = 0; i < 8; ++i, to += ragged_steps, from += stride) {
          platform::copy_registers<row_bytes>(to, from);
        }
      }
      return;
    }
    DR_ROLLED for (i64 row = 0; row < rows; ++row, from += stride) {
      platform::copy_bytes(copies_ + row * ragged_steps, from,
                           smaller<i64>(end - from, ragged_steps) * sizeof(Element));
    }
  }

  i64 row_stride_;
  alignas(64) Element copies_[max_copied_lanes * ragged_steps];
};

template <class Config>
using ShortRows = SpanKernel<typename Config::Reducer, ShortRowAccess<typename Config::Reducer>>;

}  // namespace dynreduce::kernels::cpu

#pragma once

#include "kernel_templates/cpu/tiles.h"

namespace dynreduce::kernels::cpu {

/// Gives each of many short rows one lane. A few steps of every row are copied side by side, and
/// the registers that load them are transposed. With OftenFull, full tiles get code of their own.
template <class Reducer, bool OftenFull>
class RowCopies {
 public:
  DR_FUNCTION explicit RowCopies(i64 row_stride) : row_stride_(row_stride) {}

  template <class Sink>
  DR_FUNCTION void add(const Sink& sink, TileSource<Reducer> source, i64 rows, i64 along) {
    const Element* from = source.first;
    // Each pass over the rows fetches a part of the next span, in the order of memory.
    source.lookahead += reinterpret_cast<i64>(from) - reinterpret_cast<i64>(copies_);
    source.first = copies_;
    source.step_stride = block_lanes;
    source.block_stride = ragged_steps * block_lanes;
    DR_ROLLED for (; along > 0; along -= ragged_steps) {
      copy_steps(from, rows, source.end);
      if constexpr (Reducer::has_user_text) repeat_first_row(rows);
      if (OftenFull && along >= ragged_steps) {
        add_blocks<Fill::transposed, ragged_steps>(sink, source, 0, blocks_for(rows));
      } else {
        add_blocks<Fill::transposed_ragged, ragged_steps>(sink, source, 0, blocks_for(rows),
                                                          {along * block_lanes});
      }
      from += ragged_steps;
      source.lookahead += rows * row_bytes;
      source.position += ragged_steps * source.step_position;
    }
  }

 private:
  using Element = typename Reducer::Element;
  static constexpr int row_bytes = ragged_steps * sizeof(Element);

  /// It copies whatever follows a row's end too, and whole blocks of rows, except at the input's
  /// end.
  DR_SHARED void copy_steps(const Element* from, i64 rows, const Element* end) {
    const i64 stride = row_stride_;
    const i64 padded_rows = blocks_for(rows) * block_lanes;
    if ((padded_rows - 1) * stride + ragged_steps <= end - from) [[likely]] {
      DR_ROLLED for (i64 row = 0; row < padded_rows; row += 8) {
        const Element* const first = from + row * stride;
        DR_UNROLL for (int i = 0; i < 8; ++i) {
          platform::copy_registers<row_bytes>(copies_ + (row + i) * ragged_steps,
                                              first + i * stride);
        }
      }
      return;
    }
    DR_ROLLED for (i64 row = 0; row < rows; ++row, from += stride) {
      platform::copy_bytes(copies_ + row * ragged_steps, from,
                           smaller<i64>(end - from, ragged_steps) * sizeof(Element));
    }
  }

  /// Into the lanes that fill up the last block, so that they too hold the caller's elements.
  DR_FUNCTION void repeat_first_row(i64 rows) {
    DR_ROLLED for (i64 row = rows; row % block_lanes != 0; ++row)
      platform::copy_registers<row_bytes>(copies_ + row * ragged_steps, copies_);
  }

  i64 row_stride_;
  alignas(64) Element copies_[max_copied_lanes * ragged_steps];
};

}  // namespace dynreduce::kernels::cpu

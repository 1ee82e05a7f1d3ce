#pragma once

#include "kernel_templates/cpu/tiles.h"

namespace dynreduce::kernels::cpu {

/// Gives each of many short rows one lane. A few steps of every row are copied side by side, and
/// the registers that load them are transposed. With OftenFull, full tiles get code of their own.
template <class Reducer, bool OftenFull>
class RowCopies {
 public:
  DR_FUNCTION explicit RowCopies(const GeometryOf<Reducer>& geometry) {
    DR_UNROLL for (int j = 0; j < Reducer::arrays; ++j)
      row_strides_[j] = geometry.arrays[j].kept.stride;
  }

  template <class Sink>
  DR_FUNCTION void add(const Sink& sink, TileSource<Reducer> source, i64 rows, i64 along) {
    TileSource<Reducer> original = source;
    source.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
      auto* const copy = of_array<J>(copies_).at;
      // Each pass over the rows fetches a part of the next span, in the order of memory.
      stream = {
          copy, block_lanes, partial_steps * block_lanes, stream.end,
          stream.lookahead + (reinterpret_cast<i64>(stream.first) - reinterpret_cast<i64>(copy))};
    });
    DR_ROLLED for (; along > 0; along -= partial_steps) {
      original.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
        auto* const copy = of_array<J>(copies_).at;
        if constexpr (Reducer::template reading<J> == Reading::constant) {
          repeat_elements(copy, stream.first, row_strides_[J], rows);
        } else {
          copy_steps(copy, stream.first, row_strides_[J], rows, stream.end);
          stream.first += partial_steps;
        }
        if constexpr (Reducer::has_user_text) repeat_first_row(copy, rows);
      });
      if (OftenFull && along >= partial_steps) {
        add_blocks<Fill::transposed, partial_steps>(sink, source, 0, blocks_for(rows));
      } else {
        add_blocks<Fill::transposed_partial, partial_steps>(sink, source, 0, blocks_for(rows),
                                                            {along * block_lanes});
      }
      source.each_stream([&]<int>(auto& stream) DR_LAMBDA {
        stream.lookahead += rows * partial_steps * sizeof *stream.first;
      });
      source.position += partial_steps * source.step_position;
    }
  }

 private:
  /// It copies whatever follows a row's end too, and whole blocks of rows, except at the array's
  /// ends.
  template <class Element>
  DR_SHARED static void copy_steps(Element* copy, const Element* from, i64 stride, i64 rows,
                                   const Element* end) {
    const i64 padded_rows = blocks_for(rows) * block_lanes;
    if (stride >= 0 && (padded_rows - 1) * stride + partial_steps <= end - from) [[likely]] {
      DR_ROLLED for (i64 row = 0; row < padded_rows; row += 8) {
        const Element* const first = from + row * stride;
        DR_UNROLL for (int i = 0; i < 8; ++i) {
          platform::copy_registers<partial_steps * sizeof(Element)>(
              copy + (row + i) * partial_steps, first + i * stride);
        }
      }
      return;
    }
    DR_ROLLED for (i64 row = 0; row < rows; ++row, from += stride) {
      platform::copy_bytes(copy + row * partial_steps, from,
                           smaller<i64>(end - from, partial_steps) * sizeof(Element));
    }
  }

  /// For an array that has one element for each row.
  template <class Element>
  DR_SHARED static void repeat_elements(Element* copy, const Element* from, i64 stride, i64 rows) {
    DR_ROLLED for (i64 row = 0; row < rows; ++row) {
      const Element element = from[row * stride];
      DR_UNROLL for (int step = 0; step < partial_steps; ++step)
        copy[row * partial_steps + step] = element;
    }
  }

  /// Into the lanes that fill up the last block, so that they too hold the caller's elements.
  template <class Element>
  DR_FUNCTION static void repeat_first_row(Element* copy, i64 rows) {
    DR_ROLLED for (i64 row = rows; row % block_lanes != 0; ++row)
      platform::copy_registers<partial_steps * sizeof(Element)>(copy + row * partial_steps, copy);
  }

  i64 row_strides_[Reducer::arrays];
  typename Room<Reducer, max_copied_lanes * partial_steps>::Elements copies_;
};

}  // namespace dynreduce::kernels::cpu

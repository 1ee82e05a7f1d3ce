#pragma once

#include "kernel_templates/cpu/gatherer.h"

namespace dynreduce::kernels::cpu {

/// Gives each of many short rows one lane. A few steps of every row are copied side by side, and
/// the registers that load them are transposed. With OftenFull, full tiles get code of their own.
template <class Reducer, bool OftenFull>
class RowCopies {
 public:
  DR_FUNCTION explicit RowCopies(const GeometryOf<Reducer>& geometry) {
    each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
      row_strides_[J] = geometry.arrays[J].kept.stride;
      if constexpr (is_gathered<J>)
        fill_lane_offsets(of_array<J>(row_offsets_).at, geometry, geometry.arrays[J]);
    });
  }

  template <class Sink>
  DR_FUNCTION void add(const Sink& sink, TileSource<Reducer> source, i64 rows, i64 along) {
    TileSource<Reducer> original = source;
    source.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
      auto* const copy = of_array<J>(copies_).at;
      // Each pass over the rows fetches a part of the next span, in the order of memory.
      stream = {
          copy, block_lanes, steps_of<J> * block_lanes, stream.end,
          stream.lookahead + (reinterpret_cast<i64>(stream.first) - reinterpret_cast<i64>(copy))};
    });
    original.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
      if constexpr (is_constant<J>)
        copy_elements(of_array<J>(copies_).at, stream.first, row_strides_[J], rows);
    });
    DR_ROLLED for (; along > 0; along -= partial_steps) {
      original.each_stream([&]<int J>(auto& stream) DR_LAMBDA {
        auto* const copy = of_array<J>(copies_).at;
        if constexpr (is_constant<J>) {
          return;
        } else if constexpr (is_gathered<J>) {
          gather_steps(copy, stream.first, of_array<J>(row_offsets_).at, stream.step_stride, rows,
                       smaller<i64>(along, partial_steps));
          stream.first += partial_steps * stream.step_stride;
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
  template <int J>
  static constexpr bool is_constant = Reducer::template reading<J> == Reading::constant;
  template <int J>
  static constexpr int steps_of = is_constant<J> ? 1 : partial_steps;
  template <int J>
  static constexpr bool is_gathered = Reducer::template reading<J> == Reading::gathered;
  template <int J>
  struct RowOffsets {
    u64 at[is_gathered<J> ? max_copied_lanes : 1];
  };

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
    if (stride == 0) {
      // All rows are one, which ends with the array.
      Element only[partial_steps] = {};
      platform::copy_bytes(only, from, (end - from) * sizeof(Element));
      copy_steps(copy, only, 0, rows, only + partial_steps);
      return;
    }
    DR_ROLLED for (i64 row = 0; row < rows; ++row, from += stride) {
      platform::copy_bytes(copy + row * partial_steps, from,
                           smaller<i64>(end - from, partial_steps) * sizeof(Element));
    }
  }

  /// For an array that has one element for each row. The first also fills up the last block.
  template <class Element>
  DR_SHARED static void copy_elements(Element* copy, const Element* from, i64 stride, i64 rows) {
    if (stride == 1) {
      platform::copy_bytes(copy, from, rows * sizeof(Element));
    } else {
      DR_ROLLED for (i64 row = 0; row < rows; ++row)
        copy[row] = from[row * stride];
    }
    DR_ROLLED for (i64 row = rows; row % block_lanes != 0; ++row)
      copy[row] = *from;
  }

  /// The last step also stands in for those past the rows' end.
  template <class Element>
  DR_SHARED static void gather_steps(Element* copy, const Element* from, const u64* offsets,
                                     i64 step_stride, i64 rows, i64 steps) {
    const Element* firsts[partial_steps];
    DR_UNROLL for (int step = 0; step < partial_steps; ++step)
      firsts[step] = platform::opaque(from + smaller<i64>(step, steps - 1) * step_stride);
    DR_ROLLED for (i64 row = 0; row < rows; ++row) {
      const auto offset = static_cast<i64>(offsets[row]);
      DR_UNROLL for (int step = 0; step < partial_steps; ++step)
        copy[row * partial_steps + step] = firsts[step][offset];
    }
  }

  /// Into the lanes that fill up the last block, so that they too hold the caller's elements.
  template <class Element>
  DR_FUNCTION static void repeat_first_row(Element* copy, i64 rows) {
    DR_ROLLED for (i64 row = rows; row % block_lanes != 0; ++row)
      platform::copy_registers<partial_steps * sizeof(Element)>(copy + row * partial_steps, copy);
  }

  i64 row_strides_[Reducer::arrays];
  PerArray<RowOffsets, Reducer::arrays> row_offsets_;
  typename Room<Reducer, max_copied_lanes * partial_steps>::Elements copies_;
};

}  // namespace dynreduce::kernels::cpu

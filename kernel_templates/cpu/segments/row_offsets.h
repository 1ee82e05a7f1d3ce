// Reads `take` and the rows' weights in bulk, for the kernel in columns.h.
#pragma once

#include "kernel_templates/cpu/segments/axis.h"

namespace dynreduce::kernels::cpu {

/// The most rows that are asked for at once.
inline constexpr i64 batch_rows = 128;

template <class Element, bool Takes>
class RowOffsets : public ArrayLine<Element, Takes> {
 public:
  /// With Takes: `offset_of` for so many rows from `row` on, and for `rows_ahead` more. They serve
  /// until the next call.
  DR_FUNCTION const i64* offsets_from(i64 row, i64 count) {
    if constexpr (!Takes) return nullptr;
    if (row < first_known_ || row + count + this->rows_ahead > end_known_) [[unlikely]]
      look_up(row);
    return offsets_ + (row - first_known_);
  }

 private:
  /// Reads `take` from this row on. Its last entry stands in for those beyond it.
  DR_SHARED void look_up(i64 row) {
    const ArrayLine<Element, Takes> line = *this;
    const auto last = static_cast<i64>(line.axis.length - 1);
    const i64 count = blocks_for(batch_rows + line.rows_ahead) * block_lanes;
    first_known_ = row;
    end_known_ = row + count;
    if (line.axis.take.stride != 1 || end_known_ > last) {
      DR_ROLLED for (i64 i = 0; i < count; ++i)
        offsets_[i] = line.offset_of(smaller(row + i, last));
    } else if (line.axis.take.bytes == 8) {
      look_up_packed(static_cast<const i64*>(line.buffers.take) + row, count);
    } else {
      look_up_packed(static_cast<const i32*>(line.buffers.take) + row, count);
    }
  }

  template <class Entry>
  DR_FUNCTION void look_up_packed(const Entry* entries, i64 count) {
    const u64 last_row = this->axis.rows - 1;
    const i64 row_stride = this->row_stride;
    DR_ROLLED for (i64 first = 0; first < count; first += block_lanes) {
      platform::prefetch<block_lanes * sizeof(Entry)>(entries + first, 2048);
      DR_EACH_LANE
      for (i64 i = 0; i < block_lanes; ++i) {
        offsets_[first + i] =
            static_cast<i64>(segments::clamped(entries[first + i], last_row)) * row_stride;
      }
    }
  }

  alignas(64) i64 offsets_[Takes ? batch_rows + most_taken_rows_ahead : 1];
  i64 first_known_ = 0;
  i64 end_known_ = 0;
};

/// Gives each row's weight, times `scale`.
template <class Weight, class Real>
class ScaledWeights {
 public:
  /// Whatever the scaled products lose to underflow is far below the output's smallest number.
  static constexpr Real scale = sizeof(Real) == 4 ? 0x1p40 : 0x1p80;

  /// They serve until the next call.
  DR_FUNCTION const Real* from(const ArrayLine<Weight, false>& line, i64 row, i64 count) {
    if (row < first_known_ || row + count > end_known_) [[unlikely]]
      look_up(line, row);
    return weights_ + (row - first_known_);
  }

 private:
  DR_SHARED void look_up(const ArrayLine<Weight, false>& line, i64 row) {
    const i64 count = smaller<i64>(line.axis.length - row, batch_rows);
    const Weight* const first = line.first + line.offset_of(row);
    first_known_ = row;
    end_known_ = row + count;
    i64 done = 0;
    DR_ROLLED for (; line.row_stride == 1 && done + block_lanes <= count; done += block_lanes) {
      platform::prefetch<block_lanes * sizeof(Weight)>(first + done, 1024);
      alignas(64) ValueOf<Weight> block[block_lanes];
      load_widened(block, first + done);
      platform::forget_lanes(block);
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i)
        weights_[done + i] = static_cast<Real>(block[i]) * scale;
    }
    DR_ROLLED for (; done < count; ++done)
      weights_[done] = static_cast<Real>(widen(first[done * line.row_stride])) * scale;
  }

  alignas(64) Real weights_[batch_rows];
  i64 first_known_ = 0;
  i64 end_known_ = 0;
};

}  // namespace dynreduce::kernels::cpu

// Shows some rows of one array as neighbours in memory. They are copied if the array is strided or
// is read through `take`, and near its end, since whole blocks are loaded.
#pragma once

#include "kernel_templates/cpu/segments/axis.h"

namespace dynreduce::kernels::cpu {

template <class Element, bool Takes>
class Window : public ArrayLine<Element, Takes> {
 public:
  /// An output's `count` elements from `row` on, after which memory is readable up to `readable`.
  /// They serve until the next call.
  DR_FUNCTION const Element* onto(i64 output, i64 row, i64 count, i64 readable) {
    const Element* const line = line_of(output);
    return is_in_place(line, row + readable) ? line + row : copied(line, row, count, copies_);
  }

  /// Likewise for each lane, with Most elements readable. The lanes' rows follow each other up to
  /// `end_row`, with gaps or without.
  template <int Most, class Index>
  DR_FUNCTION void onto_each(const Element* (&from)[block_lanes], i64 output, const Index* begins,
                             const i32* counts, i64 end_row, bool has_gaps) {
    static_assert((block_lanes + 1) * Most <= window_rows);
    if (has_gaps && !is_in_place(line_of(output), end_row + Most)) {
      DR_ROLLED for (i64 i = 0; i < block_lanes; ++i)
        from[i] = copied(line_of(output), begins[i], counts[i], copies_ + i * Most);
      return;
    }
    const Index row = begins[0];
    const i64 count = end_row - static_cast<i64>(row);
    const Element* const all = onto(output, row, count, count + Most);
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) from[i] = all + (begins[i] - row);
  }

  /// Short segments are not read in the order of memory. So each step of the work on these rows
  /// calls fetch_some, which fetches a part of what follows them.
  DR_FUNCTION void look_ahead_of(RowRange rows) {
    const i64 row_bytes = this->row_stride * static_cast<i64>(sizeof(Element));
    // Further than a copy looks ahead, or that would wait for all of it at once.
    constexpr i64 lookahead = 2 * stream_lookahead_bytes;
    fetched_ = lookahead + rows.begin * row_bytes;
    fetch_end_ = lookahead + rows.end * row_bytes;
  }

  DR_FUNCTION void fetch_some() {
    constexpr i64 tile_bytes = sizeof(Element) * block_lanes * partial_steps;
    if constexpr (!Takes) platform::prefetch<tile_bytes>(this->first, fetched_);
    fetched_ = smaller(fetched_ + tile_bytes, fetch_end_);
  }

 private:
  [[nodiscard]] DR_FUNCTION const Element* line_of(i64 output) const {
    return this->first + output * this->lane_stride;
  }

  [[nodiscard]] DR_FUNCTION bool is_in_place(const Element* line, i64 end_row) const {
    return !Takes && this->row_stride == 1 && end_row <= this->end - line;
  }

  DR_SHARED const Element* copied(const Element* line, i64 row, i64 count, Element* copy) const {
    const ArrayLine<Element, Takes> array = *this;
    if constexpr (Takes) {
      DR_ROLLED for (i64 i = 0; i < count; ++i) {
        platform::prefetch<1>(line + array.offset_ahead_of(row + i), 0);
        copy[i] = line[array.offset_of(row + i)];
      }
    } else {
      copy_strided(copy, line + array.offset_of(row), array.row_stride, count);
    }
    return copy;
  }

  /// In bytes from `first`.
  i64 fetched_;
  i64 fetch_end_;
  alignas(64) Element copies_[window_rows];
};

}  // namespace dynreduce::kernels::cpu

// Shows some rows of one array as neighbours in memory. They are copied if the array is strided or
// is read through `take`, and near its end, since whole blocks are loaded.
#pragma once

#include "kernel_templates/cpu/segments/axis.h"

namespace dynreduce::kernels::cpu {

template <class Element, bool Takes>
class Window : public ArrayLine<Element, Takes> {
 public:
  /// The `count` elements from `row` on, after which memory is readable up to `readable`. They
  /// serve until the next call.
  DR_FUNCTION const Element* onto(i64 row, i64 count, i64 readable) {
    return is_in_place(row + readable) ? this->first + row : copied(row, count, copies_);
  }

  /// Likewise for each lane, with Most elements readable. The lanes' rows follow each other up to
  /// `end_row`, with gaps or without.
  template <int Most, class Index>
  DR_FUNCTION void onto_each(const Element* (&from)[block_lanes], const Index* begins,
                             const i32* counts, i64 end_row, bool has_gaps) {
    static_assert((block_lanes + 1) * Most <= window_rows);
    if (has_gaps && !is_in_place(end_row + Most)) {
      DR_ROLLED for (i64 i = 0; i < block_lanes; ++i)
        from[i] = copied(begins[i], counts[i], copies_ + i * Most);
      return;
    }
    const Index row = begins[0];
    const i64 count = end_row - static_cast<i64>(row);
    const Element* const all = onto(row, count, count + Most);
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) from[i] = all + (begins[i] - row);
  }

 private:
  [[nodiscard]] DR_FUNCTION bool is_in_place(i64 end_row) const {
    return !Takes && this->row_stride == 1 && end_row <= this->end - this->first;
  }

  DR_SHARED const Element* copied(i64 row, i64 count, Element* copy) const {
    const ArrayLine<Element, Takes> line = *this;
    if constexpr (Takes) {
      DR_ROLLED for (i64 i = 0; i < count; ++i) {
        platform::prefetch<1>(line.first + line.offset_ahead_of(row + i), 0);
        copy[i] = line.first[line.offset_of(row + i)];
      }
    } else {
      copy_strided(copy, line.first + line.offset_of(row), line.row_stride, count);
    }
    return copy;
  }

  alignas(64) Element copies_[window_rows];
};

}  // namespace dynreduce::kernels::cpu

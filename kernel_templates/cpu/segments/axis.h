// The reduced axis, as the CPU kernels for segments see it.
#pragma once

#include "kernel_templates/cpu/segments/geometry.h"
#include "kernel_templates/cpu/segments/runs.h"
#include "kernel_templates/cpu/spans.h"
#include "kernel_templates/segments/positions.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
using SegmentBound = BindingsWithSegments<typename Reducer::Bound>;

/// The rows of 16 neighbouring segments. Lanes without a segment have none.
template <class Index>
struct LaneRows {
  alignas(64) Index begins[block_lanes];
  alignas(64) Index counts[block_lanes];
};

/// Where unchecked offsets fall, a segment starts no earlier than the one before it ended. So a
/// task reads no row twice.
class Offsets {
 public:
  DR_FUNCTION Offsets(const SegmentBuffers& buffers, const segments::Axis& axis)
      : buffers_(buffers), axis_(axis) {}

  DR_FUNCTION i64 operator[](i64 segment) const {
    return static_cast<i64>(segments::border_of(buffers_, axis_, segment));
  }

  [[nodiscard]] DR_FUNCTION RowRange rows_from(i64 begin, i64 segment) const {
    return {begin, larger(begin, (*this)[segment + 1])};
  }
  [[nodiscard]] DR_FUNCTION RowRange rows_of(i64 segment) const {
    return rows_from((*this)[segment], segment);
  }

  /// For `count` segments, of which the first starts at `row`. Returns where the last ends.
  template <class Index>
  DR_FUNCTION i64 fill(LaneRows<Index>& lanes, i64 segment, i64 count, i64 row) const {
    if (count == block_lanes && axis_.offsets.stride == 1) [[likely]] {
      const i64 end = axis_.offsets.bytes == 8 ? fill_if_valid<i64>(lanes, segment, row)
                                               : fill_if_valid<i32>(lanes, segment, row);
      if (end >= 0) [[likely]]
        return end;
    }
    DR_ROLLED for (i64 i = 0; i < block_lanes; ++i) {
      const i64 end = i < count ? rows_from(row, segment + i).end : row;
      lanes.begins[i] = static_cast<Index>(row);
      lanes.counts[i] = static_cast<Index>(end - row);
      row = end;
    }
    return row;
  }

  /// Takes up to `most` segments from one that starts at `row`, as long as they have no more than
  /// `most_rows` together, but at least one. Returns their number. `ends` gets 0, and then where
  /// each ends, counted from `row`.
  DR_FUNCTION i64 fill_ends(i64* ends, i64 segment, i64 most, i64 row, i64 most_rows) const {
    const segments::PositionArray array = axis_.offsets;
    const void* const entries = buffers_.offsets;
    const i64 limit = smaller<i64>(row + most_rows, axis_.length);
    i64 count = 0;
    ends[0] = 0;
    DR_ROLLED for (i64 last = row; array.bytes != 0 && count < most;) {
      const i64 end = segments::entry_of(entries, array, segment + count + 1);
      if (end < last || end > limit) break;
      ends[++count] = end - row;
      last = end;
    }
    if (count == 0) ends[++count] = rows_from(row, segment).end - row;
    return count;
  }

 private:
  /// Returns -1 if any offset needs clamping.
  template <class Entry, class Index>
  DR_FUNCTION i64 fill_if_valid(LaneRows<Index>& lanes, i64 segment, i64 row) const {
    const Entry* const entries = static_cast<const Entry*>(buffers_.offsets) + segment;
    platform::prefetch<block_lanes * sizeof(Entry)>(entries, 2048);
    alignas(64) i32 in_order[block_lanes];
    DR_EACH_LANE
    for (i64 i = 0; i < block_lanes; ++i) {
      lanes.begins[i] = static_cast<Index>(entries[i]);
      lanes.counts[i] = static_cast<Index>(entries[i + 1]) - static_cast<Index>(entries[i]);
      in_order[i] = entries[i] <= entries[i + 1] ? -1 : 0;
    }
    const i64 end = entries[block_lanes];
    const bool is_valid =
        platform::all_set(in_order) && entries[0] == row && static_cast<u64>(end) <= axis_.length;
    return is_valid ? end : -1;
  }

  SegmentBuffers buffers_;
  segments::Axis axis_;
};

/// Some neighbouring outputs of every segment.
struct Span {
  i64 number;
  /// Among the outputs of one segment.
  i64 first;
  i64 outputs;
};

DR_FUNCTION Span span_of(const SegmentGeometry& geometry, i64 number) {
  const i64 start = number % geometry.line_pieces * geometry.span_outputs;
  return {number, number / geometry.line_pieces * geometry.line_outputs + start,
          smaller(geometry.span_outputs, geometry.line_outputs - start)};
}

/// Where one array has the elements of a span. With Takes, its rows are picked by `take`.
template <class Element, bool Takes>
struct ArrayLine {
  DR_FUNCTION void aim(const void* data, const SegmentArray& array, const Span& span,
                       const SegmentBuffers& its_buffers, const segments::Axis& its_axis) {
    first = static_cast<const Element*>(data) +
            static_cast<i64>(place_of(array.kept, span.first).offset);
    end = static_cast<const Element*>(data) + array.end;
    row_stride = array.row_stride;
    lane_stride = array.kept.stride;
    rows_ahead = array.rows_ahead;
    fetching = array.fetching;
    buffers = its_buffers;
    axis = its_axis;
  }

  /// From `first` to the row's element of lane 0.
  [[nodiscard]] DR_FUNCTION i64 offset_of(i64 row) const {
    if constexpr (Takes) row = static_cast<i64>(segments::taken_row(buffers, axis, row));
    return row * row_stride;
  }

  /// Likewise for a row that is worth fetching meanwhile.
  [[nodiscard]] DR_FUNCTION i64 offset_ahead_of(i64 row) const {
    return offset_of(Takes ? smaller<i64>(row + rows_ahead, axis.length - 1) : row + rows_ahead);
  }

  const Element* first;
  /// Nothing may be read from here on.
  const Element* end;
  i64 row_stride;
  i64 lane_stride;
  i64 rows_ahead;
  Fetching fetching;
  SegmentBuffers buffers;
  segments::Axis axis;
};

}  // namespace dynreduce::kernels::cpu

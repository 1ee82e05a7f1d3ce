// Cuts the work on all segments into equal chunks.
//
// Segments a to d of 1, 7, 0 and 2 rows, where | is an end and counts as one row:
//
//   a | b b b    b b b b |    | d d |
//   chunk 0      chunk 1      chunk 2       b crosses a border, so its two states are joined later
#pragma once

#include "kernel_templates/cpu/segments/axis.h"

namespace dynreduce::kernels::cpu {

/// Bisection takes the same way for all borders until they part, so they are in order even if the
/// offsets are not. Every segment is then written by exactly one task.
DR_SHARED inline Border border_of(const Offsets& offsets, const SegmentGeometry& geometry,
                                  i64 chunk) {
  const auto segments = static_cast<i64>(geometry.axis.segments);
  if (chunk == geometry.chunks) return {segments, offsets[segments], false};
  const i64 first = offsets[0];
  if (chunk == 0) return {0, first, false};
  const auto work_before = [&](i64 segment) {
    return offsets[segment] - first + segment * geometry.rows_per_end;
  };
  const i64 share = larger<i64>(work_before(segments), 0) / geometry.chunks + 1;
  const i64 work = share * chunk;
  i64 segment = 0;
  DR_ROLLED for (i64 beyond = segments + 1; beyond - segment > 1;) {
    const i64 middle = segment + (beyond - segment) / 2;
    (work_before(middle) <= work ? segment : beyond) = middle;
  }
  if (segment == segments) return {segments, offsets[segments], false};
  const RowRange rows = offsets.rows_of(segment);
  // A whole segment needs no joining, and may get the first try of plain_sums.h.
  if (rows.end - rows.begin <= share) return {segment, rows.begin, false};
  const i64 row = smaller(rows.begin + (work - work_before(segment)), rows.end);
  return {segment, row, row > rows.begin};
}

}  // namespace dynreduce::kernels::cpu

// The geometry of the CPU kernels for segments and lists. The host includes this file too.
//
// A *row* is one position along the reduced axis. All rows and all ends of segments form one list
// of work, which is cut into equal *chunks*, so no mix of lengths leaves a task with more than its
// share. The other kept axes are cut into spans, as in cpu/geometry.h.
#pragma once

#include "kernel_templates/cpu/geometry.h"
#include "kernel_templates/segments/geometry.h"

namespace dynreduce::kernels::cpu {

inline constexpr i64 most_taken_rows_ahead = 64;

/// In columns.h, a step has so many narrow rows of a segment that is at least so long.
inline constexpr i64 segment_ways = 8;
inline constexpr i64 least_rows_in_ways = 64;

/// Into which cache plain_sums.h fetches rows ahead: none, the first level or the second.
enum class Fetching : i64 { none, near, far };

struct SegmentArray {
  /// From the caller's pointer to past the highest element.
  i64 end;
  i64 row_stride;
  /// From a row to one that will be read a little later.
  i64 rows_ahead;
  Fetching fetching;
  /// Its stride is the one between a span's lanes.
  Walk<max_axes> kept;
};

/// The segment that a chunk starts in, and its first row.
struct Border {
  i64 segment;
  i64 row;
  /// Whether earlier chunks have rows of that segment.
  bool is_crossed;
};

struct SegmentGeometry {
  segments::Axis axis;
  segments::Finishing finishing;

  i64 chunks;
  /// The rows that take as long as the end of a segment.
  i64 rows_per_end;
  /// Not 0 in the second launch, which finishes the segments that cross the chunks' borders.
  i64 joins;
  /// The states in each slot of the workspace.
  i64 slot_pitch;
  /// The slots are followed by each chunk's Border, from this byte on.
  i64 borders_start;

  i64 line_outputs;
  i64 line_pieces;
  i64 span_outputs;
  i64 spans;
  i64 task_spans;
  /// For columns.h: a row's lanes and any gap behind them, or 0 if the rows cannot be ways.
  i64 way_lanes;

  /// Where a span's outputs are stored for segment 0, and from one segment to the next.
  Walk<max_axes> outputs;
  i64 value_stride;
  i64 index_stride;
};

template <int Count>
struct SegmentGeometryWith : SegmentGeometry {
  SegmentArray arrays[Count];
};

/// Of one launch for a list. A longer list takes several.
inline constexpr int max_list_tensors = 224;
inline constexpr int max_list_axes = 192;

struct ListEntry {
  u64 address;
  i64 count;
  /// In this launch: the elements of earlier tensors, and a few more for the start of each.
  i64 work_before;
  /// In the whole list.
  i64 number;
  i64 elements_before;
  /// Innermost first. There are none if its elements lie side by side.
  i64 first_axis;
  i64 axes;
};

struct ListAxis {
  i64 length;
  i64 stride;
};

enum class ListStep : u64 { reduce, join_each, join_all };

struct ListGeometry {
  ListStep step;
  i64 each;
  /// The elements of the whole list.
  i64 count;
  segments::Finishing finishing;
  i64 value_stride;
  i64 index_stride;

  /// The workspace has a state for each piece of a tensor.
  i64 slots;
  i64 slot_pitch;
  i64 first_slot;
  /// A chunk has 2^chunk_bits of work.
  i64 chunk_bits;

  i64 tensors;
  /// One more entry says where the work ends.
  ListEntry table[max_list_tensors + 1];
  ListAxis axes[max_list_axes];
};

}  // namespace dynreduce::kernels::cpu

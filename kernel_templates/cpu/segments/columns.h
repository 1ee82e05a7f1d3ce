// The lanes run along a kept axis, such as the features of a graph's nodes. A tile is 8 rows of one
// segment, wherever `take` finds them.
//
// A segment that takes rows 7, 2 and 9 of 20 columns:
//
//   step 0   row 7   block 0: columns 0-15   block 1: columns 16-19
//   step 1   row 2
//   step 2   row 9                           the other 5 steps are absent
//
// Narrow rows would leave most lanes idle. So where they follow each other in memory, a step of a
// long segment has 8 of them, as ways. With rows of 2 columns:
//
//   step 0   rows 0 0 1 1 2 2 ... 7 7
//   step 1   rows 8 8 9 9 ...     15 15      lanes 0, 2, ... 14 -> output 0
#pragma once

#include "kernel_templates/cpu/segments/blocks.h"
#include "kernel_templates/cpu/segments/frame.h"
#include "kernel_templates/cpu/segments/plain_sums.h"
#include "kernel_templates/cpu/segments/tile_rows.h"
#include "kernel_templates/cpu/ways.h"

namespace dynreduce::kernels::cpu {

template <class Config>
class SegmentColumnAccess {
 public:
  using Reducer = typename Config::Reducer;
  using Geometry = SegmentGeometryWith<Reducer::arrays>;
  using State = typename Reducer::State;
  static constexpr bool writes_blocks = true;

  DR_FUNCTION SegmentColumnAccess(const SegmentBound<Reducer>& bound, const Geometry& geometry,
                                  Cascade<Reducer>& cascade)
      : bound_(bound), geometry_(geometry), cascade_(cascade), way_lanes_(geometry.way_lanes) {
    repeat_for_ways(way_of_lane_, way_lanes_, segment_ways, 1);
  }

  DR_FUNCTION void move_to(const Span& span) {
    lanes_ = span.outputs;
    each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
      of_array<J>(arrays_).aim(Reducer::template pointer_to<J>(bound_), geometry_.arrays[J], span,
                               bound_.segments, geometry_.axis);
    });
  }

  DR_FUNCTION States<State> reduce(RowRange rows, RowRange whole) {
    if (way_lanes_ == 0 || rows.end - rows.begin < least_rows_in_ways) [[likely]] {
      cascade_.start(lanes_);
    } else {
      rows.begin = start_in_ways(rows, whole);
    }
    add_rows(rows, whole, 1);
    return cascade_.lowest();
  }

  DR_FUNCTION void write_all(const SegmentWriter<Config>& writer, const Offsets& offsets, i64 first,
                             i64 end) {
    const auto write_in_full = [&](i64 segment, RowRange rows) DR_LAMBDA {
      writer.template write_span<true>(reduce(rows, rows), segment, rows);
    };
    if constexpr (HasPlainSums<Reducer>) {
      PlainSums<Config> sums(of_array<0>(arrays_), of_array<Reducer::arrays - 1>(arrays_), lanes_,
                             writer, checkpoints_);
      // Ways then take less time than plain sums, which add one row at a time.
      const i64 longest = way_lanes_ > 0 ? 2 * batch_rows : PlainSums<Config>::most_rows;
      if (sums.suits_layout()) return sums.write_all(offsets, first, end, longest, write_in_full);
    }
    RowRange rows{0, offsets[first]};
    DR_ROLLED for (i64 segment = first; segment < end; ++segment) {
      rows = offsets.rows_from(rows.end, segment);
      write_in_full(segment, rows);
    }
  }

  template <int J>
  using TileRowsOf = TileRows<typename Reducer::template ElementOf<J>, J == 0 && Config::takes>;

 private:
  using Index = typename Reducer::Index;

  /// Whether the lanes past the span's end are absent. If not, they take whatever follows it, into
  /// states that nothing reads.
  static constexpr bool masks_lanes = Reducer::arrays > 1 || Reducer::has_user_text;

  /// Returns where the rows that are left over begin. The last is always among them, since a gap
  /// behind it may lie beyond the array.
  DR_SHARED i64 start_in_ways(RowRange rows, RowRange whole) {
    const i64 end = rows.begin + (rows.end - rows.begin - 1) / segment_ways * segment_ways;
    cascade_.start(segment_ways * way_lanes_);
    add_rows({rows.begin, end}, whole, segment_ways);
    fold_ways<Reducer>(cascade_.lowest(), way_lanes_, segment_ways);
    cascade_.resume(lanes_);
    return end;
  }

  /// Each step has `ways` rows. It leaves everything in the cascade's lowest level.
  DR_SHARED void add_rows(RowRange rows, RowRange whole, i64 ways) {
    const auto parameters = Reducer::parameters_of(bound_);
    const bool backwards = geometry_.finishing.backwards != 0;
    const i64 lanes = ways > 1 ? ways * way_lanes_ : lanes_;
    i64 steps_left = ways > 1 ? (rows.end - rows.begin) / segment_ways : rows.end - rows.begin;
    DR_ROLLED for (i64 row = rows.begin; steps_left > 0; row += tile_steps * ways) {
      const i64 steps = smaller<i64>(steps_left, tile_steps);
      const auto position = static_cast<Index>(position_in(whole, row, backwards));
      cascade_.make_room();
      DR_ROLLED for (i64 first = 0, end = 0; first < lanes; first = end) {
        end = lanes;
        each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
          end = of_array<J>(arrays_).find(row, steps, ways, first, end);
        });
        add_blocks_of(first, end, static_cast<i32>(steps), ways, position, backwards, parameters);
      }
      steps_left -= steps;
    }
    cascade_.settle();
  }

  DR_FUNCTION void add_blocks_of(i64 first, i64 end, i32 steps, i64 ways, Index position,
                                 bool backwards, typename Reducer::Parameters parameters) {
    const States<State> states = cascade_.lowest();
    const i64 blocks = blocks_for(end - first);
    const Index direction = backwards ? -1 : 1;
    LaneWork<Index> work;
    work.step_position = direction * static_cast<Index>(ways);
    DR_ROLLED for (i64 block = 0; block < blocks; ++block) {
      const auto present =
          static_cast<i32>(masks_lanes ? end - first - block * block_lanes : block_lanes);
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i) {
        work.steps[i] = i < present ? steps : 0;
        work.positions[i] = position;
      }
      if (ways > 1) [[unlikely]] {
        DR_EACH_LANE
        for (i32 i = 0; i < block_lanes; ++i)
          work.positions[i] += direction * way_of_lane_[first + block * block_lanes + i];
      }
      each_array<Reducer::arrays>(
          [&]<int J>() DR_LAMBDA { of_array<J>(arrays_).fetch_ahead(block, blocks); });
      const auto block_of = [&]<int J>(int step)
                                DR_LAMBDA { return of_array<J>(arrays_).at(step, block); };
      add_uneven_tile<Reducer, tile_steps, false, !masks_lanes>(states, first + block * block_lanes,
                                                                work, block_of, parameters);
    }
  }

  const SegmentBound<Reducer>& bound_;
  const Geometry& geometry_;
  Cascade<Reducer>& cascade_;
  Checkpoints checkpoints_;
  i64 way_lanes_;
  i64 lanes_;
  alignas(64) Index way_of_lane_[segment_ways * block_lanes] = {};
  PerArray<TileRowsOf, Reducer::arrays> arrays_;
};

template <class Config>
using SegmentColumns = SegmentKernel<Config, SegmentColumnAccess<Config>>;

}  // namespace dynreduce::kernels::cpu

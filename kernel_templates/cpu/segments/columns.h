// The lanes run along a kept axis, such as the features of a graph's nodes. A tile is 8 rows of one
// segment, wherever `take` finds them.
//
// A segment that takes rows 7, 2 and 9 of 20 columns:
//
//   step 0   row 7   block 0: columns 0-15   block 1: columns 16-19
//   step 1   row 2
//   step 2   row 9                           the other 5 steps are absent
#pragma once

#include "kernel_templates/cpu/segments/blocks.h"
#include "kernel_templates/cpu/segments/frame.h"
#include "kernel_templates/cpu/segments/plain_sums.h"
#include "kernel_templates/cpu/segments/tile_rows.h"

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
      : bound_(bound), geometry_(geometry), cascade_(cascade) {}

  DR_FUNCTION void move_to(const Span& span) {
    lanes_ = span.outputs;
    each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
      of_array<J>(arrays_).aim(Reducer::template pointer_to<J>(bound_), geometry_.arrays[J], span,
                               bound_.segments, geometry_.axis);
    });
  }

  DR_SHARED States<State> reduce(RowRange rows, RowRange whole) {
    const auto parameters = Reducer::parameters_of(bound_);
    const bool backwards = geometry_.finishing.backwards != 0;
    cascade_.start(lanes_);
    DR_ROLLED for (i64 row = rows.begin; row < rows.end; row += tile_steps) {
      const i64 steps = smaller<i64>(rows.end - row, tile_steps);
      const auto position = static_cast<Index>(position_in(whole, row, backwards));
      cascade_.make_room();
      DR_ROLLED for (i64 first = 0, end = 0; first < lanes_; first = end) {
        end = lanes_;
        each_array<Reducer::arrays>(
            [&]<int J>() DR_LAMBDA { end = of_array<J>(arrays_).find(row, steps, first, end); });
        add_blocks_of(first, end, static_cast<i32>(steps), position, backwards, parameters);
      }
    }
    cascade_.settle();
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
      if (sums.suits_layout()) return sums.write_all(offsets, first, end, write_in_full);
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

  DR_FUNCTION void add_blocks_of(i64 first, i64 end, i32 steps, Index position, bool backwards,
                                 typename Reducer::Parameters parameters) {
    const States<State> states = cascade_.lowest();
    const i64 blocks = blocks_for(end - first);
    LaneWork<Index> work;
    work.step_position = backwards ? -1 : 1;
    DR_ROLLED for (i64 block = 0; block < blocks; ++block) {
      const auto present =
          static_cast<i32>(masks_lanes ? end - first - block * block_lanes : block_lanes);
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i) {
        work.steps[i] = i < present ? steps : 0;
        work.positions[i] = position;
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
  i64 lanes_;
  PerArray<TileRowsOf, Reducer::arrays> arrays_;
};

template <class Config>
using SegmentColumns = SegmentKernel<Config, SegmentColumnAccess<Config>>;

}  // namespace dynreduce::kernels::cpu

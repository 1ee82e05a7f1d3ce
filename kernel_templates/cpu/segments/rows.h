// The lanes run along the reduced axis, for one output of a segment at a time. A long segment has a
// block of lanes to itself. Short ones get one lane each, 16 neighbours at a time. A span has
// several outputs, 16 at most, only where they share cache lines, as the coordinates of points do.
//
// Segments a, b and c of 6, 0 and 3 elements take two tiles of 4 steps:
//
//   lane 0   a0 a1 a2 a3   a4 a5 .  .
//   lane 1   .  .  .  .    .  .  .  .
//   lane 2   c0 c1 c2 .    .  .  .  .
#pragma once

#include "kernel_templates/cpu/segments/frame.h"
#include "kernel_templates/cpu/segments/windows.h"

namespace dynreduce::kernels::cpu {

template <class Config>
class SegmentRowAccess {
 public:
  using Reducer = typename Config::Reducer;
  using Geometry = SegmentGeometryWith<Reducer::arrays>;
  using State = typename Reducer::State;
  static constexpr bool writes_blocks = false;

  DR_FUNCTION SegmentRowAccess(const SegmentBound<Reducer>& bound, const Geometry& geometry,
                               Cascade<Reducer>& cascade)
      : bound_(bound), geometry_(geometry), cascade_(cascade) {
    // Folding also reads lanes past those in use.
    clear<Reducer>(blocks(), block_lanes * block_lanes);
  }

  DR_FUNCTION void move_to(const Span& span) {
    outputs_ = span.outputs;
    each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
      of_array<J>(windows_).aim(Reducer::template pointer_to<J>(bound_), geometry_.arrays[J], span,
                                bound_.segments, geometry_.axis);
    });
  }

  DR_FUNCTION States<State> reduce(RowRange rows, RowRange whole) {
    DR_ROLLED for (i64 output = 0; output < outputs_; ++output)
      reduce_into_block(output, output, rows, whole);
    return fold_blocks<Reducer>(blocks(), outputs_);
  }

  DR_FUNCTION void write_all(const SegmentWriter<Config>& writer, const Offsets& offsets, i64 first,
                             i64 end) {
    alignas(64) u8 bytes[block_lanes * sizeof(State)];
    const States<State> states{bytes, block_lanes};
    LaneRows<Index> lanes;
    i64 row = offsets[first];
    DR_ROLLED for (i64 segment = first; segment < end; segment += block_lanes) {
      const i64 count = smaller<i64>(end - segment, block_lanes);
      const i64 first_row = row;
      row = offsets.fill(lanes, segment, count, row);
      const Index most_short = most_short_rows(lanes);
      each_array<Reducer::arrays>(
          [&]<int J>() DR_LAMBDA { of_array<J>(windows_).look_ahead_of({first_row, row}); });
      DR_ROLLED for (i64 output = 0; output < outputs_; ++output) {
        checkpoints_.before(block_lanes * short_rows);
        DR_EACH_LANE
        for (i32 i = 0; i < block_lanes; ++i) states.set(i, Reducer::identity());
        if (add_short(states, output, lanes, most_short, row))
          add_long(states, output, lanes, most_short);
        writer.write_segments(states, output, segment, count, lanes);
      }
    }
  }

  template <int J>
  using WindowOf = Window<typename Reducer::template ElementOf<J>, J == 0 && Config::takes>;
  template <int J>
  using PointerOf = const typename Reducer::template ElementOf<J>*;
  template <int J>
  using LanePointersOf = Pack<PointerOf<J>, block_lanes>;

 private:
  using Index = typename Reducer::Index;
  using Pointers = PerArray<PointerOf, Reducer::arrays>;

  /// A lane adds no more tiles to its state than the cascade would.
  static constexpr i32 short_rows = cascade_radix * partial_steps;

  /// All 16 lanes take as many steps as the longest short segment has rows. So a few that stand out
  /// count as long, which costs each about as much as 8 steps.
  DR_FUNCTION static Index most_short_rows(const LaneRows<Index>& lanes) {
    constexpr i32 few_rows = 8;
    i32 longest = 0;
    i32 steps_as_long = few_rows;
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      const i32 rows = lanes.counts[i] > short_rows ? 0 : static_cast<i32>(lanes.counts[i]);
      longest = larger(longest, rows);
      steps_as_long += rows > few_rows ? 8 : 0;
    }
    return steps_as_long < longest ? few_rows : short_rows;
  }

  DR_FUNCTION States<State> blocks() { return {bytes_, block_lanes * block_lanes}; }

  DR_SHARED void reduce_into_block(i64 block, i64 output, RowRange rows, RowRange whole) {
    const auto window_onto = [&](i64 row, i64 count, i64 readable) DR_LAMBDA {
      Pointers from;
      each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
        of_array<J>(from) = of_array<J>(windows_).onto(output, row, count, readable);
      });
      return from;
    };
    reduce_run(cascade_, rows, whole, geometry_.finishing.backwards != 0,
               Reducer::parameters_of(bound_), window_onto)
        .copy_to(blocks(), block * block_lanes, block_lanes);
  }

  /// Returns whether it left out any long segment.
  DR_FUNCTION bool add_short(States<State> states, i64 output, const LaneRows<Index>& lanes,
                             Index most_short, i64 end_row) {
    const Index backwards = geometry_.finishing.backwards != 0 ? -1 : 0;
    LaneWork<Index> work;
    work.step_position = backwards | 1;
    i32 longest = 0;
    i32 has_long = 0;
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      const i32 is_long = lanes.counts[i] > most_short ? -1 : 0;
      work.steps[i] = static_cast<i32>(lanes.counts[i]) & ~is_long;
      work.positions[i] = (lanes.counts[i] - 1) & backwards;
      longest = larger(longest, work.steps[i]);
      has_long |= is_long;
    }
    if (longest == 0) return has_long != 0;

    PerArray<LanePointersOf, Reducer::arrays> from;
    each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
      of_array<J>(windows_).template onto_each<short_rows>(
          of_array<J>(from).at, output, lanes.begins, work.steps, end_row, has_long != 0);
    });
    const auto parameters = Reducer::parameters_of(bound_);
    DR_ROLLED for (i32 done = 0; done < longest; done += partial_steps) {
      typename Room<Reducer, block_lanes * partial_steps>::Elements copies;
      each_array<Reducer::arrays>([&]<int J>() DR_LAMBDA {
        of_array<J>(windows_).fetch_some();
        platform::join_fours(of_array<J>(copies).at, of_array<J>(from).at, done);
      });
      const auto block_of = [&]<int J>(int n)
                                DR_LAMBDA { return of_array<J>(copies).at + n * block_lanes; };
      add_uneven_tile<Reducer, partial_steps, true>(states, 0, work, block_of, parameters);
      work.advance(partial_steps);
    }
    return has_long != 0;
  }

  DR_FUNCTION void add_long(States<State> states, i64 output, const LaneRows<Index>& lanes,
                            Index most_short) {
    i32 lane_of_block[block_lanes];
    i32 count = 0;
    DR_UNROLL for (i32 i = 0; i < block_lanes; ++i) {
      lane_of_block[count] = i;
      count += lanes.counts[i] > most_short ? 1 : 0;
    }
    DR_ROLLED for (i32 block = 0; block < count; ++block) {
      const auto begin = static_cast<i64>(lanes.begins[lane_of_block[block]]);
      const RowRange rows{begin, begin + static_cast<i64>(lanes.counts[lane_of_block[block]])};
      reduce_into_block(block, output, rows, rows);
    }
    const States<State> folded = fold_blocks<Reducer>(blocks(), count);
    DR_ROLLED for (i32 block = 0; block < count; ++block)
      states.set(lane_of_block[block], folded.get(block));
  }

  const SegmentBound<Reducer>& bound_;
  const Geometry& geometry_;
  Cascade<Reducer>& cascade_;
  Checkpoints checkpoints_;
  i64 outputs_;
  alignas(64) u8 bytes_[block_lanes * block_lanes * sizeof(State)];
  PerArray<WindowOf, Reducer::arrays> windows_;
};

template <class Config>
using SegmentRows = SegmentKernel<Config, SegmentRowAccess<Config>>;

}  // namespace dynreduce::kernels::cpu

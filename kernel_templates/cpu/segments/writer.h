// Finishes the states of segments and writes them, a block at a time where it can.
#pragma once

#include "kernel_templates/cpu/outputs.h"
#include "kernel_templates/cpu/segments/axis.h"
#include "kernel_templates/segments/store.h"

namespace dynreduce::kernels::cpu {

/// For the outputs of one span.
template <class Config>
class SegmentWriter {
 public:
  using Reducer = typename Config::Reducer;
  using State = typename Reducer::State;

  DR_FUNCTION SegmentWriter(const typename Reducer::Bound& bound, const SegmentGeometry& geometry,
                            const Span& span)
      : bound_(bound),
        finishing_(geometry.finishing),
        outputs_(span.outputs),
        lane_step_{geometry.outputs.stride, geometry.outputs.tag_stride},
        segment_step_{geometry.value_stride, geometry.index_stride} {
    const Place<u64> place = place_of(geometry.outputs, span.first);
    origin_ = {static_cast<i64>(place.offset), static_cast<i64>(place.tag)};
  }

  /// Each lane has one output of the segment. Without InBlocks, less code is compiled.
  template <bool InBlocks>
  DR_SHARED void write_span(States<State> states, i64 segment, RowRange rows) const {
    const Place<i64> start = moved(origin_, segment_step_, segment);
    const auto count = static_cast<u64>(rows.end - rows.begin);
    DR_ROLLED for (i64 lane = 0; lane < outputs_; lane += block_lanes) {
      const i64 lanes = smaller<i64>(outputs_ - lane, block_lanes);
      const Place<i64> place = moved(start, lane_step_, lane);
      const auto finish = [&](auto& block) DR_LAMBDA {
        if (count > 0 || !fills())
          return finish_block<Reducer>(block, states, lane, lanes, {count, 0}, bound_.destinations);
        block.fill(platform::bit_cast<double>(finishing_.real_bits),
                   finishing_.filling == segments::Filling::whole, finishing_.whole);
        return true;
      };
      if (InBlocks && try_block(lanes, place.offset, lane_step_.offset, finish)) continue;
      DR_ROLLED for (i64 i = 0; i < lanes; ++i)
        write_one(states, lane + i, {static_cast<u64>(rows.begin), count},
                  moved(place, lane_step_, i));
    }
  }

  /// Each lane has the same output of a segment, from `first` on.
  template <class Index>
  DR_FUNCTION void write_segments(States<State> states, i64 output, i64 first, i64 lanes,
                                  const LaneRows<Index>& rows) const {
    const Place<i64> place = moved(moved(origin_, lane_step_, output), segment_step_, first);
    const auto finish = [&](auto& block) DR_LAMBDA {
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i)
        block.finish(i, states.get(i), {rows.counts[i], 0}, bound_.destinations);
      return true;
    };
    const bool is_written = try_block(lanes, place.offset, segment_step_.offset, finish);
    if (is_written && !fills()) return;
    DR_ROLLED for (i64 i = 0; i < lanes; ++i) {
      if (!is_written || rows.counts[i] == 0)
        write_one(states, i, {rows.begins[i], rows.counts[i]}, moved(place, segment_step_, i));
    }
  }

  /// Whether a segment's values lie side by side and are not scaled. A kernel with one operation
  /// may then store them by itself.
  [[nodiscard]] DR_FUNCTION bool writes_plain_rows() const {
    return lane_step_.offset == 1 && bound_.buffers.scaled == 0;
  }
  [[nodiscard]] DR_FUNCTION i64 segment_stride() const { return segment_step_.offset; }
  [[nodiscard]] DR_FUNCTION void* values_of(i64 segment) const {
    return static_cast<typename Reducer::Results::Output*>(bound_.destinations[0].values) +
           moved(origin_, segment_step_, segment).offset;
  }

  /// Whether the caller named a value for empty segments.
  [[nodiscard]] DR_FUNCTION bool fills() const {
    return finishing_.filling != segments::Filling::none;
  }
  [[nodiscard]] DR_FUNCTION bool fills_with_zero() const { return finishing_.real_bits == 0; }

 private:
  DR_FUNCTION static Place<i64> moved(Place<i64> place, Place<i64> step, i64 times) {
    return {place.offset + times * step.offset, place.tag + times * step.tag};
  }

  /// It knows nothing of indices or of scales.
  DR_FUNCTION bool try_block(i64 lanes, i64 offset, i64 stride, const auto& finish) const {
    // A user's finish must not see the states of lanes that hold no output.
    if constexpr (Config::tracks_positions || Config::notes_selection || Reducer::has_definition) {
      return false;
    } else {
      OutputBlock<typename Reducer::Results> block;
      if (bound_.buffers.scaled != 0 || !finish(block)) return false;
      block.narrow();
      if (stride == 1 && lanes == block_lanes) [[likely]] {
        block.write(bound_.destinations, offset, lanes);
      } else {
        DR_ROLLED for (i64 i = 0; i < lanes; ++i)
          block.write_one(bound_.destinations, i, offset + i * stride, 0);
      }
      return true;
    }
  }

  DR_SHARED void write_one(States<State> states, i64 lane, segments::Segment segment,
                           Place<i64> place) const {
    segments::store<Reducer>(states.get(lane), bound_, finishing_, segment, place);
  }

  typename Reducer::Bound bound_;
  segments::Finishing finishing_;
  i64 outputs_;
  Place<i64> lane_step_;
  Place<i64> segment_step_;
  Place<i64> origin_;
};

}  // namespace dynreduce::kernels::cpu

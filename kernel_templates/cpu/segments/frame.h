// The frame of the kernels for segments. They differ only in their Access:
//
//   Access(bound, geometry, cascade)
//   writes_blocks                           whether its spans are worth finishing in blocks
//   move_to(span)                           prepares for that span's outputs
//   reduce(rows, segment)                   gives a state for each, from some rows of one segment
//   write_all(writer, offsets, first, end)  reduces and writes whole segments
#pragma once

#include "kernel_templates/cpu/cascade.h"
#include "kernel_templates/cpu/segments/chunks.h"
#include "kernel_templates/cpu/segments/writer.h"

namespace dynreduce::kernels::cpu {

template <class Config, class Access>
class SegmentKernel {
 public:
  using Reducer = typename Config::Reducer;
  using Geometry = SegmentGeometryWith<Reducer::arrays>;
  using Bound = SegmentBound<Reducer>;

  DR_FUNCTION static void run(const Bound& bound, const Geometry& geometry, u32 task) {
    const i64 groups = (geometry.spans + geometry.task_spans - 1) / geometry.task_spans;
    const i64 first_span = task % groups * geometry.task_spans;
    const i64 end_span = smaller(first_span + geometry.task_spans, geometry.spans);
    const i64 chunk = task / groups;
    if (geometry.joins != 0 && !borders_in(bound, geometry)[chunk].is_crossed) return;
    SegmentKernel kernel(bound, geometry, chunk);
    if (geometry.joins == 0 && geometry.chunks > 1 && first_span == 0)
      borders_in(bound, geometry)[chunk] = kernel.start_;
    DR_ROLLED for (i64 span = first_span; span < end_span; ++span)
      kernel.take_on(span);
  }

 private:
  using State = typename Reducer::State;

  /// The first launch leaves them for the second, most of whose tasks then end at once.
  DR_FUNCTION static Border* borders_in(const Bound& bound, const Geometry& geometry) {
    return reinterpret_cast<Border*>(static_cast<u8*>(bound.buffers.workspace) +
                                     geometry.borders_start);
  }

  DR_FUNCTION SegmentKernel(const Bound& bound, const Geometry& geometry, i64 chunk)
      : bound_(bound),
        geometry_(geometry),
        offsets_(bound.segments, geometry.axis),
        chunk_(chunk),
        start_(border_of(offsets_, geometry, chunk)),
        stop_(border_of(offsets_, geometry, chunk + 1)),
        access_(bound, geometry, cascade_) {}

  DR_FUNCTION void take_on(i64 number) {
    const Span span = span_of(geometry_, number);
    const SegmentWriter<Config> writer(bound_, geometry_, span);
    const bool ends_crossing = start_.is_crossed && start_.segment < stop_.segment;
    if (geometry_.joins != 0) {
      if (ends_crossing) join(span, writer);
      return;
    }
    access_.move_to(span);
    if (ends_crossing) leave(span, start_.segment, geometry_.axis.length, head);
    const i64 first = start_.segment + (ends_crossing ? 1 : 0);
    access_.write_all(writer, offsets_, first, stop_.segment);
    if (stop_.is_crossed) leave(span, stop_.segment, stop_.row, tail);
  }

  /// A chunk may end an earlier chunk's segment, and may leave one unfinished.
  enum Slot { head, tail };

  [[nodiscard]] DR_FUNCTION States<State> slot(const Span& span, i64 chunk, Slot which) const {
    const i64 number = (span.number * geometry_.chunks + chunk) * 2 + which;
    return partial_states<State>(bound_.buffers, {0, geometry_.slot_pitch}, number);
  }

  /// Reduces this chunk's part of a segment into the workspace.
  DR_SHARED void leave(const Span& span, i64 segment, i64 end_row, Slot which) {
    const RowRange whole = offsets_.rows_of(segment);
    const RowRange own{segment == start_.segment ? start_.row : whole.begin,
                       smaller(end_row, whole.end)};
    access_.reduce(own, whole).copy_to(slot(span, chunk_, which), 0, span.outputs);
  }

  DR_SHARED void join(const Span& span, const SegmentWriter<Config>& writer) {
    i64 chunk = chunk_ - 1;
    DR_ROLLED for (; chunk > 0; --chunk) {
      const Border border = borders_in(bound_, geometry_)[chunk];
      if (!border.is_crossed || border.segment != start_.segment) break;
    }
    cascade_.start(span.outputs);
    DR_ROLLED for (; chunk <= chunk_; ++chunk) {
      cascade_.make_room();
      merge_into<Reducer>(cascade_.lowest(), slot(span, chunk, chunk < chunk_ ? tail : head), 0,
                          span.outputs);
    }
    cascade_.settle();
    writer.template write_span<Access::writes_blocks>(cascade_.lowest(), start_.segment,
                                                      offsets_.rows_of(start_.segment));
  }

  const Bound& bound_;
  const Geometry& geometry_;
  Offsets offsets_;
  i64 chunk_;
  Border start_;
  Border stop_;
  Cascade<Reducer> cascade_;
  Access access_;
};

}  // namespace dynreduce::kernels::cpu

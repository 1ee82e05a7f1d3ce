// Which span of memory a block owns.
#pragma once

#include "kernel_templates/gpu/inputs.h"

namespace dynreduce::kernels::gpu {

template <class Index, class Offset>
struct Span {
  Offset offset;
  u32 width;
  Index first_output;
  u32 outputs;
};

template <class Index, class Source, class Geometry>
DR_FUNCTION Span<Index, typename Source::Offset> span_of_block(const Geometry& geometry) {
  using Array = typename Geometry::Array;
  const Spans& spans = geometry.spans;
  const Index block = platform::block_index();
  const Index line = divide(block, spans.per_line_divisor);
  const Index piece = block - line * static_cast<Index>(spans.per_line);
  const Index into_line = piece * static_cast<Index>(spans.stride);
  const Index earlier_outputs = piece * static_cast<Index>(spans.outputs);
  return {spot_at<Source>(geometry, spans.lines, &Array::lines, line).offset +
              Source::distance(geometry, spans.stride, &Array::span_stride, piece),
          static_cast<u32>(smaller<Index>(spans.width, spans.line_width - into_line)),
          line * static_cast<Index>(spans.line_outputs) + earlier_outputs,
          static_cast<u32>(smaller<Index>(spans.outputs, spans.line_outputs - earlier_outputs))};
}

}  // namespace dynreduce::kernels::gpu

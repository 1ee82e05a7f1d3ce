// Which span of memory a block owns.
#pragma once

#include "kernel_templates/common/walk.h"

#include "kernel_templates/gpu/geometry.h"

namespace dynreduce::kernels::gpu {

template <class Index>
struct Span {
  Index offset;
  u32 width;
  Index first_output;
  u32 outputs;
};

template <class Index>
DR_FUNCTION Span<Index> span_of_block(const Spans& spans) {
  const Index block = platform::block_index();
  const Index line = divide(block, spans.per_line_divisor);
  const Index piece = block - line * static_cast<Index>(spans.per_line);
  const Index into_line = piece * static_cast<Index>(spans.stride);
  const Index earlier_outputs = piece * static_cast<Index>(spans.outputs);
  return {locate(spans.lines, line).offset + into_line,
          static_cast<u32>(smaller<Index>(spans.width, spans.line_width - into_line)),
          line * static_cast<Index>(spans.line_outputs) + earlier_outputs,
          static_cast<u32>(smaller<Index>(spans.outputs, spans.line_outputs - earlier_outputs))};
}

}  // namespace dynreduce::kernels::gpu

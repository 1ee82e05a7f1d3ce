// The frame of the kernels in which a block owns a span of memory and folds it in shared memory.
#pragma once

#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/combine.h"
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

/// The items that a thread takes at a time, relative to the start of their output.
template <class Index, int Size>
struct Batch {
  Place<Index> places[Size];
  u32 present[Size];
};

template <class Index, int Size>
DR_FUNCTION Batch<Index, Size> batch_at(const Fold& fold, u32 first) {
  const u32 lanes = DR_IN_ORDER(1U << static_cast<u32>(fold.lane_shift));
  Batch<Index, Size> batch;
  locate<Index>(fold.reduced, first, lanes, batch.places);
  DR_UNROLL for (u32 i = 0; i < Size; ++i)
    batch.present[i] = first + i * lanes < static_cast<u32>(fold.items);
  return batch;
}

template <class Index, int Size>
DR_FUNCTION Batch<Index, Size> first_batch(const Fold& fold) {
  const u32 lanes = 1U << static_cast<u32>(fold.lane_shift);
  auto batch = batch_at<Index, Size>(fold, platform::thread_index() & (lanes - 1));
  DR_UNROLL for (u32& present : batch.present)
    present = DR_PER_LANE(present);
  return batch;
}

/// `take(state, start, batch)` adds a batch to a state, and `put(output, state)` gets each result.
/// The whole block calls. All outputs share the first batch, which is often the only one.
template <class Reducer, class Index, int Size, class Take, class Put>
DR_FUNCTION void fold_span(const Fold& fold, u32 outputs, const Batch<Index, Size>& first,
                           const Take& take, const Put& put) {
  const auto lane_shift = static_cast<u32>(fold.lane_shift);
  const u32 lanes = 1U << lane_shift;
  const u32 lane = platform::thread_index() & (lanes - 1);
  const u32 teams = platform::block_threads() >> lane_shift;
  // A wave stays together, since its lanes exchange states.
  const u32 team_in_wave = platform::thread_index() % platform::wave_width >> lane_shift;
  DR_ROLLED for (u32 output = platform::thread_index() >> lane_shift;
                 output - team_in_wave < outputs; output += teams) {
    const auto start =
        static_cast<u32>(locate<Index>(fold.outputs, smaller(output, outputs - 1)).offset);
    auto state = take(Reducer::identity(), start, first);
    DR_ROLLED for (u32 item = Size * lanes; item < static_cast<u32>(fold.items);
                   item += Size * lanes) {
      state = take(state, start, batch_at<Index, Size>(fold, item + lane));
    }
    state = merge_in_wave<Reducer>(state, lanes);
    if (lane == 0 && output < outputs) put(output, state);
  }
}

}  // namespace dynreduce::kernels::gpu

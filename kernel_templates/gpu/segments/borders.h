// A chunk's segment ends, as a block keeps them in shared memory: in 16 bits, counted from a row
// nearby.
#pragma once

#include "kernel_templates/gpu/segments/cuts.h"

namespace dynreduce::kernels::gpu::ragged {

/// Some of them, whose loads the block has issued and not yet awaited. They may reach one past the
/// chunk's last end.
template <u32 Loads>
class PendingBorders {
 public:
  /// At least one, from the chunk's end number `first` on, and up to Loads for each thread.
  DR_FUNCTION PendingBorders(const SegmentBuffers& buffers, const Chunks& chunks, const Axis& axis,
                             const Chunk& chunk, u32 first, u32 count)
      : first_(smaller(chunk.segment + (first + 1), axis.segments)),
        last_(static_cast<u32>(smaller<u64>(count - 1, axis.segments - first_))),
        count_(count),
        are_near_(chunk.has_near_ends()) {
    if (!are_near_) return;
    const auto step = static_cast<u32>(chunks.offset_step);
    const u8* const address = pinned(static_cast<const u8*>(buffers.offsets) + first_ * step);
    DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
      if (!has_load(i)) break;
      const u32 number = smaller(own_thread() + i * segment_threads, last_);
      load_if<4>(true, address + u64{number} * step, &low_halves_[i]);
    }
  }

  /// Stores them, counted from the position `origin` and held to `most`. The last one fills its
  /// group. Returns how many of the thread's own did not lie beyond `most`.
  DR_FUNCTION u32 store(const SegmentBuffers& buffers, const Axis& axis, u16* borders, u64 origin,
                        u32 most) const {
    u32 within = 0;
    const auto put = [&](u32 load, auto border) {
      borders[own_thread() + load * segment_threads] =
          static_cast<u16>(border <= most ? border : most);
      if (border <= most) within = load + 1;
    };
    if (__builtin_expect(are_near_, 1)) {
      DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
        if (!has_load(i)) break;
        put(i, low_halves_[i] - static_cast<u32>(origin));
      }
    } else {
      DR_ROLLED for (u32 number = own_thread(); number < count_; number += segment_threads) {
        const u64 end = segments::border_of(buffers, axis, first_ + smaller(number, last_));
        put(number / segment_threads, larger(end, origin) - origin);
      }
    }
    // Else AMD's compiler may think that some are still on their way, and wait among later loads.
    DR_UNROLL for (const u32 half : low_halves_)
      static_cast<void>(DR_IN_ORDER(half));
    return within;
  }

 private:
  [[nodiscard]] DR_FUNCTION bool has_load(u32 load) const {
    const u32 first = load * segment_threads;
    return first == 0 || first % border_group != 0 || first < DR_IN_ORDER(count_);
  }

  u64 first_;
  u32 last_;
  u32 count_;
  bool are_near_;
  /// Left unset, each would keep a register all through the kernel.
  u32 low_halves_[Loads] = {};
};

}  // namespace dynreduce::kernels::gpu::ragged

// One thread's way through one array in a second stage: slots that lie a fixed stride apart. A
// slot's elements may lie anywhere, but do so alike in all its slots.
#pragma once

#include "kernel_templates/gpu/transforms/slot_access.h"

namespace dynreduce::kernels::gpu {

template <class Element, int Vector, class Index>
class Track {
  using Access = SlotAccess<Element, Vector>;
  using Offset = SignedOf<Index>;

 public:
  using Loaded = Slot<Element, Vector>;

  Track() = default;
  /// The offsets are those of the first slot's elements, from `strip`.
  DR_FUNCTION Track(const void* data, i64 strip, const Index (&offsets)[Vector], Index stride)
      : first_(pinned(static_cast<const u8*>(data) +
                      (strip + static_cast<Offset>(offsets[0])) * element_bytes)),
        stride_(stride),
        is_wide_(Vector == 1 || Access::is_aligned(first_) &
                                    (stride * element_bytes % Access::access_bytes == 0)) {
    DR_UNROLL for (u32 i = 0; i < Vector; ++i) {
      gaps_[i] = static_cast<Offset>(offsets[i] - offsets[0]);
      is_wide_ &= gaps_[i] == static_cast<Offset>(i);
      repeats_ &= gaps_[i] == 0;
    }
  }

  [[nodiscard]] DR_FUNCTION bool moves() const { return stride_ != 0; }

  /// The slots from number `first` on, as far as they are below `end`. The others are zeros. With
  /// Last, the caches need not keep what is read.
  template <bool Last, int N>
  DR_FUNCTION void load(u32 first, u32 end, Loaded (&slots)[N]) const {
    first = DR_IN_ORDER(first);
    const u8* addresses[N]{address_of(first)};
    DR_UNROLL for (u32 i = 1; i < N; ++i)
      addresses[i] = addresses[i - 1] + static_cast<Offset>(stride_) * element_bytes;
    if (is_wide_) {
      DR_UNROLL for (u32 i = 0; i < N; ++i) {
        slots[i] = {};
        Access::template load<Last>(first + i < end, addresses[i], slots[i]);
      }
    } else if (!Last && repeats_) {
      DR_UNROLL for (u32 i = 0; i < N; ++i)
        slots[i] = Access::repeated(first + i < end, addresses[i]);
    } else {
      typename Access::Single singles[N][Vector]{};
      DR_UNROLL for (u32 i = 0; i < N; ++i) {
        const u8* const address = pinned(addresses[i]);
        DR_UNROLL for (u32 k = 0; k < Vector; ++k)
          load_if<element_bytes>(first + i < end, address + gaps_[k] * element_bytes,
                                 singles[i][k].pack.at);
      }
      DR_UNROLL for (u32 i = 0; i < N; ++i)
        slots[i] = Access::joined(singles[i]);
    }
  }

  /// For a track whose slots are contiguous and aligned.
  DR_FUNCTION void store(u32 number, const Loaded& slot) const {
    Access::store(const_cast<u8*>(address_of(number)), slot, true);
  }

 private:
  static constexpr i64 element_bytes = sizeof(Element);

  [[nodiscard]] DR_FUNCTION const u8* address_of(u32 number) const {
    return first_ + static_cast<Offset>(number * stride_) * element_bytes;
  }

  const u8* first_;
  Index stride_;
  Offset gaps_[Vector];
  bool is_wide_;
  bool repeats_ = true;
};

}  // namespace dynreduce::kernels::gpu

// One thread's way into one array of a transform. A slot takes one wide access where its address
// allows, and is read or written element by element where not.
#pragma once

#include "kernel_templates/common/convert.h"
#include "kernel_templates/common/map_geometry.h"
#include "kernel_templates/gpu/transforms/slot_access.h"

namespace dynreduce::kernels::gpu {

/// Which elements of a slot lie within its run: element i does if `start + i`, which may wrap
/// round, is below `length`. Without Irregular, all do.
template <class Index, int Vector, bool Irregular>
struct SlotExtent {
  bool wanted;
  Index start;
  Index length;

  [[nodiscard]] DR_FUNCTION bool has(u32 element) const {
    return wanted & (!Irregular || start + element < length);
  }
  [[nodiscard]] DR_FUNCTION bool is_full() const { return has(0) & has(Vector - 1); }

  /// For a slot that is wanted: its first element within the run, and the one after its last.
  [[nodiscard]] DR_FUNCTION u32 first() const { return Irregular ? within_slot(0 - start) : 0; }
  [[nodiscard]] DR_FUNCTION u32 end() const {
    return Irregular ? within_slot(length - start) : Vector;
  }

  DR_FUNCTION static u32 within_slot(Index element) {
    // Without the hint, AMD's compiler keeps a condition for each element from one array to the
    // next.
    return DR_IN_ORDER(
        static_cast<u32>(smaller<SignedOf<Index>>(larger<SignedOf<Index>>(element, 0), Vector)));
  }
};

/// A slot's elements are neighbours in the array, or with MayRepeat, possibly one and the same.
template <class Element, int Vector, bool Irregular, bool MayRepeat>
class Cursor {
 public:
  using Loaded = Slot<Element, Vector>;

  Cursor() = default;
  /// `offset` is that of the thread's output, and its slots are moved so many elements `back`.
  DR_FUNCTION Cursor(const void* data, i64 offset, u32 back, const MapArray& array)
      : repeats_(MayRepeat && static_cast<u32>(array.along_slot) == 0),
        first_(pinned(static_cast<const u8*>(data) +
                      (offset - (repeats_ ? 0 : back)) * element_bytes)),
        wide_(Vector == 1 ||
              (static_cast<u32>(array.steps_by_slots) != 0) & Access::is_aligned(first_)),
        is_inner_(Irregular &&
                  (offset >= array.inner_offsets[0]) & (offset <= array.inner_offsets[1])) {}

  /// It waits for no wide load. A slot that is not wanted is filler, and what lies outside a run is
  /// anything. With Last, the caches need not keep what is read.
  template <bool Last, int N, class Index, class Extent>
  DR_FUNCTION void load(const Index (&offsets)[N], const Extent (&extents)[N], u64 filler,
                        Loaded* slots) const {
    if (Vector > 1 && repeats_) {
      DR_UNROLL for (int i = 0; i < N; ++i)
        slots[i] = Access::repeated(extents[i].wanted, address_of(offsets[i]));
      return;
    }
    bool wide = wide_;
    if (Irregular && !is_inner_) {
      DR_UNROLL for (const Extent& extent : extents)
        wide &= !extent.wanted | extent.is_full();
    }
    DR_UNROLL for (int i = 0; i < N; ++i) {
      slots[i] = Loaded::filled_with(filler);
      Access::template load<Last>(extents[i].wanted & wide, address_of(offsets[i]), slots[i]);
    }
    if (__builtin_expect(wide, 1)) return;
    DR_UNROLL for (int i = 0; i < N; ++i) {
      if (extents[i].wanted) slots[i] = gathered(address_of(offsets[i]), extents[i]);
    }
  }

  /// For a slot that is wanted. With `streaming`, the caches need not keep what is written.
  template <class Index, class Extent>
  DR_FUNCTION void store(Index offset, const Extent& extent, const Loaded& slot,
                         bool streaming) const {
    u8* const address = const_cast<u8*>(address_of(offset));
    if (__builtin_expect(wide_ & (!Irregular || extent.is_full()), 1)) {
      Access::store(address, slot, streaming);
      return;
    }
    const u32 present = (1U << extent.end()) - (1U << extent.first());
    DR_UNROLL for (u32 i = 0; i < Vector; ++i) {
      if ((present >> i & 1) != 0) Access::store_element(address, slot, i);
    }
  }

 private:
  static constexpr int element_bytes = sizeof(Element);
  using Access = SlotAccess<Element, Vector>;
  using Single = Slot<Element, 1>;

  template <class Index>
  DR_FUNCTION const u8* address_of(Index offset) const {
    return first_ + static_cast<SignedOf<Index>>(offset) * i64{element_bytes};
  }

  template <class Extent>
  DR_FUNCTION static Loaded gathered(const u8* address, const Extent& extent) {
    Single singles[Vector]{};
    if (!Irregular || extent.is_full()) {
      DR_UNROLL for (u32 i = 0; i < Vector; ++i)
        load_if<element_bytes>(true, address + i * element_bytes, singles[i].pack.at);
    } else {
      // The nearest element of the run stands in for those outside it.
      const u32 first = extent.first();
      const u32 last = extent.end() - 1;
      DR_UNROLL for (u32 i = 0; i < Vector; ++i)
        load_if<element_bytes>(true, address + smaller(larger(i, first), last) * element_bytes,
                               singles[i].pack.at);
    }
    return Access::joined(singles);
  }

  bool repeats_;
  const u8* first_;
  bool wide_;
  bool is_inner_;
};

}  // namespace dynreduce::kernels::gpu

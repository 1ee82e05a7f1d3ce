// The elements of one load.
#pragma once

#include "kernel_templates/common/elements.h"

namespace dynreduce::kernels::gpu {

/// They stay packed until they are used, which saves registers.
template <class Element, int Vector>
struct Slot {
  static constexpr int element_bytes = sizeof(Element);
  static constexpr int words = (Vector * element_bytes + 3) / 4;

  Pack<u32, words> pack;

  /// A word of a slot in which every element has these bits.
  DR_FUNCTION static constexpr u32 word_of(u64 bits, int word) {
    if (element_bytes == 8) return static_cast<u32>(bits >> word % 2 * 32);
    return static_cast<u32>(bits) * (element_bytes == 1   ? 0x01010101
                                     : element_bytes == 2 ? 0x00010001
                                                          : 1);
  }

  DR_FUNCTION static Slot filled_with(u64 bits) {
    Slot slot;
    DR_UNROLL for (int i = 0; i < words; ++i)
      slot.pack.at[i] = word_of(bits, i);
    return slot;
  }

  /// In shared memory, a slot takes no more than its own bytes.
  DR_FUNCTION static Slot from_shared(const void* address) {
    if constexpr (Vector * element_bytes < 4) {
      return {{{*static_cast<const Unsigned<Vector * element_bytes>*>(address)}}};
    } else {
      return *static_cast<const Slot*>(address);
    }
  }
  DR_FUNCTION void to_shared(void* address) const {
    if constexpr (Vector * element_bytes < 4) {
      *static_cast<Unsigned<Vector * element_bytes>*>(address) = pack.at[0];
    } else {
      *static_cast<Slot*>(address) = *this;
    }
  }

  /// Element i stays if `start + i`, which may wrap round, is below `length`. The others get these
  /// bits.
  template <class Index>
  DR_FUNCTION void keep(Index start, Index length, u64 bits) {
    if constexpr (element_bytes >= 4) {
      DR_UNROLL for (u32 i = 0; i < words; ++i)
        pack.at[i] = start + i * 4 / element_bytes < length ? pack.at[i] : word_of(bits, i);
    } else {
      const u32 kept = (1U << within_slot(length - start)) - (1U << within_slot(0 - start));
      DR_UNROLL for (int i = 0; i < words; ++i) {
        const u32 mask = mask_of_word(kept, i);
        pack.at[i] = (pack.at[i] & mask) | (word_of(bits, i) & ~mask);
      }
    }
  }

  template <class Index>
  DR_FUNCTION static u32 within_slot(Index element) {
    using Signed = SignedOf<Index>;
    return static_cast<u32>(smaller<Signed>(larger<Signed>(element, 0), Vector));
  }

  /// `chosen` has a bit for each small element. Returns all the bits of the word's chosen ones.
  DR_FUNCTION static u32 mask_of_word(u32 chosen, int word) {
#ifdef DR_HAS_BYTE_PERMUTE
    // The product moves four bits to the signs of the four bytes.
    const u32 signs = (chosen >> word / element_bytes * 4 & 15) * 0x10204080;
    return platform::permute_bytes(signs, element_bytes == 1 ? 0xba98 : 0x9988 + word % 2 * 0x2222);
#else
    if constexpr (element_bytes == 2) return ((chosen >> 2 * word & 3) * 0x8001 & 0x10001) * 0xffff;
    return ((chosen >> 4 * word & 15) * 0x00204081 & 0x01010101) * 255;
#endif
  }

  DR_FUNCTION ValueOf<Element> value(int i) const {
    const u32 word = pack.at[i * element_bytes / 4];
#ifdef DR_HAS_E4M3
    if constexpr (is_same<Element, F8E4M3>) {
      const u32 halves = platform::e4m3_to_halves(static_cast<u16>(word >> i / 2 % 2 * 16));
      return widen_bits<F16>(halves >> i % 2 * 16);
    }
#endif
#ifdef DR_HAS_BYTE_PERMUTE
    // Left to itself, the compiler takes two instructions for a byte.
    if constexpr (is_same<Element, u8>) return platform::permute_bytes(word, 0x4440 + i % 4);
    if constexpr (is_same<Element, i8>) {
      return static_cast<i32>(platform::permute_bytes(word, 0x8880 + i % 4 * 0x1111));
    }
    if constexpr (is_same<Element, F8E5M2>) {
      return widen_bits<F16>(platform::permute_bytes(word, i % 4 < 2 ? 0x1404 : 0x3424) >>
                             i % 2 * 16);
    }
#endif
    if constexpr (element_bytes == 8) {
      return widen_bits<Element>(u64{pack.at[2 * i + 1]} << 32 | word);
    } else {
      return widen_bits<Element>(word >> i * element_bytes % 4 * 8);
    }
  }
};

}  // namespace dynreduce::kernels::gpu

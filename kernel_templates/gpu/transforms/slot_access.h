// The ways in which a transform moves one slot between memory and registers.
#pragma once

#include "kernel_templates/gpu/input.h"

namespace dynreduce::kernels::gpu {

template <class Element, int Vector>
class SlotAccess {
  static constexpr int element_bytes = sizeof(Element);
  static constexpr int slot_bytes = Vector * element_bytes;

 public:
  using Loaded = Slot<Element, Vector>;
  using Single = Slot<Element, 1>;
  static constexpr int access_bytes = slot_bytes < 16 ? slot_bytes : 16;

  /// As `load` and `store` need it.
  DR_FUNCTION static bool is_aligned(const u8* address) {
    return static_cast<u32>(reinterpret_cast<u64>(address)) % access_bytes == 0;
  }

  /// A slot that is not wanted stays as it is. With Last, the caches need not keep what is read.
  template <bool Last>
  DR_FUNCTION static void load(bool wanted, const u8* address, Loaded& slot) {
    DR_UNROLL for (int done = 0; done < slot_bytes; done += access_bytes)
      load_words<Last>(wanted, address + done, slot.pack.at + done / 4);
  }

  /// One element, in every place.
  DR_FUNCTION static Loaded repeated(bool wanted, const u8* address) {
    Single single{};
    load_if<element_bytes>(wanted, address, single.pack.at);
    return Loaded::filled_with(u64{single.pack.at[Single::words - 1]} << 32 | single.pack.at[0]);
  }

  DR_FUNCTION static Loaded joined(const Single (&singles)[Vector]) {
    Loaded slot{};
    DR_UNROLL for (u32 i = 0; i < Vector; ++i) {
      DR_UNROLL for (int word = 0; word < Single::words; ++word)
        slot.pack.at[i * element_bytes / 4 + word] |= singles[i].pack.at[word]
                                                      << i * element_bytes % 4 * 8;
    }
    return slot;
  }

  /// With `streaming`, the caches need not keep what is written.
  DR_FUNCTION static void store(u8* address, const Loaded& slot, bool streaming) {
    DR_UNROLL for (int done = 0; done < slot_bytes; done += access_bytes)
      store_wide(address + done, slot.pack.at + done / 4, streaming);
  }

  /// `address` is that of the slot, and need not be aligned.
  DR_FUNCTION static void store_element(u8* address, const Loaded& slot, u32 element) {
    const u32* const words = slot.pack.at + element * element_bytes / 4;
    const u32 shifted[2]{words[0] >> element * element_bytes % 4 * 8, words[element_bytes / 8]};
    store_words<element_bytes>(address + element * element_bytes, shifted);
  }

 private:
  template <bool Last>
  DR_FUNCTION static void load_words(bool wanted, const u8* address, u32* words) {
#ifdef DR_HAS_STREAMING
    if constexpr (Last && access_bytes >= 8) {
      return platform::load_streaming_if<access_bytes>(wanted, address, words);
    }
#endif
    load_if<access_bytes>(wanted, address, words);
  }

  template <int Bytes>
  DR_FUNCTION static void store_words(u8* address, const u32* words) {
    using Stored = If<(Bytes < 4), Unsigned<Bytes>, Pack<u32, (Bytes + 3) / 4>>;
    Stored stored{};
    if constexpr (Bytes < 4) {
      stored = static_cast<Stored>(words[0]);
    } else {
      DR_UNROLL for (int i = 0; i < Bytes / 4; ++i)
        stored.at[i] = words[i];
    }
#ifdef DR_HAS_GLOBAL_STORES
    platform::to_global(address, stored);
#else
    *reinterpret_cast<Stored*>(address) = stored;
#endif
  }

  DR_FUNCTION static void store_wide(u8* address, const u32* words,
                                     [[maybe_unused]] bool streaming) {
#ifdef DR_HAS_STREAMING
    if constexpr (access_bytes >= 8) {
      if (streaming) return platform::store_streaming<access_bytes>(address, words);
    }
#endif
    store_words<access_bytes>(address, words);
  }
};

}  // namespace dynreduce::kernels::gpu

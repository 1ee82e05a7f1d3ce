// Wide loads from one array, at any alignment, that read no byte outside it.
#pragma once

#include "kernel_templates/gpu/geometry.h"

#include "kernel_templates/gpu/slot.h"

namespace dynreduce::kernels::gpu {

DR_FUNCTION const u8* pinned(const u8* address) {
#ifdef DR_HAS_PREDICATED_LOADS
  return platform::pinned(address);
#else
  return address;
#endif
}

template <class Element>
DR_FUNCTION Element* pinned_shared(Element* address) {
#ifdef DR_HAS_PINNED_SHARED
  return reinterpret_cast<Element*>(platform::pinned_shared(reinterpret_cast<u8*>(address)));
#else
  return address;
#endif
}

/// Loads from an address that is a multiple of Bytes. If it is not wanted, the words stay as they
/// are.
template <int Bytes>
DR_FUNCTION void load_if(bool wanted, const u8* address, u32* words) {
#ifdef DR_HAS_PREDICATED_LOADS
  platform::load_if<Bytes>(wanted, address, words);
#else
  if (!wanted) return;
  if constexpr (Bytes < 4) {
    words[0] = *reinterpret_cast<const Unsigned<Bytes>*>(address);
  } else {
    const auto pack = *reinterpret_cast<const Pack<u32, Bytes / 4>*>(address);
    DR_UNROLL for (int i = 0; i < Bytes / 4; ++i)
      words[i] = pack.at[i];
  }
#endif
}

/// The 32 bits that start `shift` bits into a pair of words. The shift is below 32.
DR_FUNCTION u32 shifted_pair(u32 high, u32 low, u32 shift) {
#ifdef DR_HAS_SHIFTED_PAIR
  return platform::shifted_pair(high, low, shift);
#else
  return static_cast<u32>((u64{high} << 32 | low) >> shift);
#endif
}

/// The loads that a thread issues before it uses any. A slot that is not wanted reads as filler.
template <class Offset, int Loads>
struct Round {
  Offset offsets[Loads];
  bool wanted[Loads];
};

/// Filler has the bits of the element that a load gives where it is not wanted.
template <class Element, class Index, int Vector, u64 Filler>
class Input {
 public:
  using Loaded = Slot<Element, Vector>;
  using Single = Slot<Element, 1>;

  /// Loads that have been issued. Misaligned slots of small elements come with one more word, and
  /// have yet to be cut out.
  template <int Loads>
  struct Pending {
    Loaded slots[Loads];
    u32 next_words[Loads];
    /// Two bits for each slot: the bytes by which it starts into its first word.
    u32 skews;
    bool whole_slots;
  };

  Input() = default;
  DR_FUNCTION Input(const void* data, const InputRange& range)
      : lowest_(pinned(static_cast<const u8*>(data) + range.origin * i64{element_bytes})),
        extent_(static_cast<Index>(range.extent)),
        whole_slots_(static_cast<u32>(range.whole_slots) != 0 && phase_of(0) % Vector == 0) {
    // The 64-bit bounds of slots that are cut from words would exhaust AMD's scalar registers.
    if constexpr (sizeof(Index) == 8 && !whole_words) extent_ = DR_PER_LANE(extent_);
  }

  /// A small input is on its way to the cache while the threads still work out their addresses.
  DR_FUNCTION void prefetch([[maybe_unused]] const InputRange& range) const {
#ifdef DR_HAS_PREFETCH
    const auto bytes = static_cast<u32>(range.prefetched_bytes);
    const u32 block = platform::split_index() * platform::grid_blocks() + platform::block_index();
    if ((bytes != 0) & (block < prefetching_blocks) & (platform::thread_index() == 0))
      platform::prefetch(lowest_ + (0 - reinterpret_cast<u64>(lowest_)) % 16 + block * bytes,
                         bytes);
#endif
  }

  /// The low bits of an element's address, counted in elements.
  DR_FUNCTION u32 phase_of(Index offset) const {
    return static_cast<u32>(reinterpret_cast<u64>(lowest_)) / element_bytes +
           static_cast<u32>(offset);
  }

  /// The element `further` on from the offset, or filler if it is not wanted.
  DR_FUNCTION Single single_if(bool wanted, Index offset, u32 further = 0) const {
    Single single = Single::filled_with(Filler);
    load_if<element_bytes>(wanted, address_of(offset) + further * element_bytes, single.pack.at);
    return single;
  }

  /// Likewise for one that lies `gap` elements from it, in either direction.
  DR_FUNCTION Single beside_if(bool wanted, Index offset, Index gap) const {
    Single single = Single::filled_with(Filler);
    const u8* const address =
        pinned(address_of(offset)) + static_cast<SignedOf<Index>>(gap) * i64{element_bytes};
    load_if<element_bytes>(wanted, address, single.pack.at);
    return single;
  }

  /// For slots that start at any element, and may reach past the input's end.
  template <int Loads>
  DR_FUNCTION void load(const Round<Index, Loads>& round, Loaded (&slots)[Loads]) const {
    receive(issue(round), slots);
  }

  /// The half of `load` that waits for nothing, so that other arrays' loads can follow at once.
  template <int Loads>
  DR_FUNCTION Pending<Loads> issue(const Round<Index, Loads>& round) const {
    return issue(whole_slots_, round);
  }

  /// Likewise for slots that may also reach past the input's start, and of which only the thread
  /// can tell whether they are aligned.
  template <int Loads>
  DR_FUNCTION Pending<Loads> issue_anywhere(const Round<Index, Loads>& round) const {
    bool whole = true;
    DR_UNROLL for (int i = 0; i < Loads; ++i)
      whole &= !round.wanted[i] |
               ((phase_of(round.offsets[i]) % Vector == 0) & is_inside(round.offsets[i], 0));
    return issue(whole, round);
  }

  template <int Loads>
  DR_FUNCTION static void receive(const Pending<Loads>& pending, Loaded (&slots)[Loads]) {
    DR_UNROLL for (int i = 0; i < Loads; ++i)
      slots[i] = pending.slots[i];
    if (whole_words || __builtin_expect(pending.whole_slots, 1)) return;
    DR_UNROLL for (int i = 0; i < Loads; ++i) {
      DR_UNROLL for (int k = 0; k < Loaded::words; ++k) {
        const u32 next = k + 1 < Loaded::words ? slots[i].pack.at[k + 1] : pending.next_words[i];
        slots[i].pack.at[k] =
            shifted_pair(next, slots[i].pack.at[k], 8 * (pending.skews >> 2 * i & 3));
      }
    }
  }

  /// For slots at aligned addresses, which may reach past either end of the input.
  template <int Loads>
  DR_FUNCTION void load_aligned(const Round<Index, Loads>& round, Loaded (&slots)[Loads]) const {
    u32 at_an_end = 0;
    DR_UNROLL for (int i = 0; i < Loads; ++i) {
      const bool inside = is_inside(round.offsets[i], 0);
      slots[i] = slot_if(round.wanted[i] & inside, round.offsets[i]);
      at_an_end |= round.wanted[i] & !inside ? 1U << (whole_words ? 0 : 2 * i) : 0;
    }
    if constexpr (whole_words) {
      if (__builtin_expect(at_an_end != 0, 0)) load_by_element(round, slots);
    } else {
      load_singly(round, at_an_end, slots);
    }
  }

 private:
  static constexpr int element_bytes = sizeof(Element);
  static constexpr int slot_bytes = Vector * element_bytes;

  static constexpr bool whole_words = element_bytes >= 4;
  /// The elements that a slot lacks to fill a word, such as one of two bytes of a mask.
  static constexpr u32 rest_of_word = slot_bytes < 4 ? (4 - slot_bytes) / element_bytes : 0;

  DR_FUNCTION const u8* address_of(Index offset) const {
    return lowest_ + u64{offset} * element_bytes;
  }

  /// An offset before the start has wrapped round, and so is too large as well.
  DR_FUNCTION bool is_inside(Index offset, u32 margin) const {
    const Index reach = Vector + 2 * margin - 1 + (margin > 0 ? rest_of_word : 0);
    return offset - margin < larger(extent_, reach) - reach;
  }

  DR_FUNCTION Loaded slot_if(bool wanted, Index offset) const {
    Loaded slot = Loaded::filled_with(Filler);
    load_if<slot_bytes>(wanted, address_of(offset), slot.pack.at);
    return slot;
  }

  DR_FUNCTION const u8* signed_address_of(Index offset) const {
    return lowest_ + static_cast<SignedOf<Index>>(offset) * i64{element_bytes};
  }

  template <int Loads>
  DR_FUNCTION Pending<Loads> issue(bool whole_slots, const Round<Index, Loads>& round) const {
    Pending<Loads> pending;
    pending.whole_slots = whole_slots;
    if (__builtin_expect(whole_slots, 1)) {
      DR_UNROLL for (int i = 0; i < Loads; ++i)
        pending.slots[i] = slot_if(round.wanted[i], round.offsets[i]);
      // Or the compiler would share the last load with the other path, and split it to do so.
      pending.slots[Loads - 1] = DR_IN_ORDER(pending.slots[Loads - 1]);
    } else if constexpr (whole_words) {
      load_by_element(round, pending.slots);
    } else {
      issue_by_word(round, pending);
    }
    return pending;
  }

  template <int Loads>
  DR_FUNCTION void load_by_element(const Round<Index, Loads>& round, Loaded (&slots)[Loads]) const {
    DR_UNROLL for (int i = 0; i < Loads; ++i) {
      const u8* const address = signed_address_of(round.offsets[i]);
      const Index end = round.wanted[i] ? extent_ : 0;
      slots[i] = Loaded::filled_with(Filler);
      DR_UNROLL for (u32 k = 0; k < Vector; ++k) {
        load_if<element_bytes>(round.offsets[i] + k < end, address + k * element_bytes,
                               slots[i].pack.at + k * Single::words);
      }
    }
  }

  /// Loads the aligned words that cover each slot. One by one, that is faster than loading two
  /// aligned slots, which takes more registers and more picking.
  template <int Loads>
  DR_FUNCTION void issue_by_word(const Round<Index, Loads>& round, Pending<Loads>& pending) const {
    constexpr u32 per_word = 4 / element_bytes;
    const u8* const first_word = pinned(lowest_ - bytes_into_word(0));
    u32 at_an_end = 0;
    pending.skews = 0;
    DR_UNROLL for (int i = 0; i < Loads; ++i) {
      const bool inside = is_inside(round.offsets[i], per_word);
      const u8* const words =
          first_word + u64{(round.offsets[i] + phase_of(0) % per_word) / per_word} * 4;
      pending.slots[i] = Loaded::filled_with(Filler);
      pending.next_words[i] = Loaded::word_of(Filler, 0);
      DR_UNROLL for (int k = 0; k <= Loaded::words; ++k) {
        load_if<4>(round.wanted[i] & inside, words + 4 * k,
                   k < Loaded::words ? pending.slots[i].pack.at + k : pending.next_words + i);
      }
      pending.skews |= bytes_into_word(round.offsets[i]) << 2 * i;
      at_an_end |= round.wanted[i] & !inside ? 1U << 2 * i : 0;
    }
    pending.skews &= ~(3 * at_an_end);
    load_singly(round, at_an_end, pending.slots);
  }

  DR_FUNCTION u32 bytes_into_word(Index offset) const {
    return phase_of(offset) * element_bytes % 4;
  }

  /// Fills each slot i for which bit 2i is set, element by element. It is rare, so it is kept
  /// small.
  template <int Loads>
  DR_FUNCTION void load_singly(const Round<Index, Loads>& round, u32 pending,
                               Loaded (&slots)[Loads]) const {
    DR_ROLLED for (; __builtin_expect(pending != 0, 0); pending &= pending - 1) {
      const u32 next = pending & (0 - pending);
      Index offset = 0;
      DR_UNROLL for (int i = 0; i < Loads; ++i)
        offset = next == 1U << 2 * i ? round.offsets[i] : offset;
      const u8* const address = signed_address_of(offset);
      Loaded slot{};
      DR_UNROLL for (u32 i = 0; i < Vector; ++i) {
        Single single{};
        load_if<element_bytes>(offset + i < extent_, address + i * element_bytes, single.pack.at);
        slot.pack.at[i * element_bytes / 4] |= single.pack.at[0] << i * element_bytes % 4 * 8;
      }
      DR_UNROLL for (int i = 0; i < Loads; ++i) {
        DR_UNROLL for (int k = 0; k < Loaded::words; ++k) {
          slots[i].pack.at[k] = next == 1U << 2 * i ? slot.pack.at[k] : slots[i].pack.at[k];
        }
      }
    }
  }

  const u8* lowest_;
  Index extent_;
  bool whole_slots_;
};

}  // namespace dynreduce::kernels::gpu

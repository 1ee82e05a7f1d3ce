// Wide loads from the input, at any alignment, that read no byte outside it.
#pragma once

#include "kernel_templates/common/arguments.h"
#include "kernel_templates/common/elements.h"
#include "kernel_templates/gpu/geometry.h"

#define DR_CHUNK 2

namespace dynreduce::kernels::gpu {

/// The elements of one load. They stay packed until they are used, which saves registers.
template <class Element, int Vector>
struct Slot {
  static constexpr int element_bytes = sizeof(Element);
  static constexpr int words = Vector * element_bytes / 4;
  using Bits = If<element_bytes == 1, u8, If<element_bytes == 2, u16, BitsOf<Element>>>;

  Pack<u32, words> pack;

  DR_FUNCTION ValueOf<Element> value(int i) const {
    const int word = i * element_bytes / 4;
#ifdef DR_HAS_E4M3
    if constexpr (is_same<Element, F8E4M3>) {
      const u32 halves =
          platform::e4m3_to_halves(static_cast<u16>(pack.at[word] >> i / 2 % 2 * 16));
      return platform::half_to_float(static_cast<u16>(halves >> i % 2 * 16));
    }
#endif
    if constexpr (element_bytes == 8) {
      return platform::bit_cast<Element>(u64{pack.at[word + 1]} << 32 | pack.at[word]);
    } else {
      return widen(platform::bit_cast<Element>(static_cast<Bits>(pack.at[word] >> shift_of(i))));
    }
  }

  /// The element must be zero before.
  DR_FUNCTION void set(int i, Bits bits) {
    const int word = i * element_bytes / 4;
    pack.at[word] |= static_cast<u32>(bits) << shift_of(i);
    if constexpr (element_bytes == 8) pack.at[word + 1] = static_cast<u32>(bits >> 32);
  }

 private:
  DR_FUNCTION static int shift_of(int i) { return i * element_bytes % 4 * 8; }
};

/// The loads that a thread issues before it uses any. A slot that is not wanted reads as zeros.
template <class Index, int Loads>
struct Round {
  Index offsets[Loads];
  bool wanted[Loads];
};

template <class Element, class Index, int Vector>
class Input {
 public:
  using Loaded = Slot<Element, Vector>;

  DR_FUNCTION Input(const Buffers& buffers, const InputRange& range)
      : lowest_(static_cast<const Element*>(buffers.input) + range.origin),
        extent_(static_cast<Index>(range.extent)),
        whole_slots_(range.whole_slots != 0 && address_of(0) % Vector == 0) {}

  /// The low bits of an element's address, counted in elements.
  DR_FUNCTION u32 address_of(Index offset) const {
    return static_cast<u32>(reinterpret_cast<u64>(lowest_) / sizeof(Element) + offset);
  }

  DR_FUNCTION ValueOf<Element> value_at(Index offset) const { return widen(lowest_[offset]); }

  /// For slots that start at any element, and may reach past the input's end.
  template <int Loads>
  DR_FUNCTION void load(const Round<Index, Loads>& round, Loaded (&slots)[Loads]) const {
    if (whole_slots_) {
      DR_UNROLL for (int i = 0; i < Loads; ++i)
        slots[i] = load_if(round.wanted[i], round.offsets[i]);
      return;
    }
    Chunks chunks[Loads];
    u32 at_an_end = 0;
    DR_UNROLL for (int i = 0; i < Loads; ++i) {
      const bool inside = is_inside(round.offsets[i], chunk_margin);
      chunks[i] = chunks_if(round.wanted[i] & inside, round.offsets[i]);
      at_an_end |= round.wanted[i] & !inside ? 1U << i : 0;
    }
    DR_UNROLL for (int i = 0; i < Loads; ++i)
      slots[i] = slot_within(chunks[i], round.offsets[i]);
    load_singly(round, at_an_end, slots);
  }

  /// For slots at aligned addresses, which may reach past either end of the input.
  template <int Loads>
  DR_FUNCTION void load_aligned(const Round<Index, Loads>& round, Loaded (&slots)[Loads]) const {
    u32 at_an_end = 0;
    DR_UNROLL for (int i = 0; i < Loads; ++i) {
      const bool inside = is_inside(round.offsets[i], 0);
      slots[i] = load_if(round.wanted[i] & inside, round.offsets[i]);
      at_an_end |= round.wanted[i] & !inside ? 1U << i : 0;
    }
    load_singly(round, at_an_end, slots);
  }

 private:
  // A misaligned slot is cut out of the aligned chunks that cover it.
  static constexpr int chunk_words = DR_CHUNK < Loaded::words ? DR_CHUNK : Loaded::words;
  static constexpr int chunk_bytes =
      4 * chunk_words < sizeof(Element) ? sizeof(Element) : 4 * chunk_words;
  static constexpr int chunk_margin =
      chunk_bytes == sizeof(Element) ? 0 : chunk_bytes / sizeof(Element);
  static constexpr int chunk_count = 4 * Loaded::words / chunk_bytes + (chunk_margin > 0 ? 1 : 0);
  using Chunk = Pack<u32, chunk_bytes / 4>;
  struct Chunks {
    u32 words[chunk_count * chunk_bytes / 4];
  };

  /// An offset before the start has wrapped round, and so is too large as well.
  DR_FUNCTION bool is_inside(Index offset, u32 margin) const {
    const Index reach = Vector + 2 * margin - 1;
    return offset - margin < larger(extent_, reach) - reach;
  }

  DR_FUNCTION Loaded load_if(bool wanted, Index offset) const {
    Loaded slot{};
    if (wanted) slot = *reinterpret_cast<const Loaded*>(lowest_ + offset);
    return slot;
  }

  DR_FUNCTION u32 bytes_into_chunk(Index offset) const {
    return address_of(offset) * static_cast<u32>(sizeof(Element)) % chunk_bytes;
  }

  DR_FUNCTION Chunks chunks_if(bool wanted, Index offset) const {
    const auto* const first = reinterpret_cast<const Chunk*>(
        reinterpret_cast<const u8*>(lowest_ + (wanted ? offset : 0)) - bytes_into_chunk(offset));
    Chunks chunks;
    DR_UNROLL for (int i = 0; i < chunk_count; ++i) {
      Chunk chunk{};
      if (wanted) chunk = first[i];
      DR_UNROLL for (int k = 0; k < chunk_bytes / 4; ++k)
        chunks.words[i * chunk_bytes / 4 + k] = chunk.at[k];
    }
    return chunks;
  }

  DR_FUNCTION Loaded slot_within(Chunks chunks, Index offset) const {
    constexpr int words = sizeof(Chunks) / 4;
    const u32 skipped = bytes_into_chunk(offset);
    DR_UNROLL for (int step = chunk_bytes / 8; step > 0; step /= 2) {
      DR_UNROLL for (int k = 0; k + step < words; ++k) {
        // A choice between two elements of the array would put it in scratch memory.
        const u32 own = chunks.words[k];
        const u32 later = chunks.words[k + step];
        chunks.words[k] = (skipped & 4 * step) != 0 ? later : own;
      }
    }
    Loaded slot;
    DR_UNROLL for (int k = 0; k < Loaded::words; ++k) {
      if constexpr (sizeof(Element) < 4) {
        const u64 pair = u64{chunks.words[k + 1]} << 32 | chunks.words[k];
        slot.pack.at[k] = static_cast<u32>(pair >> skipped % 4 * 8);
      } else {
        slot.pack.at[k] = chunks.words[k];
      }
    }
    return slot;
  }

  /// Fills the slots whose bits are set, element by element. It is rare, so it is kept small.
  template <int Loads>
  DR_FUNCTION void load_singly(const Round<Index, Loads>& round, u32 pending,
                               Loaded (&slots)[Loads]) const {
    DR_ROLLED for (; pending != 0; pending &= pending - 1) {
      const u32 next = pending & (0 - pending);
      Index offset = 0;
      DR_UNROLL for (int i = 0; i < Loads; ++i)
        offset = next == 1U << i ? round.offsets[i] : offset;
      Loaded slot{};
      DR_UNROLL for (u32 i = 0; i < Vector; ++i) {
        typename Loaded::Bits bits = 0;
        if (offset + i < extent_) bits = platform::bit_cast<decltype(bits)>(lowest_[offset + i]);
        slot.set(i, bits);
      }
      DR_UNROLL for (int i = 0; i < Loads; ++i) {
        DR_UNROLL for (int k = 0; k < Loaded::words; ++k) {
          slots[i].pack.at[k] = next == 1U << i ? slot.pack.at[k] : slots[i].pack.at[k];
        }
      }
    }
  }

  const Element* lowest_;
  Index extent_;
  bool whole_slots_;
};

}  // namespace dynreduce::kernels::gpu

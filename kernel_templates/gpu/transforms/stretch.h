// Moves neighbouring elements of an array between global and shared memory, 16 bytes at a time. The
// few before the first aligned address and after the last go one by one.
#pragma once

#include "kernel_templates/gpu/transforms/slot_access.h"

namespace dynreduce::kernels::gpu {

/// The whole block uses it. The copy is read and written in slots of Vector elements.
template <class Element, int Vector>
class Stretch {
  static constexpr u32 per_piece = 16 / sizeof(Element);
  using Access = SlotAccess<Element, per_piece>;
  using Piece = typename Access::Loaded;
  using Bits = Unsigned<sizeof(Element)>;

 public:
  /// In shared memory it takes `room_for` the elements, from an aligned address on.
  DR_FUNCTION Stretch(const void* data, i64 offset, u32 elements, u8* room)
      : first_(static_cast<Bits*>(const_cast<void*>(data)) + offset), elements_(elements) {
    const u32 phase = static_cast<u32>(reinterpret_cast<u64>(first_)) / sizeof(Bits) % per_piece;
    // The copy is aligned like the array, unless that would misalign its slots.
    const bool alike = phase % Vector == 0;
    copy_ = pinned_shared(reinterpret_cast<Bits*>(room) + (alike ? phase : 0));
    head_ = alike ? smaller((0 - phase) % per_piece, elements) : elements;
    pieces_ = (elements - head_) / per_piece;
  }

  DR_FUNCTION static u32 room_for(u32 elements) { return (elements * sizeof(Bits) + 31) / 16 * 16; }

  [[nodiscard]] DR_FUNCTION Slot<Element, Vector> slot(u32 offset) const {
    return Slot<Element, Vector>::from_shared(copy_ + offset);
  }
  DR_FUNCTION void set_slot(u32 offset, const Slot<Element, Vector>& slot) const {
    slot.to_shared(copy_ + offset);
  }

  /// A thread has Loads pieces under way at a time.
  template <int Loads>
  DR_FUNCTION void copy_in() const {
    const u32 threads = platform::block_threads();
    DR_ROLLED for (u32 first = platform::thread_index();;) {
      Piece loaded[Loads]{};
      DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
        const u32 piece = first + i * threads;
        Access::template load<false>(piece < pieces_, piece_in(first_, piece), loaded[i]);
      }
      if (first < threads) copy_ends(first_, copy_);
      DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
        const u32 piece = first + i * threads;
        if (piece < pieces_) *reinterpret_cast<Piece*>(piece_in(copy_, piece)) = loaded[i];
      }
      first += Loads * threads;
      if (first >= pieces_) break;
    }
  }

  DR_FUNCTION void copy_out() const {
    DR_ROLLED for (u32 piece = platform::thread_index(); piece < pieces_;
                   piece += platform::block_threads()) {
      Access::store(piece_in(first_, piece), *reinterpret_cast<Piece*>(piece_in(copy_, piece)),
                    false);
    }
    copy_ends(copy_, first_);
  }

 private:
  [[nodiscard]] DR_FUNCTION u8* piece_in(Bits* elements, u32 piece) const {
    return reinterpret_cast<u8*>(elements + (head_ + piece * per_piece));
  }

  DR_FUNCTION void copy_ends(const Bits* from, Bits* to) const {
    const u32 between = pieces_ * per_piece;
    DR_ROLLED for (u32 i = platform::thread_index(); i < elements_ - between;
                   i += platform::block_threads()) {
      const u32 element = i < head_ ? i : i + between;
      to[element] = from[element];
    }
  }

  Bits* first_;
  Bits* copy_;
  u32 elements_;
  u32 head_;
  u32 pieces_;
};

}  // namespace dynreduce::kernels::gpu

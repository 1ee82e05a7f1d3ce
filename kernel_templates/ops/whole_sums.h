// Sums of integers that never wrap.
#pragma once

#include "kernel_templates/ops/sums.h"

namespace dynreduce::kernels {

/// In two's complement, with the lowest word first.
template <int Words>
struct LongInteger {
  u64 words[Words];

  template <class Integer>
  DR_FUNCTION static LongInteger of(Integer x) {
    LongInteger wide{{static_cast<u64>(x)}};
    DR_UNROLL for (int i = 1; i < Words; ++i)
      wide.words[i] = is_signed<Integer> ? static_cast<u64>(static_cast<i64>(x) >> 63) : 0;
    return wide;
  }

  DR_FUNCTION LongInteger operator+(LongInteger other) const {
    u64 carry = 0;
    DR_UNROLL for (int i = 0; i < Words; ++i) {
      const u64 both = words[i] + other.words[i];
      other.words[i] = both + carry;
      carry = (both < words[i]) | (other.words[i] < both) ? 1 : 0;
    }
    return other;
  }

  /// Every bit is set if the number is negative.
  [[nodiscard]] DR_FUNCTION u64 sign_bits() const {
    return static_cast<u64>(static_cast<i64>(words[Words - 1]) >> 63);
  }

  [[nodiscard]] DR_FUNCTION LongInteger magnitude() const {
    LongInteger size;
    DR_UNROLL for (int i = 0; i < Words; ++i)
      size.words[i] = words[i] ^ sign_bits();
    return size + of(sign_bits() & 1);
  }

  [[nodiscard]] DR_FUNCTION Exact<double, true> result() const {
    const u64 sign = sign_bits();
    // Words of the magnitude, unlike those of a negative number, do not cancel when they are
    // rounded.
    const LongInteger size = magnitude();
    double high = 0;
    DR_UNROLL for (int i = Words - 1; i > 0; --i)
      high = (high + cast_to<double>(size.words[i])) * 0x1p64;
    const double real = high + cast_to<double>(size.words[0]);
    const bool fits = (high == 0) & ((sign == 0) | (size.words[0] <= u64{1} << 63));
    return {sign == 0 ? real : -real, fits, sign != 0, words[0]};
  }
};

template <class Element, Term Of>
struct WholeSum {
  using State = LongInteger<Of == Term::square && sizeof(Element) == 8 ? 3 : 2>;
  static constexpr Padding padding = Padding::zero;

  DR_FUNCTION static State identity() { return {}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    using Narrow = Sum<Element, i64, Of>;
    if constexpr (Narrow::tile_bits < 64) {
      return state + State::of(static_cast<i64>(Narrow::add_tile(0, tile)));
    } else if constexpr (!DR_GPU && Of != Term::square) {
      // Vectors have no carries, so each one takes several instructions.
      SumOfHalves own = sum_of_halves<Of>(tile);
      const i64 high = own.high + (own.low >> 32);
      return state +
             State{{(static_cast<u64>(own.high) << 32) + own.low, static_cast<u64>(high >> 32)}};
    } else {
      DR_UNROLL for (const auto x : tile.values)
        state = state + term(x);
      return state;
    }
  }

  DR_FUNCTION static State merge(State a, State b) { return a + b; }

  DR_FUNCTION static Exact<double, true> finish(State state, const Summary&) {
    return state.result();
  }

 private:
  DR_FUNCTION static State term(ValueOf<Element> x) {
    const u64 size = magnitude(x);
    if constexpr (Of != Term::square) return Of == Term::plain ? State::of(x) : State::of(size);
    return {{size * size, sizeof(Element) == 8 ? platform::high_product(size, size) : 0}};
  }
};

}  // namespace dynreduce::kernels

// What a result needs of long integers, beyond their sums.
#pragma once

#include "kernel_templates/ops/whole_sums.h"

namespace dynreduce::kernels {

template <int Words>
DR_FUNCTION LongInteger<Words> negated(LongInteger<Words> x) {
  DR_UNROLL for (u64& word : x.words)
    word = ~word;
  return x + LongInteger<Words>::of(1);
}

/// The low words of the product of two numbers that are not negative.
template <int Words, int OfA, int OfB>
DR_FUNCTION LongInteger<Words> product(const LongInteger<OfA>& a, const LongInteger<OfB>& b) {
  LongInteger<Words> total{};
  DR_UNROLL for (int i = 0; i < OfA; ++i) {
    LongInteger<Words> lows{};
    LongInteger<Words> highs{};
    DR_UNROLL for (int j = 0; j < OfB; ++j) {
      if (i + j < Words) lows.words[i + j] = a.words[i] * b.words[j];
      if (i + j + 1 < Words)
        highs.words[i + j + 1] = platform::high_product(a.words[i], b.words[j]);
    }
    total = total + lows + highs;
  }
  return total;
}

/// By 1 to 63 bits.
template <int Words>
DR_FUNCTION LongInteger<Words> shifted_left(LongInteger<Words> x, int bits) {
  DR_UNROLL for (int i = Words - 1; i > 0; --i)
    x.words[i] = x.words[i] << bits | x.words[i - 1] >> (64 - bits);
  x.words[0] <<= bits;
  return x;
}

/// By 1 to 63 bits, rounding down. The result must fit in its words.
template <int Kept, int Words>
DR_FUNCTION LongInteger<Kept> shifted_right(const LongInteger<Words>& x, int bits) {
  LongInteger<Kept> result;
  DR_UNROLL for (int i = 0; i < Kept; ++i) {
    const u64 above = i + 1 < Words ? x.words[(i + 1) % Words] : x.sign_bits();
    result.words[i] = x.words[i] >> bits | above << (64 - bits);
  }
  return result;
}

struct TwoParts {
  double high;
  double low;

  /// By a power of two.
  DR_FUNCTION TwoParts operator*(double power) const { return {high * power, low * power}; }
};

/// For a number that fits in this many pieces of 50 bits. It is exact up to 100 significant bits.
template <int Pieces, int Words>
DR_FUNCTION TwoParts in_two_parts(LongInteger<Words> x) {
  double pieces[Pieces];
  DR_UNROLL for (int i = 0; i < Pieces; ++i) {
    // Adding to a double's bits is quicker than a conversion. The highest piece keeps the sign.
    const u64 piece = i == Pieces - 1 ? x.words[0] : x.words[0] & ((u64{1} << 50) - 1);
    pieces[i] = platform::bit_cast<double>(platform::bit_cast<u64>(0x1.8p52) + piece) - 0x1.8p52;
    x = shifted_right<Words>(x, 50);
  }
  TwoParts total{pieces[Pieces - 1], 0};
  DR_UNROLL for (int i = Pieces - 2; i >= 0; --i) {
    const TwoParts above = total * 0x1p50;
    total.high = above.high + pieces[i];
    total.low = above.low + (pieces[i] - (total.high - above.high));
  }
  return total;
}

}  // namespace dynreduce::kernels

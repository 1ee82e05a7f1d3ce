// Elementary functions that have the same bits on every device, since they use only operations that
// IEEE 754 fixes. Reproducible results rest on them, so changing anything here changes users' bits.
// They are straight-line code, which the CPU vectorises.
#pragma once

#include "kernel_templates/common/elements.h"

namespace dynreduce::kernels {

/// Rounds once, even on a CPU where platform::fused does not.
template <class Real>
DR_FUNCTION Real portable_fused(Real a, Real b, Real c) {
#ifdef DR_HAS_ALWAYS_FUSED
  return platform::always_fused(a, b, c);
#else
  return platform::fused(a, b, c);
#endif
}

/// A caller that needs no fixed bits avoids the emulation.
template <bool Portable, class Real>
DR_FUNCTION Real multiply_add(Real a, Real b, Real c) {
  return Portable ? portable_fused(a, b, c) : platform::fused(a, b, c);
}

template <class Real>
struct Constants {
  static constexpr bool single = is_same<Real, float>;
  static constexpr int fraction_bits = single ? 23 : 52;
  static constexpr int exponent_bias = single ? 127 : 1023;
  /// Adding it rounds to a whole number, which is left in the low bits.
  static constexpr Real rounder = single ? 0x1.8p23 : 0x1.8p52;
  static constexpr auto log2_e = static_cast<Real>(1.4426950408889634);
  /// The leading part of ln 2 is short enough to be multiplied exactly.
  static constexpr Real ln2_leading = single ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  static constexpr auto ln2_rest =
      static_cast<Real>(single ? 1.4286068203e-6 : 1.9082149292705877e-10);
};

/// AMD would hold each constant that is a double in scalar registers, and has too few for a long
/// formula. Its halves need none.
template <class Real>
DR_FUNCTION Real per_lane(Real constant) {
  if constexpr (is_same<Real, double>) {
    const auto bits = platform::bit_cast<u64>(constant);
    const u64 high = DR_PER_LANE(static_cast<u32>(bits >> 32));
    return platform::bit_cast<double>(high << 32 | DR_PER_LANE(static_cast<u32>(bits)));
  } else {
    return constant;
  }
}

/// The power of two whose biased exponent is in the low bits.
template <class Real>
DR_FUNCTION Real with_exponent_field(BitsOf<Real> field) {
  return platform::bit_cast<Real>(field << Constants<Real>::fraction_bits);
}

/// The larger of two, or x if it is NaN.
template <class Real>
DR_FUNCTION Real at_least(Real least, Real x) {
#ifdef DR_HAS_QUICK_OR_NAN
  if constexpr (is_same<Real, float>) return platform::larger_or_nan(least, x);
#endif
  return larger(least, x);
}

/// The terms of e^x's series from x^First on, divided by x^First, for |x| up to ln 2 / 2.
template <int First, bool Portable = true, class Real>
DR_FUNCTION Real exponential_series(Real x) {
  constexpr bool single = is_same<Real, float>;
  double factorial = single ? 5040.0 : 6227020800.0;
  auto series = static_cast<Real>(1 / factorial);
  DR_UNROLL for (int n = single ? 7 : 13; n > First; --n) {
    factorial /= n;
    const auto factor = static_cast<Real>(1 / factorial);
    series = multiply_add<Portable>(series, x, Portable ? per_lane(factor) : DR_PER_LANE(factor));
  }
  return series;
}

/// e^x * 2^Lift for x up to 0, and for NaN. It may give 0 in place of a subnormal result.
template <class Real, bool Portable = true, int Lift = 0>
DR_FUNCTION Real portable_exponential(Real x) {
  using C = Constants<Real>;
  // The least argument gives the exponent field 0, and so the result 0.
  const Real held = at_least<Real>((C::single ? -88 : -709) - Lift * C::ln2_leading, x);
  constexpr Real rounder = C::rounder + C::exponent_bias + Lift;
  const Real rounded = multiply_add<Portable>(held, C::log2_e, rounder);
  const Real twos = rounded - rounder;
  const Real rest = multiply_add<Portable>(
      twos, per_lane(-C::ln2_rest), multiply_add<Portable>(twos, per_lane(-C::ln2_leading), held));
  Real fraction = 0;
  if constexpr (C::single) {
    // The polynomial of this degree with the least relative error, 9.5e-8, that is 1 at 0.
    fraction = multiply_add<Portable>(0x1.0fa826p-7F, rest, 0x1.573a66p-5F);
    fraction = multiply_add<Portable>(fraction, rest, 0x1.555a6cp-3F);
    fraction = multiply_add<Portable>(fraction, rest, 0x1.fffdc6p-2F);
    fraction = multiply_add<Portable>(fraction, rest, 0x1.fffff6p-1F);
    fraction = multiply_add<Portable>(fraction, rest, 1.0F);
  } else {
    fraction = exponential_series<0, Portable>(rest);
  }
  return fraction * with_exponent_field<Real>(platform::bit_cast<BitsOf<Real>>(rounded));
}

/// e^x for any x.
template <bool Portable = true, class Real>
DR_FUNCTION Real straight_exp(Real x) {
  using C = Constants<Real>;
  const Real held = larger<Real>(smaller<Real>(x, C::single ? 89 : 710), C::single ? -104 : -746);
  const Real twos = (held * C::log2_e + C::rounder) - C::rounder;
  const Real rest = (held - twos * C::ln2_leading) - twos * C::ln2_rest;
  const Real fraction =
      1 + multiply_add<Portable>(exponential_series<2, Portable>(rest), rest * rest, rest);
  // In two steps, since the result may be subnormal or overflow.
  const i32 half = static_cast<i32>(twos) >> 1;
  const i32 other = static_cast<i32>(twos) - half;
  const Real result = fraction * with_exponent_field<Real>(half + C::exponent_bias) *
                      with_exponent_field<Real>(other + C::exponent_bias);
  return is_nan(x) ? x : result;
}

/// The natural logarithm of x * 2^further_twos, for a normal, positive x.
template <bool Portable = true, class Real>
DR_FUNCTION Real logarithm_of_normal(Real x, i32 further_twos) {
  using C = Constants<Real>;
  using Bits = BitsOf<Real>;
  constexpr auto root_of_half = static_cast<Bits>(C::single ? 0x3f3504f3 : 0x3fe6a09e667f3bcd);
  const Bits bits = platform::bit_cast<Bits>(x) - root_of_half;
  const auto high_word = static_cast<i32>(bits >> (C::single ? 0 : 32));
  const auto twos = static_cast<Real>((high_word >> C::fraction_bits % 32) + further_twos);
  const Bits fraction = bits & ((Bits{1} << C::fraction_bits) - 1);
  const Real excess = platform::bit_cast<Real>(fraction + root_of_half) - 1;
  // log(1 + e) = 2 atanh(r) with r = e / (2 + e), and 2r = e - re.
  const Real ratio = excess / (2 + excess);
  const Real square = ratio * ratio;
  constexpr int degree = C::single ? 9 : 21;
  Real series = Real{2} / degree;
  DR_UNROLL for (int n = degree - 2; n > 1; n -= 2)
    series = multiply_add<Portable>(series, square, per_lane(Real{2} / static_cast<Real>(n)));
  const Real small = multiply_add<Portable>(ratio, series * square - excess, twos * C::ln2_rest);
  return multiply_add<Portable>(twos, C::ln2_leading, excess + small);
}

/// The natural logarithm of x * 2^twos, for any x.
template <bool Portable = true, class Real>
DR_FUNCTION Real straight_log(Real x, i32 twos = 0) {
  const bool subnormal = x < with_exponent_field<Real>(1);
  const Real result = logarithm_of_normal<Portable>(x * (subnormal ? Real{0x1p64} : 1),
                                                    twos - (subnormal ? 64 : 0));
  const Real at_zero = x == 0 ? -infinity<Real>() : quiet_nan<Real>();
  const Real positive = x <= largest_finite<Real> ? result : x;
  return x > 0 ? positive : at_zero;
}

/// Where the bits need not be portable. The CPU's library would take one lane at a time.
template <class Real>
DR_FUNCTION Real quickest_log(Real x) {
  if constexpr (DR_GPU) {
    return platform::logarithm(x);
  } else {
    return straight_log<false>(x);
  }
}

/// log(1 + x) for x from 0 to infinity, and for NaN. It keeps the digits of a small x.
template <class Real>
DR_FUNCTION Real portable_logarithm_of_one_plus(Real x) {
  const Real sum = 1 + x;
  const Real result = logarithm_of_normal(sum, 0) + (x - (sum - 1)) / sum;
  return x <= largest_finite<Real> ? result : x;
}

}  // namespace dynreduce::kernels

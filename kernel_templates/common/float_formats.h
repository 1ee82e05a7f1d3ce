// One description of each float format: its bits, its special values, and how it becomes a float.
#pragma once

#include "kernel_templates/platform/platform.h"

namespace dynreduce::kernels {

enum class Specials {
  /// The highest exponent holds the infinities and the NaNs.
  ieee,
  /// No infinity. A NaN has every bit of the exponent and the fraction set.
  highest_is_nan,
  /// No infinity. The NaN has the bits that -0 would.
  minus_zero_is_nan,
};

/// For the bits of a number that is at least 1.
DR_FUNCTION constexpr double number_with(u64 bits, int fraction_bits, u64 bias) {
  const u64 unit = u64{1} << fraction_bits;
  double value = 1 + static_cast<double>(bits % unit) / static_cast<double>(unit);
  for (u64 exponent = bias; exponent < bits / unit; ++exponent) value *= 2;
  return value;
}

/// A format that the hardware converts hides `widened` and `narrowed` with quicker ones.
template <int ExponentBits, int FractionBits, int Bias, Specials Kind>
struct FloatFormat {
  static constexpr bool has_infinity = Kind == Specials::ieee;

  // The bits of some values.
  static constexpr u64 sign = u64{1} << (ExponentBits + FractionBits);
  static constexpr u64 one = u64{Bias} << FractionBits;
  static constexpr u64 nan = Kind == Specials::minus_zero_is_nan ? sign : sign - 1;
  /// Infinity, where there is one.
  static constexpr u64 greatest = has_infinity ? nan >> FractionBits << FractionBits : nan - 1;
  static constexpr u64 quiet_nan = has_infinity ? greatest | u64{1} << (FractionBits - 1) : nan;

  /// The largest finite number.
  static constexpr double largest =
      number_with(greatest - (has_infinity ? 1 : 0), FractionBits, Bias);

  /// For formats without infinity whose subnormals are normal floats.
  DR_FUNCTION static float widened(u32 bits) {
    static_assert(!has_infinity);
    const u32 size = bits & (sign - 1);
    const u32 normal = (size << (23 - FractionBits)) + ((127 - Bias) << 23);
    const float least = platform::bit_cast<float>((128 - Bias - FractionBits) << 23);
    const u32 subnormal =
        platform::bit_cast<u32>(static_cast<float>(static_cast<i32>(size)) * least);
    const bool is_nan = (Kind == Specials::highest_is_nan ? size : bits) == nan;
    const u32 number = size >> FractionBits == 0 ? subnormal : normal;
    return platform::bit_cast<float>(
        is_nan ? 0x7fc00000 : number | (bits - size) << (31 - ExponentBits - FractionBits));
  }

  /// For 8 bits. It rounds to nearest even, and a format without infinity saturates.
  DR_FUNCTION static u8 narrowed(float x) {
    constexpr int dropped = 23 - FractionBits;
    const u32 bits = platform::bit_cast<u32>(x);
    const u32 size = bits & 0x7fffffff;
    // The last place of this number is that of a subnormal, so the addition does the rounding.
    constexpr u32 rounder = (128 - Bias + dropped) << 23;
    const u32 subnormal =
        platform::bit_cast<u32>(platform::magnitude(x) + platform::bit_cast<float>(rounder)) -
        rounder;
    const u32 normal =
        (size - ((127 - Bias) << 23) + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    const u32 held = normal < greatest ? normal : static_cast<u32>(greatest);
    const u32 number = size < (128 - Bias) << 23 ? subnormal : held;
    const u32 own_sign = Kind == Specials::minus_zero_is_nan && number == 0 ? 0 : bits >> 24 & 0x80;
    return static_cast<u8>(x != x ? static_cast<u32>(quiet_nan) : number | own_sign);
  }
};

struct HalfFormat : FloatFormat<5, 10, 15, Specials::ieee> {
  DR_FUNCTION static float widened(u16 bits) { return platform::half_to_float(bits); }
  DR_FUNCTION static u16 narrowed(float x) { return platform::float_to_half(x); }
};

struct BrainFormat : FloatFormat<8, 7, 127, Specials::ieee> {
  DR_FUNCTION static float widened(u16 bits) { return platform::bit_cast<float>(u32{bits} << 16); }
  DR_FUNCTION static u16 narrowed(float x) {
#ifdef DR_HAS_BFLOAT
    return platform::float_to_bfloat(x);
#else
    const u32 bits = platform::bit_cast<u32>(x);
    return static_cast<u16>(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
  }
};

struct E5M2Format : FloatFormat<5, 2, 15, Specials::ieee> {
  DR_FUNCTION static float widened(u8 bits) {
    return platform::half_to_float(static_cast<u16>(bits << 8));
  }
};

struct E4M3Format : FloatFormat<4, 3, 7, Specials::highest_is_nan> {
  DR_FUNCTION static float widened(u8 bits) {
#ifdef DR_HAS_E4M3
    return platform::half_to_float(static_cast<u16>(platform::e4m3_to_halves(bits)));
#else
    // As a half, the same exponent and fraction are 256 times too small.
    const u32 rest = bits & 0x7fU;
    const u32 half = (bits & 0x80U) << 8 | (rest == 0x7f ? 0x7e00 : rest << 7);
    return platform::half_to_float(static_cast<u16>(half)) * 256;
#endif
  }
};

/// Not every compiler has these types, so they are plain bits.
template <class Bits, class OwnFormat>
struct SmallFloat {
  using Format = OwnFormat;
  Bits bits;
};

using F16 = SmallFloat<u16, HalfFormat>;
using BF16 = SmallFloat<u16, BrainFormat>;
using F8E4M3 = SmallFloat<u8, E4M3Format>;
using F8E5M2 = SmallFloat<u8, E5M2Format>;
using F8E4M3FNUZ = SmallFloat<u8, FloatFormat<4, 3, 8, Specials::minus_zero_is_nan>>;
using F8E5M2FNUZ = SmallFloat<u8, FloatFormat<5, 2, 16, Specials::minus_zero_is_nan>>;

template <class Element>
inline constexpr bool is_small_float = requires { typename Element::Format; };

template <class Element>
struct FormatOf : Element::Format {};
template <>
struct FormatOf<float> : FloatFormat<8, 23, 127, Specials::ieee> {};
template <>
struct FormatOf<double> : FloatFormat<11, 52, 1023, Specials::ieee> {};

}  // namespace dynreduce::kernels

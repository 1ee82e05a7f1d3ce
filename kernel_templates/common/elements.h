// The types that tensors hold, and the wider values that operations see.
#pragma once

#include "kernel_templates/common/float_formats.h"

namespace dynreduce::kernels {

/// Any byte but 0 is true, which a bool does not allow.
struct Bool {
  u8 bits;
};

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <bool Condition, class Then, class Else>
struct Chosen {
  using Type = Then;
};
template <class Then, class Else>
struct Chosen<false, Then, Else> {
  using Type = Else;
};
template <bool Condition, class Then, class Else>
using If = typename Chosen<Condition, Then, Else>::Type;

template <class T>
inline constexpr bool is_signed =
    is_same<T, i8> || is_same<T, i16> || is_same<T, i32> || is_same<T, i64>;
template <class T>
inline constexpr bool is_integer = is_signed<T> || is_same<T, u8> || is_same<T, u16> ||
                                   is_same<T, u32> || is_same<T, u64> || is_same<T, Bool>;

/// One that a double may not hold.
template <class T>
inline constexpr bool is_long_integer = is_integer<T> && sizeof(T) == 8;

/// What an element is widened to, exactly: a float or an integer of 32 or 64 bits.
template <class Element>
using ValueOf = If<sizeof(Element) == 8, Element,
                   If<is_integer<Element>, If<is_signed<Element>, i32, u32>, float>>;

/// The unsigned integer with as many bits as a value.
template <class Value>
using BitsOf = If<sizeof(Value) == 8, u64, u32>;

template <class Index>
using SignedOf = If<sizeof(Index) == 8, i64, i32>;

template <class Element>
DR_FUNCTION ValueOf<Element> widen(Element element) {
  if constexpr (is_small_float<Element>) {
    return Element::Format::widened(element.bits);
  } else if constexpr (is_same<Element, Bool>) {
    return element.bits != 0;
  } else {
    return element;
  }
}

template <int Bytes>
using Unsigned = If<Bytes == 1, u8, If<Bytes == 2, u16, If<Bytes == 4, u32, u64>>>;

/// Widens the element whose bits are the low ones of these.
template <class Element, class Bits>
DR_FUNCTION ValueOf<Element> widen_bits(Bits bits) {
  const auto own = static_cast<Unsigned<sizeof(Element)>>(bits);
  if constexpr (requires(Element element) { element.bits; }) {
    return widen(Element{own});
  } else {
    return platform::bit_cast<Element>(own);
  }
}

#ifdef DR_LACKS_LONG_CONVERSIONS
inline constexpr bool has_long_conversions = false;
#else
inline constexpr bool has_long_conversions = true;
#endif

/// The halves of a 64-bit integer as the last digits of two doubles, which takes no conversion.
/// Their exact sum is the integer plus `excess`.
template <class Integer>
struct DoubleHalves {
  static constexpr double excess = 0x1p84 + 0x1p52 + (is_signed<Integer> ? 0x1p63 : 0);

  DR_FUNCTION explicit DoubleHalves(Integer x)
      : high(platform::bit_cast<double>(static_cast<u64>(x) >> 32 ^
                                        platform::bit_cast<u64>(excess - 0x1p52))),
        low(platform::bit_cast<double>((static_cast<u64>(x) & 0xffffffff) |
                                       platform::bit_cast<u64>(0x1p52))) {}

  double high;
  double low;
};

/// The same as a static_cast, in a form that every CPU vectorises.
template <class To, class From>
DR_FUNCTION To cast_to(From x) {
  if constexpr (!has_long_conversions && is_long_integer<From> && is_same<To, double>) {
    DoubleHalves<From> halves(x);
    return (halves.high - halves.excess) + halves.low;
  } else {
    return static_cast<To>(x);
  }
}

/// For magnitudes below 2^51. Adding to a double's bits is quicker than a conversion.
DR_FUNCTION double small_integer_as_double(i64 x) {
  return platform::bit_cast<double>(platform::bit_cast<u64>(0x1.8p52) + x) - 0x1.8p52;
}

/// For a number of elements, which a double holds exactly.
template <class Real, class Count>
DR_FUNCTION Real count_as(Count count) {
  using Between = If<!has_long_conversions && is_long_integer<Count>, double, Real>;
  return static_cast<Real>(cast_to<Between>(count));
}

template <class Real>
inline constexpr Real largest_finite = sizeof(Real) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;

template <class Real>
DR_FUNCTION Real infinity() {
  return platform::bit_cast<float>(0x7f800000U);
}

template <class Real>
DR_FUNCTION Real quiet_nan() {
  if constexpr (sizeof(Real) == 4) {
    return platform::bit_cast<float>(0x7fc00000U);
  } else {
    return platform::bit_cast<double>(0x7ff8000000000000ULL);
  }
}

template <class Value>
DR_FUNCTION bool is_nan(Value x) {
  if constexpr (is_integer<Value>) {
    return false;
  } else {
    return x != x;  // NOLINT(misc-redundant-expression)
  }
}

template <class Real>
DR_FUNCTION bool is_finite(Real x) {
  return platform::magnitude(x) <= largest_finite<Real>;
}

template <class Element>
DR_FUNCTION ValueOf<Element> highest() {
  if constexpr (!is_integer<Element>) {
    return infinity<ValueOf<Element>>();
  } else if constexpr (is_same<Element, Bool>) {
    return 1;
  } else {
    return ~u64{0} >> (64 - 8 * sizeof(Element) + is_signed<Element>);
  }
}

template <class Element>
DR_FUNCTION ValueOf<Element> lowest() {
  if constexpr (!is_integer<Element>) {
    return -highest<Element>();
  } else if constexpr (is_signed<Element>) {
    return -highest<Element>() - 1;
  } else {
    return 0;
  }
}

/// An integer's magnitude is unsigned, so that the lowest value has one.
template <class Value>
DR_FUNCTION auto magnitude(Value x) {
  if constexpr (is_signed<Value>) {
    const auto bits = static_cast<BitsOf<Value>>(x);
    return x < 0 ? 0 - bits : bits;
  } else if constexpr (is_integer<Value>) {
    return x;
  } else {
    return platform::magnitude(x);
  }
}

template <class T>
DR_FUNCTION T smaller(T a, T b) {
  return a < b ? a : b;
}
template <class T>
DR_FUNCTION T larger(T a, T b) {
  return a > b ? a : b;
}

/// The larger of two, or `so_far` if x is NaN.
template <class Real>
DR_FUNCTION Real raised_to(Real so_far, Real x) {
  if constexpr (DR_GPU && is_same<Real, float>) return platform::larger_number(x, so_far);
  return larger(x, so_far);
}

/// For exponents from -1022 to 1023. The one below gives 0, and the one above infinity.
DR_FUNCTION double power_of_two(i64 exponent) {
  return platform::bit_cast<double>(static_cast<u64>(exponent + 1023) << 52);
}

/// The exponent of the power of two at or below a normal number's magnitude.
template <class Real>
DR_FUNCTION i32 exponent_of(Real x) {
  const auto bits = platform::bit_cast<BitsOf<Real>>(magnitude(x));
  return sizeof(Real) == 4 ? static_cast<i32>(bits >> 23) - 127
                           : static_cast<i32>(u64{bits} >> 52) - 1023;
}

/// x is fraction * 2^exponent. The fraction's magnitude lies from 1 to 2, unless x is zero,
/// infinite or NaN and so its own fraction.
struct Split {
  double fraction;
  i32 exponent;
};

DR_FUNCTION Split split(double x) {
  const bool subnormal = magnitude(x) < 0x1p-1022;
  const double normal = subnormal ? x * 0x1p64 : x;
  const i32 exponent = (x == 0) | !is_finite(x) ? 0 : exponent_of(normal);
  return {platform::bit_cast<double>(platform::bit_cast<u64>(normal) -
                                     (static_cast<u64>(exponent) << 52)),
          exponent - (subnormal & (x != 0) ? 64 : 0)};
}

/// N values that are loaded or stored at once.
template <class T, int N>
struct alignas(sizeof(T) * N % 16 == 0  ? 16
               : sizeof(T) * N % 8 == 0 ? 8
               : sizeof(T) * N % 4 == 0 ? 4
                                        : alignof(T)) Pack {
  T at[N];
};

}  // namespace dynreduce::kernels

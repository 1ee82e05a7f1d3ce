// The one conversion of a result to the output's type, and the scales that come before it.
#pragma once

#include "kernel_templates/common/elements.h"

namespace dynreduce::kernels {

using i128 = __int128;

/// Rounds to odd, so that a second rounding to 16 bits gives what a single one would.
template <class Value>
DR_FUNCTION float to_odd_float(Value x) {
  if constexpr (is_same<Value, float>) {
    return x;
  } else if constexpr (is_same<Value, double>) {
    const auto nearest = static_cast<float>(x);
    const u32 toward_zero = platform::bit_cast<u32>(nearest) - (magnitude(nearest) > magnitude(x));
    return platform::bit_cast<float>(toward_zero | (nearest != x));
  } else {
    u64 size = magnitude(x);
    if (size >> 53 != 0) size = (size | ((size & 0x7ff) + 0x7ff)) & ~u64{0x7ff};
    const float odd = to_odd_float(static_cast<double>(size));
    return is_signed<Value> && static_cast<i64>(x) < 0 ? -odd : odd;
  }
}

DR_FUNCTION u16 float_to_bfloat(float x) {
#ifdef DR_HAS_BFLOAT
  return platform::float_to_bfloat(x);
#else
  const u32 bits = platform::bit_cast<u32>(x);
  return static_cast<u16>(is_nan(x) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
}

template <class Out, class Value>
DR_FUNCTION Out saturated(Value x) {
  if constexpr (is_same<Value, float> || is_same<Value, double>) {
    // The highest integer may round up, to a power of two; the lowest is exact.
    if (x >= static_cast<Value>(highest<Out>())) return static_cast<Out>(highest<Out>());
    if (x <= static_cast<Value>(lowest<Out>())) return static_cast<Out>(lowest<Out>());
    return is_nan(x) ? 0 : static_cast<Out>(x);
  } else if constexpr (is_same<Value, Out>) {
    return x;
  } else if constexpr (!DR_GPU && sizeof(Value) == 8) {
    // Vectors have no lanes of 128 bits.
    const bool negative = is_signed<Value> && static_cast<i64>(x) < 0;
    return static_cast<Out>(negative ? larger<i64>(x, lowest<Out>())
                                     : smaller<u64>(x, highest<Out>()));
  } else {
    using Both = If<sizeof(Value) == 4 && sizeof(Out) <= 4, i64, i128>;
    return static_cast<Out>(larger<Both>(smaller<Both>(x, highest<Out>()), lowest<Out>()));
  }
}

/// To a float type by rounding to nearest even, to an integer by truncating and saturating.
template <class Out, class Value>
DR_FUNCTION Out convert(Value x) {
  if constexpr (is_same<Out, Bool>) {
    return {static_cast<u8>(x != 0)};
  } else if constexpr (is_integer<Out>) {
    return saturated<Out>(x);
  } else if constexpr (is_same<Out, F16>) {
    return {platform::float_to_half(to_odd_float(x))};
  } else if constexpr (is_same<Out, BF16>) {
    return {float_to_bfloat(to_odd_float(x))};
  } else {
    return static_cast<Out>(x);
  }
}

/// With OneNan, every NaN has the same bits, whichever device made it.
template <class Out, bool OneNan, class Value>
DR_FUNCTION Out to_output(Value x) {
  if constexpr (OneNan && (is_same<Out, F16> || is_same<Out, BF16>)) {
    if (is_nan(x)) return {is_same<Out, F16> ? 0x7e00 : 0x7fc0};
  } else if constexpr (OneNan && (is_same<Out, float> || is_same<Out, double>)) {
    if (is_nan(x)) return quiet_nan<Out>();
  }
  return convert<Out>(x);
}

DR_FUNCTION bool is_whole(double x) {
  return magnitude(x) < 0x1p62 && static_cast<double>(static_cast<i64>(x)) == x;
}

/// alpha * x + beta * out. `out` is not read if beta is 0.
template <class Out, bool OneNan, class Value>
DR_FUNCTION Out scaled_output(Value x, double alpha, double beta, const Out* out) {
  ValueOf<Out> before = 0;
  if (beta != 0) before = widen(*out);
  if constexpr (is_integer<Value> && is_integer<Out>) {
    // A double would lose the low bits of large integers.
    if (is_whole(alpha) && is_whole(beta)) {
      return convert<Out>(i128{static_cast<i64>(alpha)} * x +
                          i128{static_cast<i64>(beta)} * before);
    }
  }
  double result = alpha * static_cast<double>(x);
  if (beta != 0) result += beta * static_cast<double>(before);
  return to_output<Out, OneNan>(result);
}

}  // namespace dynreduce::kernels

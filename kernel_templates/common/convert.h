// The one conversion of a result to the output's type, and the scales that come before it.
#pragma once

#include "kernel_templates/common/wide_results.h"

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

/// As an output's type: the float from which the CPU narrows a whole register of halves.
struct OddFloat;

/// To a float type by rounding to nearest even, to an integer by truncating and saturating.
template <class Out, class Value>
DR_FUNCTION auto convert(Value x) {
  if constexpr (is_same<Out, Bool>) {
    return Bool{static_cast<u8>(x != 0)};
  } else if constexpr (is_integer<Out>) {
    return saturated<Out>(x);
  } else if constexpr (is_small_float<Out>) {
    return Out{Out::Format::narrowed(to_odd_float(x))};
  } else if constexpr (is_same<Out, OddFloat>) {
    return to_odd_float(x);
  } else {
    return cast_to<Out>(x);
  }
}

enum class Conversion {
  usual,
  /// To a float type: every NaN has the same bits, whichever device made it.
  one_nan,
  /// To the nearest finite number: an integer is not truncated, and a small float saturates.
  nearest,
};

DR_FUNCTION double nearest_whole(double x) {
  // From 2^52 on, a double has no fraction.
  const double size = magnitude(x);
  const double rounded = size < 0x1p52 ? (size + 0x1p52) - 0x1p52 : size;
  return x < 0 ? -rounded : rounded;
}

template <class Out, Conversion How, class Value>
DR_FUNCTION auto to_output(Value x) {
  if constexpr (How == Conversion::nearest && is_small_float<Out>) {
    constexpr auto most = static_cast<Value>(Out::Format::largest);
    return convert<Out>(smaller(most, larger(-most, x)));
  } else if constexpr (How == Conversion::nearest && is_same<Value, float> && is_same<Out, i8>) {
    // The addition rounds to a whole number, and leaves it in the low bits.
    const float held = is_nan(x) ? 0 : smaller(larger(x, -128.0F), 127.0F);
    return static_cast<i8>(platform::bit_cast<u32>(held + 0x1.8p23F));
  } else if constexpr (How == Conversion::nearest && !is_integer<Value>) {
    return convert<Out>(nearest_whole(x));
  } else if constexpr (How != Conversion::one_nan) {
    return convert<Out>(x);
  } else if constexpr (is_small_float<Out>) {
    return is_nan(x) ? Out{Out::Format::quiet_nan} : convert<Out>(x);
  } else {
    return is_nan(x) ? quiet_nan<decltype(convert<Out>(x))>() : convert<Out>(x);
  }
}

template <class Out, Conversion How, class Real, int Power, class Rounded>
DR_FUNCTION auto to_output(Scaled<Real, Power, Rounded> x) {
  if constexpr (is_same<Out, Rounded>) {
    return to_output<Out, How>(x.held_within(largest_finite<Out>, magnitude(x.value)));
  } else if constexpr (is_same<Out, double> || is_integer<Out>) {
    return to_output<Out, How>(x.template product<double>());
  } else {
    return to_output<Out, How>(x.product());
  }
}

template <class Out, Conversion How, class Real, class Rounded, int Power>
DR_FUNCTION auto to_output(SignedSum<Real, Rounded, Power> x) {
  if constexpr (is_integer<Out> || (is_same<Out, double> && is_same<Rounded, float>)) {
    return to_output<Out, How>(x.sum);
  } else {
    constexpr auto most =
        static_cast<Real>(FormatOf<If<is_same<Out, OddFloat>, F16, Out>>::largest);
    return to_output<Out, How>(x.sum.held_within(most, x.magnitudes));
  }
}

template <class Out, Conversion How, class Approximation, bool Whole>
DR_FUNCTION auto to_output(Exact<Approximation, Whole> x) {
  if constexpr (Whole || (is_integer<Out> && !is_same<Out, Bool>)) {
    if constexpr (How == Conversion::nearest) {
      // Ties go by whether the whole part is odd.
      const double odd = x.bits % 2 == 0 ? 0 : x.negative ? -1 : 1;
      x.bits += static_cast<i64>(nearest_whole(odd + x.fraction) - odd);
    }
    if (x.fits) return x.negative ? convert<Out>(static_cast<i64>(x.bits)) : convert<Out>(x.bits);
  }
  return to_output<Out, How>(x.approximation);
}

template <class Value>
DR_FUNCTION double as_double(Value x) {
  if constexpr (requires { x.approximation; }) {
    return as_double(x.approximation);
  } else {
    return to_output<double, Conversion::usual>(x);
  }
}

DR_FUNCTION bool is_whole(double x) {
  return magnitude(x) < 0x1p62 && static_cast<double>(static_cast<i64>(x)) == x;
}

/// alpha * x + beta * out. `out` is not read if beta is 0.
template <class Out, Conversion How, class Value>
DR_FUNCTION Out scaled_output(Value x, double alpha, double beta, const Out* out) {
  ValueOf<Out> before = 0;
  // The hint awaits the load here. Else AMD's compiler allows for it among the next output's loads.
  if (beta != 0) before = DR_IN_ORDER(widen(*out));
  // A double would lose the low bits of large integers.
  if constexpr (is_integer<Out> && (is_integer<Value> || is_same<Value, Exact<double, true>>)) {
    bool exact = is_whole(alpha) && is_whole(beta);
    i128 whole = 0;
    if constexpr (is_integer<Value>) {
      whole = x;
    } else {
      exact = exact && x.fits;
      whole = x.negative ? i128{static_cast<i64>(x.bits)} : i128{x.bits};
    }
    if (exact) {
      return convert<Out>(static_cast<i64>(alpha) * whole + i128{static_cast<i64>(beta)} * before);
    }
  }
  double result = alpha * as_double(x);
  if (beta != 0) result += beta * static_cast<double>(before);
  return to_output<Out, How>(result);
}

}  // namespace dynreduce::kernels

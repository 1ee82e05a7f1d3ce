#pragma once

#include "kernel_templates/common/wide_results.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

template <bool SkipZeros, class AnyTile>
DR_FUNCTION auto factor_of(const AnyTile& tile, int i) {
  return (SkipZeros ? tile.values[i] != 0 : tile.present[i]) ? tile.values[i] : 1;
}

template <class Element, class Accumulator, bool SkipZeros>
struct WrappingProduct {
  using State = u64;
  static constexpr Padding padding = Padding::one;

  DR_FUNCTION static State identity() { return 1; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    // Vectors multiply 64 bits slowly, so as many factors as fit are multiplied in 32 first.
    constexpr int group = DR_GPU || sizeof(Element) > 2 ? 1 : 4 / sizeof(Element);
    DR_UNROLL for (int first = 0; first < AnyTile::size; first += group) {
      auto product = factor_of<SkipZeros>(tile, first);
      DR_UNROLL for (int i = 1; i < group; ++i) {
        if (first + i < AnyTile::size) product *= factor_of<SkipZeros>(tile, first + i);
      }
      state *= static_cast<u64>(product);
    }
    return state;
  }

  DR_FUNCTION static State merge(State a, State b) { return a * b; }

  DR_FUNCTION static Accumulator finish(State state, const Summary&) {
    return static_cast<Accumulator>(state);
  }
};

/// A product of integers that does not wrap. Its low bits are exact, and a product of doubles
/// beside them tells whether they are all its bits.
template <bool SkipZeros>
struct WholeProduct {
  struct State {
    u64 bits;
    /// NaN if a zero has met an overflow.
    double real;
  };
  static constexpr Padding padding = Padding::one;

  DR_FUNCTION static State identity() { return {1, 1}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const auto factor = factor_of<SkipZeros>(tile, i);
      state = merge(state, {static_cast<u64>(factor), cast_to<double>(factor)});
    }
    return state;
  }

  DR_FUNCTION static State merge(State a, State b) { return {a.bits * b.bits, a.real * b.real}; }

  DR_FUNCTION static Exact<double, true> finish(State state, const Summary&) {
    const double real = is_nan(state.real) ? 0 : state.real;
    const bool negative = real < 0;
    const double low =
        negative ? cast_to<double>(static_cast<i64>(state.bits)) : cast_to<double>(state.bits);
    const bool fits = magnitude(real - low) < 0x1p62;
    return {fits ? low : real, fits, negative, state.bits};
  }
};

/// Keeps the exponent apart. Otherwise 2, 0.5, 2, 0.5, ... would overflow in the threads that meet
/// only the twos, underflow in the others, and give NaN.
template <class Element, bool SkipZeros>
struct ScaledProduct {
  struct State {
    double fraction;
    i64 exponent;
  };
  static constexpr Padding padding = Padding::one;

  DR_FUNCTION static State identity() { return {1, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const auto factor = cast_to<double>(factor_of<SkipZeros>(tile, i));
      if constexpr (is_same<Element, double>) {
        const bool subnormal = magnitude(factor) < 0x1p-1022;
        const State split = normal({subnormal ? factor * 0x1p64 : factor, subnormal ? -64 : 0});
        state = {state.fraction * split.fraction, state.exponent + split.exponent};
      } else {
        state.fraction *= factor;
        if (i % factors_in_range == factors_in_range - 1 && i + 1 < AnyTile::size) {
          state = normal(state);
        }
      }
    }
    return normal(state);
  }

  DR_FUNCTION static State merge(State a, State b) {
    return normal({a.fraction * b.fraction, a.exponent + b.exponent});
  }

  DR_FUNCTION static double finish(State state, const Summary&) {
    const i64 exponent = smaller<i64>(larger<i64>(state.exponent, -2040), 2040);
    return state.fraction * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
  }

  /// Leaves the exponent alone while the fraction stays near 1, which changes no digit.
  struct Shortcut {
    using Tested = double;

    template <class AnyTile>
      requires(!is_integer<Element> && AnyTile::size <= 8)
    DR_FUNCTION static bool serves(State state, const AnyTile& tile) {
      // Floats cannot take it below the normal doubles and back again within one tile.
      double least = 1;
      double product = state.fraction;
      DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
        product *= factor_of<SkipZeros>(tile, i);
        if constexpr (is_same<Element, double>) least = smaller(least, magnitude(product));
      }
      const bool near = (magnitude(product) >= 0x1p-120) & (magnitude(product) <= 0x1p120);
      return (near & (least >= 0x1p-1022)) | (state.fraction == 0);
    }

    template <class AnyTile>
    DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
      DR_UNROLL for (int i = 0; i < AnyTile::size; ++i)
        state.fraction *= factor_of<SkipZeros>(tile, i);
      return state;
    }

    using Finished = ScaledProduct;
    static constexpr bool often_refuses = true;
    template <class Out>
    DR_FUNCTION static bool finishes(State state) {
      return state.exponent == 0;
    }
    DR_FUNCTION static double finish(State state, const Summary&) { return state.fraction; }
  };

  /// Brings the fraction's magnitude between 1 and 2, unless it is zero, infinite or NaN.
  DR_FUNCTION static State normal(State state) {
    const u64 bits = platform::bit_cast<u64>(state.fraction);
    const auto field = static_cast<i64>(bits >> 52 & 0x7ff);
    const i64 exponent = (field == 0) | (field == 0x7ff) ? 0 : field - 1023;
    return {platform::bit_cast<double>(bits - (static_cast<u64>(exponent) << 52)),
            state.exponent + exponent};
  }

 private:
  /// How many elements can be multiplied within the range of a double.
  static constexpr int factors_in_range =
      is_integer<Element> || sizeof(Element) == 1 || is_same<Element, F16> ? 15 : 6;
};

}  // namespace dynreduce::kernels

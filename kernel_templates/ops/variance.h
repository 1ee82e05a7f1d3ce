#pragma once

#include "kernel_templates/common/wide_results.h"
#include "kernel_templates/ops/operation.h"
#include "kernel_templates/ops/squares.h"

namespace dynreduce::kernels {

template <class Real>
DR_FUNCTION Real variance_of(Real deviations, Real count, const Summary& summary) {
  // In two parts, for a correction so near the count that a float cannot tell them apart.
  const auto correction = static_cast<Real>(summary.correction);
  Real divisor = count - correction;
  if constexpr (is_same<Real, float>) divisor -= static_cast<Real>(summary.correction - correction);
  return (divisor > 0) & (count > 0) ? deviations / divisor : quiet_nan<Real>();
}

/// Integers that a double cannot hold are subtracted before they are rounded.
template <class Integer>
DR_FUNCTION double difference(Integer a, Integer b) {
  if constexpr (!has_long_conversions) {
    DoubleHalves<Integer> of_a(a);
    DoubleHalves<Integer> of_b(b);
    return (of_a.high - of_b.high) + (of_a.low - of_b.low);
  }
  const u64 wrapped = static_cast<u64>(a) - static_cast<u64>(b);
  const auto size = static_cast<double>(a < b ? 0 - wrapped : wrapped);
  return a < b ? -size : size;
}

template <class Integer>
DR_FUNCTION double lost_in_rounding(Integer x) {
  if constexpr (!has_long_conversions) {
    DoubleHalves<Integer> halves(x);
    return ((halves.high - halves.excess) - cast_to<double>(x)) + halves.low;
  }
  // Both parts have few enough digits to be exact.
  const Integer low = x & 0x7ff;
  return (static_cast<double>(x - low) - static_cast<double>(x)) + static_cast<i32>(low);
}

/// The power of two at or below the largest magnitude so far. Measuring numbers in half of it
/// changes none of their digits, and whatever then underflows is too small to count.
template <class Real>
struct Size {
  Real power;

  DR_FUNCTION static Size least() {
    return {sizeof(Real) == 4 ? Real{0x1p-126} : static_cast<Real>(0x1p-1022)};
  }
  DR_FUNCTION static Size of(Real largest) {
    return {with_bits(bits_of(largest) & bits_of(infinity<Real>()))};
  }

  [[nodiscard]] DR_FUNCTION Size or_larger(Size other) const {
    return {with_bits(larger(bits_of(power), bits_of(other.power)))};
  }

  // These two need no division.

  /// 2 / power. An infinite size gives 0, and so makes that infinity a NaN.
  [[nodiscard]] DR_FUNCTION Real scale() const {
    return with_bits(bits_of(infinity<Real>()) - bits_of(power));
  }
  /// Its ratio to another size, or 0 where that would be subnormal.
  [[nodiscard]] DR_FUNCTION Real over(Size other) const {
    return with_bits(larger<Bits>(bits_of(power) - bits_of(other.power) + bits_of(1), 0));
  }

 private:
  using Bits = SignedOf<Real>;
  DR_FUNCTION static Bits bits_of(Real x) { return platform::bit_cast<Bits>(x); }
  DR_FUNCTION static Real with_bits(Bits bits) { return platform::bit_cast<Real>(bits); }
};

/// What a normalisation needs of a reduction. All are of the elements times the size's scale.
template <class Real>
struct Moments {
  Size<Real> size;
  /// In two parts. Subtracting one and then the other from constant data leaves exactly 0.
  Real mean;
  Real mean_rest;
  /// Without a correction. NaN if an element is not finite, or if there is none.
  Real variance;
};

/// The sum and the sum of squares. They give the variance where the mean is no larger than the
/// spread, so that at most one bit cancels, and where the squares are well within the range.
template <class Real>
struct RawMoments {
  struct State {
    Real sum;
    Real squares;
  };

  DR_FUNCTION static State identity() { return {0, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State of_tile(const AnyTile& tile) {
    const auto first = cast_to<Real>(tile.values[0]);
    State own{first, first * first};
    DR_UNROLL for (int i = 1; i < AnyTile::size; ++i) {
      const auto x = cast_to<Real>(tile.values[i]);
      own = {own.sum + x, platform::fused(x, x, own.squares)};
    }
    return own;
  }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    return merge(state, of_tile(tile));
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {a.sum + b.sum, a.squares + b.squares};
  }

  DR_FUNCTION static bool holds(State state, u64 count) {
    const Real mean = state.sum / count_as<Real>(count);
    return (state.squares >= Real{0x1p-60}) & (state.squares <= Real{0x1p80}) &
           (2 * mean * state.sum <= state.squares);
  }
};

/// Takes each tile's deviations from its own mean, and merges by Chan's formula. The mean is kept
/// in two parts, since rounding it would cost the variance digits wherever it dwarfs the spread.
/// Real must have range to spare for the squares.
template <class Element, class Real>
struct Variance {
  struct State {
    Real mean;
    Real mean_rest;
    /// Squared and summed. NaN once an element was infinite or NaN.
    Real deviations;
    Real count;
  };

  struct Guess : RawMoments<Real> {
    DR_FUNCTION static auto as_state(typename RawMoments<Real>::State raw, u64 count) {
      const Real mean = raw.sum / count_as<Real>(count);
      return typename Variance::State{mean, 0, platform::fused(-mean, raw.sum, raw.squares),
                                      count_as<Real>(count)};
    }
  };

  DR_FUNCTION static State identity() { return {0, 0, 0, 0}; }

  /// It takes the elements times `scale`, a power of two.
  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile, Real scale = 1) {
    constexpr int size = AnyTile::size;
    const auto first = first_present(tile);
    State own{cast_to<Real>(first) * scale, 0, 0, static_cast<Real>(count_present(tile))};
    // An absent element is 0, and stays so. Those of one slot share the choice of what to subtract.
    Real offsets[size];
    DR_UNROLL for (int i = 0; i < size; ++i) {
      if constexpr (is_long_integer<Element>) {
        offsets[i] = tile.present[i] ? difference(tile.values[i], first) : 0;
      } else {
        offsets[i] = platform::fused(static_cast<Real>(tile.values[i]), scale,
                                     tile.present[i] ? -own.mean : 0);
      }
      own.mean_rest += offsets[i];
    }
    own.mean_rest *= ratio(1, own.count);
    DR_UNROLL for (int i = 0; i < size; ++i) {
      const Real deviation = offsets[i] - (tile.present[i] ? own.mean_rest : 0);
      own.deviations = platform::fused(deviation, deviation, own.deviations);
    }
    if constexpr (is_long_integer<Element>) own.mean_rest += lost_in_rounding(first);
    return merge(state, own);
  }

  /// Moves the mean of the larger part, so that an empty or outlying part cannot spoil it.
  DR_FUNCTION static State merge(State a, State b) {
    const bool a_leads = a.count >= b.count;
    const Real count = a.count + b.count;
    const Real gap = (b.mean - a.mean) + (b.mean_rest - a.mean_rest);
    const Real move = gap * ratio(a_leads ? b.count : a.count, count);
    const Real start = a_leads ? a.mean : b.mean;
    const Real rest = a_leads ? a.mean_rest + move : b.mean_rest - move;
    const Real mean = start + rest;
    const Real deviations =
        platform::fused(move * gap, a_leads ? a.count : b.count, a.deviations + b.deviations);
    return {mean, rest - (mean - start), deviations, count};
  }

  DR_FUNCTION static Real finish(State state, const Summary& summary) {
    return variance_of(state.deviations, state.count, summary);
  }

  DR_FUNCTION static Moments<Real> moments(State state, const Summary&) {
    return {{2},
            state.mean,
            state.mean_rest,
            state.count > 0 ? ratio(state.deviations, state.count) : quiet_nan<Real>()};
  }

 private:
  template <class AnyTile>
  DR_FUNCTION static auto first_present(const AnyTile& tile) {
    if constexpr (requires { requires AnyTile::present_first; }) return tile.values[0];
    auto first = tile.values[AnyTile::size - 1];
    DR_UNROLL for (int i = AnyTile::size - 2; i >= 0; --i) {
      first = tile.present[i] ? tile.values[i] : first;
    }
    return first;
  }

  DR_FUNCTION static Real ratio(Real part, Real count) {
    const Real divisor = larger<Real>(count, 1);
    if constexpr (is_same<Real, float>) return platform::rough_quotient(part, divisor);
    return part / divisor;
  }
};

/// The state of a Variance, had its elements been multiplied by the ratio.
template <class State, class Real>
DR_FUNCTION State rescaled(const State& moments, Real ratio) {
  return {moments.mean * ratio, moments.mean_rest * ratio, moments.deviations * ratio * ratio,
          moments.count};
}

/// For elements that span their accumulator's whole range.
template <class Real>
struct ScaledVariance {
  using Plain = Variance<Real, Real>;
  struct State {
    /// Of the elements times the size's scale.
    typename Plain::State moments;
    Size<Real> size;
  };

  struct Guess : RawMoments<Real> {
    DR_FUNCTION static auto as_state(typename RawMoments<Real>::State raw, u64 count) {
      // This size has a scale of 1.
      return typename ScaledVariance::State{Plain::Guess::as_state(raw, count), {2}};
    }
  };

  DR_FUNCTION static State identity() { return {Plain::identity(), Size<Real>::least()}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    Real largest = state.size.power;
    DR_UNROLL for (const Real x : tile.values)
      largest = raised_to(largest, magnitude(x));
    const auto size = Size<Real>::of(largest);
    return {Plain::add_tile(rescaled(state.moments, state.size.over(size)), tile, size.scale()),
            size};
  }

  DR_FUNCTION static State merge(State a, State b) {
    const Size<Real> size = a.size.or_larger(b.size);
    return {Plain::merge(rescaled(a.moments, a.size.over(size)),
                         rescaled(b.moments, b.size.over(size))),
            size};
  }

  DR_FUNCTION static Scaled<Real, 2> finish(State state, const Summary& summary) {
    return {Plain::finish(state.moments, summary) * Real{0.25}, state.size.power};
  }

  DR_FUNCTION static Moments<Real> moments(State state, const Summary& summary) {
    Moments<Real> scaled = Plain::moments(state.moments, summary);
    scaled.size = state.size;
    return scaled;
  }
};

/// The squared deviations from the mean, summed, and times their count.
DR_FUNCTION double deviations_times(double count, RawMoments<double>::State state) {
  // The square's rounding error is taken off too, so that constant data gives exactly 0.
  const double square = state.sum * state.sum;
  return platform::fused(count, state.squares, -square) -
         platform::fused(state.sum, state.sum, -square);
}

/// What turns that into the variance.
DR_FUNCTION double share_of(double count, const Summary& summary) {
  const double divisor = (count - summary.correction) * count;
  return divisor > 0 ? 1 / divisor : quiet_nan<double>();
}

/// For fewer than 2^31 floats of at most 16 bits, where doubles are quick. Their sum and sum of
/// squares have digits to spare for what cancels, unless the elements are nearly equal, and then
/// both are exact.
template <class Element>
struct SmallFloatVariance : RawMoments<double> {
  static constexpr Padding padding = Padding::zero;

  DR_FUNCTION static Scaled<float, 2> finish(State state, const Summary& summary) {
    const auto count = static_cast<double>(summary.count);
    const double share = share_of(count, summary);
    return FloatSquares::finish(deviations_times(count, state) * share, summary);
  }

  DR_FUNCTION static Moments<float> moments(State state, const Summary& summary) {
    // The root of the squares stands in for the largest magnitude. Only bf16 needs a size at all.
    const i32 exponent =
        is_same<Element, BF16> ? smaller(larger(exponent_of(state.squares) >> 1, -126), 127) : 1;
    const auto count = static_cast<double>(summary.count);
    const double scale = power_of_two(1 - exponent);
    const double share = 1 / count;
    const auto mean = static_cast<float>(state.sum * scale * share);
    return {{platform::bit_cast<float>((exponent + 127) << 23)},
            mean,
            static_cast<float>(platform::fused(-count, double{mean}, state.sum * scale) * share),
            static_cast<float>(deviations_times(count, state) * (scale * share) * (scale * share))};
  }
};

/// Likewise for f32. Where the elements are nearly equal, a tile's squares still add up exactly,
/// and their leading digits are then summed apart from the rest so that they stay exact. It merges
/// far sooner than a Variance does, which counts where each segment takes many merges in a row.
struct FloatVariance {
  struct State {
    double sum;
    double squares;
    double squares_rest;
  };
  static constexpr Padding padding = Padding::zero;

  DR_FUNCTION static State identity() { return {0, 0, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    const auto own = RawMoments<double>::of_tile(tile);
    const auto leading =
        platform::bit_cast<double>(platform::bit_cast<u64>(own.squares) >> 32 << 32);
    return merge(state, {own.sum, leading, own.squares - leading});
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {a.sum + b.sum, a.squares + b.squares, a.squares_rest + b.squares_rest};
  }

  DR_FUNCTION static double finish(State state, const Summary& summary) {
    if (summary.count == 0) return quiet_nan<double>();
    const auto count = static_cast<double>(static_cast<u32>(summary.count));
    const double square = state.sum * state.sum;
    // As in deviations_times. In this order, nothing is rounded before the large terms cancel.
    double deviations =
        platform::fused(count, state.squares_rest, platform::fused(count, state.squares, -square)) -
        platform::fused(state.sum, state.sum, -square);
    // From these lengths on, first the rest and then the sum is rounded. Constant data must still
    // give 0, and the accuracy rule allows that for any variance so far below the squared mean.
    if (__builtin_expect(summary.count > 1U << 24, 0)) {
      const double noise = summary.count > 1U << 28 ? 0x1p-43 : 0x1p-63;
      if (deviations < noise * square) deviations = 0;
    }
    return deviations * share_of(count, summary);
  }
};

/// For 8-bit integers, whose sum and sum of squares are exact in 64 bits, and far cheaper.
struct ByteVariance {
  struct State {
    i64 sum;
    u64 squares;
  };
  static constexpr Padding padding = Padding::zero;

  DR_FUNCTION static State identity() { return {0, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    i32 sum = 0;
    u32 squares = 0;
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      sum += static_cast<i32>(tile.values[i]);
      squares += static_cast<u32>(tile.values[i] * tile.values[i]);
    }
    return {state.sum + sum, state.squares + squares};
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {a.sum + b.sum, a.squares + b.squares};
  }

  DR_FUNCTION static double finish(State state, const Summary& summary) {
    return variance_of(centred(state, summary).deviations, count_as<double>(summary.count),
                       summary);
  }

  DR_FUNCTION static Moments<double> moments(State state, const Summary& summary) {
    const auto [mean, mean_rest, deviations, count] = centred(state, summary);
    return {{2}, mean, mean_rest, deviations / count};
  }

 private:
  /// Measures from the whole number nearest the mean, so that nothing cancels after rounding.
  DR_FUNCTION static Variance<double, double>::State centred(State state, const Summary& summary) {
    const auto count = count_as<double>(summary.count);
    const double share = 1 / larger(count, 1.0);
    const i32 centre = static_cast<i32>(cast_to<double>(state.sum) * share + 256.5) - 256;
    const i64 excess = state.sum - centre * static_cast<i64>(summary.count);
    const u64 squares =
        state.squares - static_cast<u64>(centre) * static_cast<u64>(state.sum + excess);
    const auto real_excess = cast_to<double>(excess);
    return {static_cast<double>(centre), real_excess * share,
            cast_to<double>(squares) - real_excess * real_excess * share, count};
  }
};

}  // namespace dynreduce::kernels

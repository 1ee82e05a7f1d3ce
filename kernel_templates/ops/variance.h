#pragma once

#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

template <class Real>
DR_FUNCTION Real variance_of(Real deviations, Real count, const Summary& summary) {
  const Real divisor = count - static_cast<Real>(summary.correction);
  return (divisor > 0) & (count > 0) ? deviations / divisor : quiet_nan<Real>();
}

/// Takes each tile's deviations from its own mean, and merges by Chan's formula. The mean is kept
/// in two parts, since rounding it would cost the variance digits wherever it dwarfs the spread.
template <class Element, class Real>
struct Variance {
  struct State {
    Real mean;
    Real mean_rest;
    /// Squared and summed.
    Real deviations;
    /// Where deviations can overflow, NaN once an element was infinite or NaN, to tell the two
    /// apart.
    Real count;
  };

  DR_FUNCTION static State identity() { return {0, 0, 0, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    constexpr int size = AnyTile::size;
    State own{static_cast<Real>(first_present(tile)), 0, 0, 0};
    // Multiplying by 0 or 1 masks the absent elements at no cost, as part of a fused addition.
    Real weights[size];
    Real offsets[size];
    DR_UNROLL for (int i = 0; i < size; ++i) {
      weights[i] = tile.present[i] ? 1 : 0;
      offsets[i] = platform::fused(weights[i], -own.mean, static_cast<Real>(tile.values[i]));
      own.mean_rest += offsets[i];
      own.count += weights[i];
    }
    own.mean_rest *= ratio(1, own.count);
    DR_UNROLL for (int i = 0; i < size; ++i) {
      const Real deviation = platform::fused(weights[i], -own.mean_rest, offsets[i]);
      own.deviations = platform::fused(deviation, deviation, own.deviations);
    }
    if constexpr (can_overflow) {
      if (!DR_GPU || __builtin_expect(is_nan(own.deviations), 0))
        own.count += nan_unless_finite(tile);
    }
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
    const Real deviations =
        can_overflow && is_nan(state.deviations) ? infinity<Real>() : state.deviations;
    return variance_of(deviations, state.count, summary);
  }

 private:
  /// If not, deviations are NaN exactly where an element was infinite or NaN.
  static constexpr bool can_overflow =
      is_same<Element, Real> || (is_same<Element, BF16> && is_same<Real, float>);

  template <class AnyTile>
  DR_FUNCTION static auto first_present(const AnyTile& tile) {
    if constexpr (requires { requires AnyTile::present_first; }) return tile.values[0];
    auto first = tile.values[AnyTile::size - 1];
    DR_UNROLL for (int i = AnyTile::size - 2; i >= 0; --i) {
      first = tile.present[i] ? tile.values[i] : first;
    }
    return first;
  }

  template <class AnyTile>
  DR_FUNCTION static Real nan_unless_finite(const AnyTile& tile) {
    Real zero = 0;
    DR_UNROLL for (const Real x : tile.values)
      zero = platform::fused(x, Real{0}, zero);
    return zero;
  }

  DR_FUNCTION static Real ratio(Real part, Real count) {
    const Real divisor = larger<Real>(count, 1);
    if constexpr (is_same<Real, float>) return platform::rough_quotient(part, divisor);
    return part / divisor;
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

  /// Measures from the whole number nearest the mean, so that nothing cancels after rounding.
  DR_FUNCTION static double finish(State state, const Summary& summary) {
    const auto count = static_cast<double>(summary.count);
    const double share = 1 / larger(count, 1.0);
    const i64 centre = static_cast<i32>(static_cast<double>(state.sum) * share + 256.5) - 256;
    const i64 excess = state.sum - centre * static_cast<i64>(summary.count);
    const u64 squares =
        state.squares - static_cast<u64>(centre) * static_cast<u64>(state.sum + excess);
    const auto real_excess = static_cast<double>(excess);
    return variance_of(static_cast<double>(squares) - real_excess * real_excess * share, count,
                       summary);
  }
};

}  // namespace dynreduce::kernels

// A logsumexp whose bits do not depend on the order of its elements.
//
// As in logsumexp.h, the largest element is kept out of the sum. Each other one gives the term
// 2^(cx) = f * 2^k, where c is log2(e) rounded and k is the whole number nearest cx. No shift is
// subtracted first, so f depends on x alone. The terms are counted as in binned.h, in bins of 23
// bits whose top is that of the second largest element. At the end the total is divided by that
// element's term, so the rounding of c only touches differences from it, where it does no harm.
// Changing anything here changes users' bits.
#pragma once

#include "kernel_templates/common/portable_maths.h"
#include "kernel_templates/ops/binned.h"
#include "kernel_templates/ops/logsumexp.h"

namespace dynreduce::kernels {

/// Turns the elements up to a largest one into terms, in units of that one's bin.
template <class Real>
struct ExponentialGrid {
  using C = Constants<Real>;
  static constexpr int bins = C::single ? 3 : 5;
  static constexpr int width = 23;
  /// The headroom of 0, and of the ends of the range.
  static constexpr Real middle = Real{width - 1} / 2;

  /// A term is fraction * power.
  struct Term {
    Real fraction;
    Real power;
  };

  /// How far the largest element's k lies below the highest k of its bin.
  Real headroom;

  DR_FUNCTION explicit ExponentialGrid(Real largest) {
    // Large elements have a k that Real cannot hold. Taking a multiple of the period off them
    // changes cx by an even whole number, and so leaves f alone. Only its place in a bin is needed.
    Real skipped = 0;
    if (__builtin_expect(magnitude(largest) >= per_lane(period / 8), 0)) {
      const Real to_period = per_lane(C::rounder * period);
      const Real multiple = (largest + to_period) - to_period;
      // From here on, elements are either equal or too far apart to count beside each other.
      const bool isolated = magnitude(largest) >= per_lane(128 * period);
      // Just below half a period, the subtraction would round.
      const Real nearest = magnitude(largest) < per_lane(Real{0.625} * period) ? 0 : multiple;
      base_ = isolated ? largest : nearest;
      skipped = isolated ? 0 : nearest * per_lane(period_within_bin / period);
      // The rounder serves only a quarter of k's range, so it is moved to the part that counts.
      const Real coarse = per_lane(4 * C::rounder);
      rounder_ -= portable_fused(largest - base_, per_lane(C::log2_e), coarse) - coarse;
    }
    const Real rounded = portable_fused(largest - base_, per_lane(C::log2_e), rounder_);
    const Real twos = (rounded - rounder_) + skipped;
    const Real rounder = per_lane(C::rounder);
    const Real bin = portable_fused(twos, per_lane(Real{1} / width), rounder) - rounder;
    headroom = per_lane(middle) - portable_fused(bin, per_lane<Real>(-width), twos);
    least_ = (largest - base_) - per_lane(reach);
    // The highest k has the power 2^21, so no term would have a unit in the bin above.
    to_field_ = bits_of(per_lane(C::rounder + (width - 2 + C::exponent_bias)) - headroom) -
                bits_of(rounded);
  }

  [[nodiscard]] DR_FUNCTION Term term_of(Real x) const {
    const Real held = raised_to(least_, x - base_);
    const Real rounded = portable_fused(held, per_lane(C::log2_e), rounder_);
    return {two_to_the(portable_fused(held, per_lane(C::log2_e), rounder_ - rounded)),
            with_exponent_field<Real>(bits_of(rounded) + to_field_)};
  }

 private:
  static constexpr Real period = C::single ? 0x1p24 : 0x1p53;
  /// c * period, modulo the width.
  static constexpr Real period_within_bin = C::single ? 11 : 14;
  /// An element so far below the largest has no unit in any bin.
  static constexpr Real reach = C::single ? 52 : 88;

  DR_FUNCTION static BitsOf<Real> bits_of(Real x) { return platform::bit_cast<BitsOf<Real>>(x); }

  /// For |x| up to 1/2.
  DR_FUNCTION static Real two_to_the(Real x) {
    if constexpr (C::single) {
      // The polynomial of this degree with the least relative error, 1.1e-7, that is 1 at 0.
      Real power = portable_fused(0x1.5bba14p-10F, x, 0x1.3cea88p-7F);
      power = portable_fused(power, x, 0x1.c6b752p-5F);
      power = portable_fused(power, x, 0x1.ebf9bcp-3F);
      power = portable_fused(power, x, 0x1.62e42ap-1F);
      return portable_fused(power, x, 1.0F);
    } else {
      return exponential_series<0>(x * per_lane(0.6931471805599453));
    }
  }

  Real base_ = 0;
  Real rounder_ = per_lane(C::rounder);
  Real least_;
  /// Takes the bits of a rounded cx to the exponent field of its power.
  BitsOf<Real> to_field_;
};

template <class Real>
struct BinnedLogSumExp {
  using Grid = ExponentialGrid<Real>;
  struct State {
    /// The top bin first, in two's complement. They have room for 2^41 terms.
    u64 units[Grid::bins];
    /// NaN once an element was.
    Real largest;
    /// The largest of the others, held within the finite numbers, and its grid's headroom.
    Real second;
    Real headroom;
  };
  static constexpr Padding padding = Padding::minus_infinity;

  DR_FUNCTION static State identity() {
    return {{}, -infinity<Real>(), -largest_finite<Real>, Grid::middle};
  }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    Real others[AnyTile::size];
    Real second = state.second;
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const Real x = tile.present[i] ? static_cast<Real>(tile.values[i]) : -infinity<Real>();
      others[i] = lesser(state.largest, x);
      state.largest = larger_or_nan(state.largest, x);
      second = raised_to(second, others[i]);
    }
    second = lesser(second, per_lane(largest_finite<Real>));
    const Grid grid(second);
    return with_terms(raised(state, second, grid), grid, others);
  }

  DR_FUNCTION static State merge(State a, State b) {
    const Real joining[]{lesser(a.largest, b.largest)};
    const Real second = lesser(raised_to(raised_to(a.second, b.second), joining[0]),
                               per_lane(largest_finite<Real>));
    const Grid grid(second);
    a = raised(a, second, grid);
    b = raised(b, second, grid);
    DR_UNROLL for (int bin = 0; bin < Grid::bins; ++bin)
      a.units[bin] = DR_IN_ORDER(a.units[bin] + b.units[bin]);
    a.largest = DR_IN_ORDER(larger_or_nan(a.largest, b.largest));
    return with_terms(a, grid, joining);
  }

  DR_FUNCTION static double finish(State state, const Summary&) {
    const auto [largest, rest] = shares(state);
    // So small a rest is its own logarithm, but needs the range of a double.
    constexpr Real far = sizeof(Real) == 4 ? -64 : -128;
    if (__builtin_expect(gap_of(state) < far, 0)) {
      const auto root = portable_exponential<double>(gap_of(state) / 2);
      return largest + sum_of(state) * root * root;
    }
    return largest + portable_logarithm_of_one_plus(rest);
  }

  DR_FUNCTION static Shares<Real> shares(State state) {
    // The exponential flushes subnormals to 0, so near them its root is squared.
    const Real gap = gap_of(state);
    const bool squares = gap < (C::single ? -80 : -700);
    const Real factor = portable_exponential(squares ? gap / 2 : gap);
    // Which of two zeros is kept as the largest depends on their order. Adding 0 makes both +0.
    return {state.largest + 0, sum_of(state) * factor * (squares ? factor : 1)};
  }

 private:
  using C = Constants<Real>;
  using Bits = BitsOf<Real>;

  DR_FUNCTION static Real gap_of(const State& state) {
    return smaller<Real>(0, state.second - state.largest);
  }

  /// Of exp(x - second), over all elements but the largest.
  DR_FUNCTION static Real sum_of(const State& state) {
    Real total = 0;
    DR_UNROLL for (int bin = Grid::bins - 1; bin >= 0; --bin)
      total = portable_fused(total, per_lane(unit(1)),
                             static_cast<Real>(static_cast<i64>(state.units[bin])));
    const auto [fraction, power] = Grid(state.second).term_of(state.second);
    return total / (fraction * power);
  }

  template <int N>
  DR_FUNCTION static State with_terms(State state, const Grid& grid, const Real (&elements)[N]) {
    u32 units[Grid::bins] = {};
    DR_UNROLL for (const Real x : elements) {
      const auto [fraction, power] = grid.term_of(DR_IN_ORDER(x));
      // The addition rounds to the bin's unit, and leaves the count in the low bits.
      Real rounded = portable_fused(fraction, power, rounder(0));
      Real rest = portable_fused(fraction, power, rounder(0) - rounded);
      units[0] += low_bits(rounded);
      DR_UNROLL for (int bin = 1; bin < Grid::bins; ++bin) {
        rounded = rest + rounder(bin);
        units[bin] += low_bits(rounded);
        rest -= rounded - rounder(bin);
      }
    }
    DR_UNROLL for (int bin = 0; bin < Grid::bins; ++bin) {
      const auto own = static_cast<i32>(units[bin] - N * low_bits(C::rounder * unit(bin)));
      state.units[bin] = DR_IN_ORDER(state.units[bin] + own);
    }
    return state;
  }

  DR_FUNCTION static State raised(State state, Real second, const Grid& grid) {
    // Within 1 of the distance between the two top bins, which is a multiple of the width.
    const Real distance = DR_IN_ORDER(
        portable_fused(second - state.second, per_lane(C::log2_e), grid.headroom - state.headroom));
    if (__builtin_expect(distance > per_lane(Real{0.5} * Grid::width), 0)) {
      DR_UNROLL for (int top = 0; top < Grid::bins; ++top) {
        const bool moves = distance > per_lane((static_cast<Real>(top) + Real{0.5}) * Grid::width);
        move_down_if(moves, state.units, top, Grid::bins);
      }
    }
    state.second = second;
    state.headroom = grid.headroom;
    return state;
  }

  DR_FUNCTION static Real unit(int bin) {
    return with_exponent_field<Real>(C::exponent_bias - Grid::width * bin);
  }
  DR_FUNCTION static Real rounder(int bin) { return per_lane(C::rounder * unit(bin)); }
  DR_FUNCTION static u32 low_bits(Real x) { return static_cast<u32>(platform::bit_cast<Bits>(x)); }

  /// Either may be given for a NaN, since then only the largest counts.
  DR_FUNCTION static Real lesser(Real a, Real b) {
    if constexpr (DR_GPU && C::single) return platform::smaller_number(a, b);
    return smaller(a, b);
  }

  DR_FUNCTION static Real larger_or_nan(Real a, Real b) {
    if constexpr (DR_GPU && C::single) return platform::larger_or_nan(a, b);
    return (b > a) | is_nan(b) ? b : a;
  }
};

}  // namespace dynreduce::kernels

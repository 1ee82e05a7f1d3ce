#pragma once

#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

/// e^x for x up to 0, and for +inf and NaN. It gives 0 in place of a subnormal result.
template <class Real>
DR_FUNCTION Real exponential(Real x) {
  constexpr bool single = is_same<Real, float>;
  constexpr auto log2_e = static_cast<Real>(1.4426950408889634);
  if constexpr (single && platform::has_rough_exp2) {
    return platform::rough_exp2(x * log2_e);
  } else {
    constexpr int fraction_bits = single ? 23 : 52;
    constexpr int degree = single ? 7 : 13;
    constexpr Real least = single ? -86 : -707;
    // Adding it rounds to a whole number, which is left in the low bits.
    constexpr Real rounder = single ? 0x1.8p23 : 0x1.8p52;
    // The leading part of ln 2 is short enough to be multiplied exactly.
    constexpr Real ln2_leading = single ? 0x1.62e4p-1 : 0x1.62e42feep-1;
    constexpr auto ln2_rest = static_cast<Real>(single ? 1.4286068203e-6 : 1.9082149292705877e-10);

    const Real rounded = platform::fused(x, log2_e, rounder);
    const Real twos = rounded - rounder;
    const Real rest = platform::fused(twos, DR_PER_LANE(-ln2_rest),
                                      platform::fused(twos, DR_PER_LANE(-ln2_leading), x));
    double factorial = single ? 5040.0 : 6227020800.0;
    auto series = static_cast<Real>(1 / factorial);
    DR_UNROLL for (int n = degree; n > 0; --n) {
      factorial /= n;
      series = platform::fused(series, rest, DR_PER_LANE(static_cast<Real>(1 / factorial)));
    }
    const Real result =
        platform::bit_cast<Real>(platform::bit_cast<BitsOf<Real>>(series) +
                                 (platform::bit_cast<BitsOf<Real>>(rounded) << fraction_bits));
    return x < least ? 0 : x <= 0 ? result : x;
  }
}

/// The shift is the largest element, held within the finite numbers: then -inf adds 0 to the sum
/// and +inf adds +inf, and no infinity is ever subtracted from another.
template <class Real>
struct LogSumExp {
  struct State {
    Real shift;
    Real sum;
  };
  static constexpr Padding padding = Padding::minus_infinity;

  DR_FUNCTION static State identity() { return {-largest_finite<Real>, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    Real values[AnyTile::size];
    Real shift = state.shift;
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      values[i] = tile.present[i] ? static_cast<Real>(tile.values[i]) : -infinity<Real>();
      shift = raised(shift, values[i]);
    }
    shift = smaller(shift, largest_finite<Real>);
    Real sum = exponential(values[0] - shift);
    DR_UNROLL for (int i = 1; i < AnyTile::size; ++i)
      sum = DR_IN_ORDER(sum + exponential(values[i] - shift));
    return {shift, platform::fused(state.sum, exponential(state.shift - shift), sum)};
  }

  DR_FUNCTION static State merge(State a, State b) {
    const bool a_leads = a.shift > b.shift;
    const Real fade = exponential(-magnitude(a.shift - b.shift));
    return {a_leads ? a.shift : b.shift,
            platform::fused(a_leads ? b.sum : a.sum, fade, a_leads ? a.sum : b.sum)};
  }

  DR_FUNCTION static Real finish(State state, const Summary&) {
    return state.shift + platform::logarithm(state.sum);
  }

 private:
  /// A NaN leaves the shift alone, and reaches the result through the sum.
  DR_FUNCTION static Real raised(Real shift, Real x) {
    if constexpr (DR_GPU && is_same<Real, float>) return platform::larger_number(x, shift);
    return larger(x, shift);
  }
};

}  // namespace dynreduce::kernels

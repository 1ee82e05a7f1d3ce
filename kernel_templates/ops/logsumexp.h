#pragma once

#include "kernel_templates/common/portable_maths.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

/// e^x for x up to 0, and for +inf and NaN. It gives 0 in place of a subnormal result.
template <class Real>
DR_FUNCTION Real exponential(Real x) {
  using C = Constants<Real>;
  if constexpr (C::single && platform::has_rough_exp2) {
    return platform::rough_exp2(x * C::log2_e);
  } else if constexpr (C::single && !DR_GPU) {
    // This takes half the vector instructions. It makes +inf a NaN, which the choice mends.
    return larger(portable_exponential<Real, false>(x), x);
  } else {
    constexpr Real least = C::single ? -86 : -707;
    const Real rounded = platform::fused(x, C::log2_e, C::rounder);
    const Real twos = rounded - C::rounder;
    const Real rest = platform::fused(twos, DR_PER_LANE(-C::ln2_rest),
                                      platform::fused(twos, DR_PER_LANE(-C::ln2_leading), x));
    const Real series = exponential_series<0, false>(rest);
    const Real result =
        platform::bit_cast<Real>(platform::bit_cast<BitsOf<Real>>(series) +
                                 (platform::bit_cast<BitsOf<Real>>(rounded) << C::fraction_bits));
    return x < least ? 0 : x <= 0 ? result : x;
  }
}

/// factor * e^x for x up to 0, also where e^x alone would underflow.
template <class Real>
DR_FUNCTION Real faded(Real factor, Real x) {
  const Real root = exponential(x / 2);
  return factor * root * root;
}

/// log(1 + x), which keeps the digits of a small x.
template <class Real>
DR_FUNCTION Real logarithm_of_one_plus(Real x) {
  const Real sum = 1 + x;
  const Real lost = (x - (sum - 1)) / sum;
  return quickest_log(sum) + (is_nan(lost) ? 0 : lost);
}

/// What a softmax needs of a reduction: the sum of exp(x - largest) is 1 + rest.
template <class Real>
struct Shares {
  /// -inf where there is no element.
  Real largest;
  /// NaN if an element is. It means nothing beside a largest of +inf.
  Real rest;
};

/// The largest element is kept out of the sum. In it, its term of 1 would round the others away,
/// though they make up the whole of a result near 0.
template <class Real>
struct LogSumExp {
  struct State {
    Real largest;
    /// The largest of the others, held within the finite numbers: then -inf adds 0 to the sum and
    /// +inf adds +inf, and no infinity is ever subtracted from another.
    Real shift;
    /// Of exp(x - shift), over the others.
    Real sum;
  };
  static constexpr Padding padding = Padding::minus_infinity;

  DR_FUNCTION static State identity() { return {-infinity<Real>(), -largest_finite<Real>, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    Real others[AnyTile::size];
    Real shift = state.shift;
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      // Were the conversion part of the choice, g++ 13 would take one lane at a time.
      const auto value = cast_to<Real>(tile.values[i]);
      const Real x = tile.present[i] ? value : -infinity<Real>();
      others[i] = lesser(state.largest, x);
      state.largest = raised_to(state.largest, x);
      shift = raised_to(shift, others[i]);
    }
    shift = smaller(shift, largest_finite<Real>);
    Real sum = exponential(others[0] - shift);
    DR_UNROLL for (int i = 1; i < AnyTile::size; ++i)
      sum = DR_IN_ORDER(sum + exponential(others[i] - shift));
    return {state.largest, shift,
            platform::fused(state.sum, exponential(state.shift - shift), sum)};
  }

  DR_FUNCTION static State merge(State a, State b) {
    const bool a_leads = a.largest > b.largest;
    State leader = chosen(a_leads, a, b);
    State other = chosen(a_leads, b, a);
    // All of the other's elements join the sum, and its largest bounds them.
    const Real bound = held(other.largest);
    const Real its_own = other.largest < bound ? 0 : 1;
    const Real joining = platform::fused(other.sum, exponential(other.shift - bound), its_own);
    const bool stays = leader.shift > bound;
    const Real fade = exponential(-magnitude(leader.shift - bound));
    return {leader.largest, stays ? leader.shift : bound,
            platform::fused(stays ? joining : leader.sum, fade, stays ? leader.sum : joining)};
  }

  DR_FUNCTION static double finish(State state, const Summary& summary) {
    // So small a sum is its own logarithm, but needs the range of a double.
    if (__builtin_expect(gap_of(state) < far && state.sum != 0, 0)) {
      return state.largest + faded<double>(state.sum, gap_of(state));
    }
    return Shortcut::finish(state, summary);
  }

  struct Shortcut {
    using Tested = Real;
    using Finished = LogSumExp;
    static constexpr bool often_refuses = true;
    template <class Out>
    DR_FUNCTION static bool finishes(State state) {
      return !((gap_of(state) < far) & (state.sum != 0));
    }
    DR_FUNCTION static double finish(State state, const Summary&) {
      return state.largest + logarithm_of_one_plus(state.sum * exponential(gap_of(state)));
    }
  };

  DR_FUNCTION static Shares<Real> shares(State state) {
    return {state.largest, faded(state.sum, state.shift - held(state.largest))};
  }

  DR_FUNCTION static Real held(Real x) {
    return smaller(larger(x, -largest_finite<Real>), largest_finite<Real>);
  }

 private:
  static constexpr Real far = sizeof(Real) == 4 ? -64 : -128;

  DR_FUNCTION static Real gap_of(State state) { return state.shift - held(state.largest); }

  /// A choice between whole states is one between two places, which GCC does not vectorise.
  DR_FUNCTION static State chosen(bool takes_first, State a, State b) {
    return {takes_first ? a.largest : b.largest, takes_first ? a.shift : b.shift,
            takes_first ? a.sum : b.sum};
  }

  /// A NaN is never the largest, and reaches the result through the sum.
  DR_FUNCTION static Real lesser(Real largest, Real x) {
    if constexpr (DR_GPU && is_same<Real, float>) return platform::smaller_or_nan(largest, x);
    return smaller(largest, x);
  }
};

}  // namespace dynreduce::kernels

// Operations that are one step away from another's result.
#pragma once

#include "kernel_templates/common/convert.h"
#include "kernel_templates/common/portable_maths.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

template <class Real, class Count>
DR_FUNCTION Real divided(Real sum, Count count) {
  return sum / count_as<Real>(count);
}

/// For a sum that is not infinite. A GPU's own division branches, and crawls through zeros.
/// This one may rarely round the other way, but not where the quotient is a normal float.
DR_FUNCTION float quickly_divided(float sum, u64 count) {
  const auto divisor = count_as<float>(count);
  const float share = platform::rough_quotient(1, divisor);
  const float guess = sum * share;
  return platform::fused(platform::fused(-divisor, guess, sum), share, guess);
}

/// Below this, a float's quotient may be subnormal, and lose digits that a wider output can hold.
inline constexpr float tiny_sum = 0x1p-64F;

template <class Real, int Power, class Rounded, class Count>
DR_FUNCTION auto divided(Scaled<Real, Power, Rounded> sum, Count count) {
  if constexpr (is_same<Real, float>) {
    const bool tiny = magnitude(sum.value) < tiny_sum;
    sum.value *= tiny ? 0x1p64F : 1;
    sum.unit *= !tiny ? 1 : Power == 1 ? 0x1p-64F : 0x1p-32F;
  }
  return Scaled<Real, Power, Rounded>{sum.value / count_as<Real>(count), sum.unit};
}

/// Only an integer output reads the exact quotient. For the others it is never computed.
template <class Count>
DR_FUNCTION Exact<double, false> divided(Exact<double, true> sum, Count count) {
  const double mean = sum.approximation / count_as<double>(count);
  const auto divisor = static_cast<i64>(smaller<u64>(larger<u64>(count, 1), u64{1} << 48));
  // The guess is so close that what it leaves over fits in 64 bits, even if the sum does not.
  const u64 guess = saturated<u64>(magnitude(mean));
  const auto excess = static_cast<i64>((sum.negative ? 0 - sum.bits : sum.bits) - guess * divisor);
  const i64 borrow = excess % divisor < 0 ? 1 : 0;
  const u64 size = guess + (excess / divisor - borrow);
  const double fraction = divided<double>(excess % divisor + borrow * divisor, divisor);
  return {mean, count > 0, sum.negative, sum.negative ? 0 - size : size,
          sum.negative ? -fraction : fraction};
}

/// An operation's Shortcut, if it has one.
template <class Op>
struct InnerShortcut {};
template <class Op>
  requires requires { typename Op::Shortcut; }
struct InnerShortcut<Op> : Op::Shortcut {};

/// Whether that has a finish, which gives the operation's result as a plain number.
template <class Op>
concept FinishesByShortcut = is_same<typename Op::Shortcut::Finished, Op>;

template <class Total>
struct Mean : Total {
  DR_FUNCTION static auto finish(typename Total::State state, const Summary& summary) {
    return divided(Total::finish(state, summary), summary.count);
  }

  struct Shortcut : InnerShortcut<Total> {
    using Finished = If<FinishesByShortcut<Total>, Mean, void>;
    static constexpr bool often_refuses = true;

    template <class Out>
    DR_FUNCTION static bool finishes(typename Total::State state) {
      const auto sum = InnerShortcut<Total>::finish(state, {});
      // A small float could not hold the digits that a tiny sum's quotient loses. Only a CPU's
      // shortcut must still give the very bits of the full finish.
      constexpr bool may_be_tiny = sizeof sum == 8 || (DR_GPU && is_small_float<Out>);
      return InnerShortcut<Total>::template finishes<Out>(state) &
             (may_be_tiny || !(magnitude(sum) < tiny_sum) | (sum == 0));
    }
    DR_FUNCTION static auto finish(typename Total::State state, const Summary& summary) {
      const auto sum = InnerShortcut<Total>::finish(state, summary);
      if constexpr (DR_GPU && sizeof sum == 4) return quickly_divided(sum, summary.count);
      return divided(sum, summary.count);
    }
  };
};

/// The mean where a mask or the NaN policy leaves elements out, also of the count.
template <class Total, class Real>
struct MeanOfPresent {
  struct State {
    typename Total::State total;
    Real count;
  };

  DR_FUNCTION static State identity() { return {Total::identity(), 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    // A GPU's integer units are busy with the mask, and a float holds a tile's count exactly.
    const auto count = count_present<If<DR_GPU, float, i32>>(tile);
    return {Total::add_tile(state.total, tile), state.count + static_cast<Real>(count)};
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Total::merge(a.total, b.total), a.count + b.count};
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return divided(Total::finish(state.total, summary), state.count);
  }
};

template <class Real>
DR_FUNCTION Real root_of(Real x) {
  return platform::square_root(x);
}

template <class Real, class Rounded>
DR_FUNCTION Scaled<Real, 1, Rounded> root_of(Scaled<Real, 2, Rounded> x) {
  return {platform::square_root(x.value), x.unit};
}

template <class Inner>
struct SquareRoot : Inner {
  DR_FUNCTION static auto finish(typename Inner::State state, const Summary& summary) {
    return root_of(Inner::finish(state, summary));
  }

  struct Shortcut : InnerShortcut<Inner> {
    using Finished = If<FinishesByShortcut<Inner>, SquareRoot, void>;

    /// Asks as for a wide output, since the root of a tiny mean is not tiny.
    template <class Out>
    DR_FUNCTION static bool finishes(typename Inner::State state) {
      return InnerShortcut<Inner>::template finishes<double>(state);
    }
    DR_FUNCTION static auto finish(typename Inner::State state, const Summary& summary) {
      return root_of(InnerShortcut<Inner>::finish(state, summary));
    }
  };
};

template <class Real>
DR_FUNCTION Real logarithm_of(Real x) {
  return quickest_log(x);
}

template <class Real, class Rounded>
DR_FUNCTION Real logarithm_of(Scaled<Real, 1, Rounded> x) {
  // Two logarithms that cancel would lose digits, so the unit stays apart only where it must.
  const bool apart = !is_finite(x.product());
  const Real logarithm = quickest_log(apart ? +x.value : x.product());
  return platform::fused(static_cast<Real>(apart ? exponent_of(x.unit) : 0),
                         static_cast<Real>(0.6931471805599453), logarithm);
}

template <class Inner>
struct Logarithm : Inner {
  DR_FUNCTION static auto finish(typename Inner::State state, const Summary& summary) {
    return logarithm_of(Inner::finish(state, summary));
  }
};

/// With the same bits on every device. The sum is Scaled.
template <class Inner>
struct PortableLogarithm : Inner {
  DR_FUNCTION static double finish(typename Inner::State state, const Summary& summary) {
    const auto sum = Inner::finish(state, summary);
    return straight_log(sum.value, exponent_of(sum.unit));
  }
};

}  // namespace dynreduce::kernels

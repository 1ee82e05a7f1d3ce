// Weighted means of 64-bit integers, which a double would round.
#pragma once

#include "kernel_templates/ops/weighted.h"

namespace dynreduce::kernels {

/// Σwx / Σw where both arrays are integers.
struct WholeWeightedMean : WeightedMean<WholeProducts> {
  /// Only an integer output reads the exact quotient. For the others it is never computed.
  DR_FUNCTION static Exact<double, false> finish(State state, const Summary&) {
    using u128 = unsigned __int128;
    const auto above = state.products.result();
    const auto below = state.weights.result();
    const bool negative = above.negative != below.negative;
    const auto dividend = state.products.magnitude();
    const auto weights = state.weights.magnitude();
    const u128 divisor = u128{weights.words[1]} << 64 | weights.words[0];

    // Long division. The dividend's bits leave `size` at the top as the quotient's enter it.
    u128 rest = u128{dividend.words[2]} << 64 | dividend.words[1];
    u64 size = dividend.words[0];
    const bool too_large = rest >= divisor;
    DR_ROLLED for (int bit = 0; bit < 64; ++bit) {
      rest = rest << 1 | size >> 63;
      const bool goes = rest >= divisor;
      size = size << 1 | (goes ? 1 : 0);
      rest -= goes ? divisor : 0;
    }

    // Negative weights can carry a mean beyond every integer output, which then saturates.
    const u64 most = negative ? u64{1} << 63 : ~u64{0};
    size = too_large ? most : smaller(size, most);
    // Rounding asks only on which side of a half the fraction lies.
    const double fraction = (size == most) | (2 * rest < divisor) ? 0
                            : 2 * rest == divisor                 ? 0.5
                                                                  : 0.75;
    return {above.approximation / below.approximation, divisor != 0, negative,
            negative ? 0 - size : size, negative ? -fraction : fraction};
  }
};

/// Σwx / Σw where the weights are floats. The high and the low 32 bits of the values have sums of
/// their own, so the low ones still count where the high ones cancel.
template <class Total>
struct SplitWeightedMean {
  using Mean = WeightedMean<Total>;
  struct State {
    typename Mean::State high;
    typename Total::State low;
  };

  DR_FUNCTION static State identity() { return {Mean::identity(), Total::identity()}; }

  template <class AnyPairs>
  DR_FUNCTION static State add_pairs(State state, const AnyPairs& pairs) {
    AnyPairs high = pairs;
    AnyPairs low = pairs;
    DR_UNROLL for (int i = 0; i < AnyPairs::size; ++i) {
      // Unlike a mask of bits, this gives both parts the value's sign, so they do not cancel.
      low.values[i] %= i64{1} << 32;
      high.values[i] -= low.values[i];
    }
    return {Mean::add_pairs(state.high, high), Total::add_pairs(state.low, low)};
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Mean::merge(a.high, b.high), Total::merge(a.low, b.low)};
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return Mean::finish({Total::merge(state.high.products, state.low), state.high.weights},
                        summary);
  }
};

}  // namespace dynreduce::kernels

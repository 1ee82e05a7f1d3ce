// Sums of products that also tell how far their roundings may have carried them, as SumOfSigned
// does. Products can be so large that what is left of these roundings, once the products have
// cancelled, is beyond the range of an output that would hold the true result.
//
// A GPU's usual tile adds nothing to the magnitudes. It was summed within the accumulator's range,
// so its roundings are far smaller than that.
#pragma once

#include "kernel_templates/ops/weighted.h"

namespace dynreduce::kernels {

/// `large` is the magnitudes' sum divided by 2^1200. It need not count the small products.
template <class Rounded>
DR_FUNCTION SignedSum<double, Rounded, 2> with_magnitudes(Scaled<double, 2, Rounded> sum,
                                                          double large) {
  const double ratio = sum.unit > 1 ? 1 : 0x1p600;
  return {sum,
          larger(smaller(large * ratio * ratio, largest_finite<double>), magnitude(sum.value))};
}

/// Where both arrays have the range of a float.
template <class Element, class Weight, class Accumulator>
struct SignedProducts {
  using Total = Products<Element, Weight, Accumulator>;
  struct State {
    double sum;
    /// Divided by 2^180, so that a float holds those of 2^48 products.
    float magnitudes;

    [[nodiscard]] DR_FUNCTION double sums() const { return sum; }
    [[nodiscard]] DR_FUNCTION double large_magnitudes() const { return magnitudes * 0x1p-1020; }
  };

  DR_FUNCTION static State identity() { return {0, 0}; }

  template <class AnyPairs>
  DR_FUNCTION static State add_pairs(State state, const AnyPairs& pairs) {
    if constexpr (Total::tries_floats) {
      const auto attempt = Total::in_floats(pairs);
      if (__builtin_expect(attempt.serves, 1)) return {state.sum + attempt.sum, state.magnitudes};
    }
    return merge(state, {sum_of_products<double>(pairs), magnitudes_of(pairs)});
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {a.sum + b.sum, a.magnitudes + b.magnitudes};
  }

  DR_FUNCTION static SignedSum<double, Accumulator> finish(State state, const Summary&) {
    return {{state.sum, 1}, larger(state.magnitudes * 0x1p180, magnitude(state.sum))};
  }

 private:
  /// A CPU does this for every tile, so it uses no doubles: the bits of two floats add up to nearly
  /// those of their product, and never to more.
  template <class AnyPairs>
  DR_FUNCTION static float magnitudes_of(const AnyPairs& pairs) {
    constexpr u32 bias = (127U + 180) << 23;
    u32 largest = bias;
    float sum = 0;
    DR_UNROLL for (int i = 0; i < AnyPairs::size; ++i) {
      const u32 bits = platform::bit_cast<u32>(magnitude(pairs.values[i])) +
                       platform::bit_cast<u32>(magnitude(pairs.weights[i]));
      largest = larger(bits, largest);
      sum += platform::bit_cast<float>(larger(bits, bias) - bias);
    }
    // A float's bound is so much wider than these roundings that the largest can stand for all.
    return is_same<Accumulator, float> ? platform::bit_cast<float>(largest - bias) : sum;
  }
};

/// Where either is an f64. Beside one large product the small ones are too small to count, so their
/// two sums share a place.
struct SignedDoubleProducts : DoubleProducts {
  struct State {
    /// The large sum if there are any magnitudes, and else the small one.
    double outer;
    double middle;
    /// Of the large products, and in their unit.
    double magnitudes;

    [[nodiscard]] DR_FUNCTION DoubleSquares::State sums() const {
      return {magnitudes == 0 ? outer : 0, middle, magnitudes == 0 ? 0 : outer};
    }
    [[nodiscard]] DR_FUNCTION double large_magnitudes() const { return magnitudes; }
  };

  DR_FUNCTION static State identity() { return {0, 0, 0}; }

  template <class AnyPairs>
  DR_FUNCTION static State add_pairs(State state, const AnyPairs& pairs) {
    if constexpr (DR_GPU) {
      const auto sum = sum_of_products<double>(pairs);
      if (__builtin_expect(in_range(magnitude(sum)), 1))
        return {state.outer, state.middle + sum, state.magnitudes};
    }
    const auto [sums, magnitudes] = sorted(pairs);
    return merge(state, {magnitudes == 0 ? sums.small : sums.large, sums.middle, magnitudes});
  }

  DR_FUNCTION static State merge(State a, State b) {
    const bool alike = (a.magnitudes == 0) == (b.magnitudes == 0);
    const double of_larger = a.magnitudes == 0 ? b.outer : a.outer;
    return {alike ? a.outer + b.outer : of_larger, a.middle + b.middle,
            a.magnitudes + b.magnitudes};
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return with_magnitudes(DoubleProducts::finish(state.sums(), summary), state.magnitudes);
  }
};

/// In reproducible mode. Only the bins round, and they tell that the largest product was at least a
/// quarter of the top one's unit.
struct SignedBinnedProducts : BinnedProducts {
  DR_FUNCTION static SignedSum<double, double, 2> finish(State state, const Summary& summary) {
    const auto sum = BinnedProducts::finish(state, summary);
    const double least = times_power_of_two<double>(0.25, span * state.top - bias).value;
    return {sum, larger(least, magnitude(sum.value))};
  }
};

}  // namespace dynreduce::kernels

// Operations on pairs of a value and a weight. In place of add_tile they have add_pairs.
#pragma once

#include "kernel_templates/common/arrays.h"
#include "kernel_templates/ops/binned.h"
#include "kernel_templates/ops/squares.h"
#include "kernel_templates/ops/whole_sums.h"

namespace dynreduce::kernels {

/// Both numbers of an absent pair are zero. Long says whether either array has 64 bits.
template <class Value, class Weight, int N, bool Long = sizeof(Value) == 8 || sizeof(Weight) == 8>
struct Pairs {
  static constexpr int size = N;
  static constexpr bool is_long = Long;

  Value values[N];
  Weight weights[N];
};

/// Inner, with the weights from the array that has this number.
template <class Inner, int WeightsArray, bool OmitsNanWeights>
struct Weighted : Inner {
  static constexpr Padding padding = Padding::none;

  template <class AnyTile>
  DR_FUNCTION static typename Inner::State add_tile(typename Inner::State state,
                                                    const AnyTile& tile) {
    Pairs<decltype(+tile.values[0]), decltype(+of_array<WeightsArray>(tile.arrays[0])),
          AnyTile::size>
        pairs;
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const auto weight = of_array<WeightsArray>(tile.arrays[i]);
      const bool omitted = OmitsNanWeights && is_nan(weight);
      pairs.values[i] = omitted ? 0 : tile.values[i];
      pairs.weights[i] = tile.present[i] & !omitted ? weight : 0;
    }
    return Inner::add_pairs(state, pairs);
  }
};

template <class Element>
inline constexpr bool is_within_half = is_same<Element, F16> || sizeof(Element) == 1;

template <class Real, class AnyPairs>
DR_FUNCTION Real sum_of_products(const AnyPairs& pairs) {
  Real sum = static_cast<Real>(pairs.values[0]) * static_cast<Real>(pairs.weights[0]);
  DR_UNROLL for (int i = 1; i < AnyPairs::size; ++i)
    sum = platform::fused(static_cast<Real>(pairs.values[i]), static_cast<Real>(pairs.weights[i]),
                          sum);
  return sum;
}

/// Σwx where neither is an f64, so that a double has the range for it. Many GPUs are slow with
/// doubles, so there a tile is summed in floats wherever that does no harm.
template <class Element, class Weight, class Accumulator>
struct Products {
  using State = double;
  static constexpr bool tries_floats = DR_GPU && is_same<Accumulator, float>;

  struct Attempt {
    float sum;
    bool serves;
  };

  DR_FUNCTION static State identity() { return 0; }

  template <class AnyPairs>
  DR_FUNCTION static Attempt in_floats(const AnyPairs& pairs) {
    const auto sum = sum_of_products<float>(pairs);
    if constexpr (is_within_half<Element> && is_within_half<Weight>) {
      // These cannot leave a float's range, but large ones could round a sum out of its output's.
      AnyPairs sizes;
      DR_UNROLL for (int i = 0; i < AnyPairs::size; ++i) {
        sizes.values[i] = magnitude(pairs.values[i]);
        sizes.weights[i] = magnitude(pairs.weights[i]);
      }
      return {sum, sum_of_products<float>(sizes) < 0x1p12F};
    } else {
      return {sum, static_cast<bool>((magnitude(sum) >= 0x1p-100F) & (magnitude(sum) < 0x1p100F))};
    }
  }

  template <class AnyPairs>
  DR_FUNCTION static State add_pairs(State state, const AnyPairs& pairs) {
    if constexpr (tries_floats) {
      const Attempt attempt = in_floats(pairs);
      if (__builtin_expect(attempt.serves, 1)) return state + attempt.sum;
    }
    return state + sum_of_products<double>(pairs);
  }

  DR_FUNCTION static State merge(State a, State b) { return a + b; }

  DR_FUNCTION static Scaled<double, 2, Accumulator> finish(State state, const Summary&) {
    return {state, 1};
  }
};

/// Σwx where either is an f64. Each product goes to one of the three sums of DoubleSquares.
struct DoubleProducts : DoubleSquares {
  template <class AnyPairs>
  DR_FUNCTION static State add_pairs(State state, const AnyPairs& pairs) {
    if constexpr (DR_GPU) {
      const auto sum = sum_of_products<double>(pairs);
      if (__builtin_expect(in_range(magnitude(sum)), 1))
        return {state.small, state.middle + sum, state.large};
    }
    return merge(state, sorted(pairs).sums);
  }

 protected:
  struct Sorted {
    State sums;
    /// Of the products in the large sum, and in its unit.
    double magnitudes;
  };

  template <class AnyPairs>
  DR_FUNCTION static Sorted sorted(const AnyPairs& pairs) {
    State own = identity();
    double magnitudes = 0;
    DR_UNROLL for (int i = 0; i < AnyPairs::size; ++i) {
      const auto x = static_cast<double>(pairs.values[i]);
      const auto weight = static_cast<double>(pairs.weights[i]);
      const double size = magnitude(x * weight);
      // No scale may turn a number beside a zero into an infinity, or the other way round.
      const double greater = larger(magnitude(x), magnitude(weight));
      const bool large = (size > 0x1p900) & is_finite(greater);
      const bool small = (size < 0x1p-900) & (greater < 0x1p400);
      const double scale = large ? 0x1p-600 : small ? 0x1p600 : 1;
      const double product = (x * scale) * (weight * scale);
      own = merge(own, {small ? product : 0, large | small ? 0 : product, large ? product : 0});
      magnitudes += magnitude(large ? product : 0);
    }
    return {own, magnitudes};
  }
};

/// Σwx of integers, in 64 bits that wrap.
template <class Element, class Weight, class Accumulator>
struct WrappingProducts : Sum<Element, Accumulator, Term::plain> {
  /// A tile of small integers is added in the narrowest type that is exact.
  using Partial = If<(8 * (sizeof(Element) + sizeof(Weight)) + 5 < 32), i32, u64>;

  template <class AnyPairs>
  DR_FUNCTION static u64 add_pairs(u64 state, const AnyPairs& pairs) {
    Partial sum = 0;
    DR_UNROLL for (int i = 0; i < AnyPairs::size; ++i)
      sum += static_cast<Partial>(pairs.values[i]) * static_cast<Partial>(pairs.weights[i]);
    return state + static_cast<u64>(sum);
  }
};

/// Σwx of integers that never wraps.
struct WholeProducts : WholeSum<u64, Term::square> {
  template <class AnyPairs>
  DR_FUNCTION static State add_pairs(State state, const AnyPairs& pairs) {
    DR_UNROLL for (int i = 0; i < AnyPairs::size; ++i) {
      const u64 a = magnitude(pairs.values[i]);
      const u64 b = magnitude(pairs.weights[i]);
      // Inverting every bit and adding 1 negates.
      const u64 flip = is_negative(pairs.values[i]) != is_negative(pairs.weights[i]) ? ~u64{0} : 0;
      state = state + State{{(a * b) ^ flip, platform::high_product(a, b) ^ flip, flip}} +
              State::of(flip & 1);
    }
    return state;
  }

 private:
  template <class Integer>
  DR_FUNCTION static bool is_negative(Integer x) {
    return is_signed<Integer> && static_cast<i64>(x) < 0;
  }
};

/// Σwx in reproducible mode. The exponents are added apart from the product of the fractions, so
/// the bins cover the range of any two doubles.
struct BinnedProducts : BinnedSum<Term::plain, 3> {
  template <class AnyPairs>
  DR_FUNCTION static State add_pairs(State state, const AnyPairs& pairs) {
    constexpr int size = AnyPairs::size;
    // Where a double cannot hold a product, what it rounds away is a term of its own. Else that
    // could remain, far beyond the output's range, once the products have cancelled.
    constexpr bool has_rests = AnyPairs::is_long;
    double terms[has_rests ? 2 * size : size];
    i32 exponents[size];
    i32 highest = 0;
    DR_UNROLL for (int i = 0; i < size; ++i) {
      const Split x = split(static_cast<double>(pairs.values[i]));
      const Split weight = split(static_cast<double>(pairs.weights[i]));
      const double product = x.fraction * weight.fraction;
      const bool counts = is_finite(product) & (product != 0);
      state.special += is_finite(product) ? 0 : static_cast<float>(product);
      terms[i] = counts ? product : 0;
      if constexpr (has_rests) terms[size + i] = counts ? rest_of(x.fraction, weight.fraction) : 0;
      exponents[i] = counts ? x.exponent + weight.exponent + bias : 0;
      highest = larger(highest, exponents[i]);
    }
    // A product of fractions is below 4.
    state = raised(state, larger(state.top, (highest + 2) / span));
    DR_UNROLL for (int i = 0; i < (has_rests ? 2 * size : size); ++i)
      terms[i] *= power_of_two(larger(exponents[i % size] - span * state.top, -200));
    return with_terms(state, terms);
  }

  DR_FUNCTION static Scaled<double, 2> finish(State state, const Summary&) {
    if (state.special != 0) return {state.special, 1};
    return times_power_of_two<double>(scaled_total(state), span * state.top - bias);
  }

 protected:
  /// Keeps the sum of two exponents above 0.
  static constexpr i32 bias = 2200;

 private:
  /// What the product of two fractions rounds away, by Dekker's method: their halves multiply
  /// exactly. A fused multiplication would be shorter, but not every CPU has one.
  DR_FUNCTION static double rest_of(double a, double b) {
    const double a_high = (a + 0x1.8p27) - 0x1.8p27;
    const double b_high = (b + 0x1.8p27) - 0x1.8p27;
    const double a_low = a - a_high;
    const double b_low = b - b_high;
    return (((a_high * b_high - a * b) + a_high * b_low) + a_low * b_high) + a_low * b_low;
  }
};

template <class Rounded>
DR_FUNCTION Scaled<double, 2, Rounded> quotient(Scaled<double, 2, Rounded> a,
                                                Scaled<double, 2, Rounded> b) {
  const Split above = split(a.value);
  const Split below = split(b.value);
  return times_power_of_two<Rounded>(
      above.fraction / below.fraction,
      above.exponent - below.exponent + 2 * (exponent_of(a.unit) - exponent_of(b.unit)));
}

/// Σwx / Σw. Total is one of the sums of products above, or its record.
template <class Total>
struct WeightedMean {
  struct State {
    typename Total::State products;
    typename Total::State weights;
  };

  DR_FUNCTION static State identity() { return {Total::identity(), Total::identity()}; }

  template <class AnyPairs>
  DR_FUNCTION static State add_pairs(State state, const AnyPairs& pairs) {
    AnyPairs ones = pairs;
    DR_UNROLL for (auto& value : ones.values)
      value = 1;
    if constexpr (requires { requires Total::tries_floats; }) {
      // One test for both sums. That of the weights has no products, and so cannot underflow.
      const auto products = Total::in_floats(pairs);
      const auto weights = sum_of_products<float>(ones);
      if (__builtin_expect(products.serves & is_finite(weights), 1))
        return {state.products + products.sum, state.weights + weights};
      return {state.products + sum_of_products<double>(pairs),
              state.weights + sum_of_products<double>(ones)};
    } else {
      return {Total::add_pairs(state.products, pairs), Total::add_pairs(state.weights, ones)};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Total::merge(a.products, b.products), Total::merge(a.weights, b.weights)};
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return quotient(Total::finish(state.products, summary), Total::finish(state.weights, summary));
  }
};

}  // namespace dynreduce::kernels

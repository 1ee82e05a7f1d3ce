#pragma once

#include "kernel_templates/ops/variance.h"
#include "kernel_templates/ops/weighted.h"

namespace dynreduce::kernels {

/// Σw(x - mean)² / (Σw - correction), in doubles. Like ScaledVariance, it measures the values in a
/// power of two near the largest, and so it does the weights. Rounded is the accumulator's type.
template <class Rounded>
struct WeightedVariance {
  using Plain = Variance<double, double>;
  struct State {
    /// Its count is the sum of the weights.
    typename Plain::State moments;
    Size<double> values;
    Size<double> weights;
  };

  DR_FUNCTION static State identity() {
    return {Plain::identity(), Size<double>::least(), Size<double>::least()};
  }

  template <class AnyPairs>
  DR_FUNCTION static State add_pairs(State state, const AnyPairs& pairs) {
    constexpr int size = AnyPairs::size;
    // Deviations are taken from the heaviest value, since a light one may lie anywhere.
    auto centre = pairs.values[0];
    double heaviest = 0;
    double largest = state.values.power;
    double spoilt = 0;
    DR_UNROLL for (int i = 0; i < size; ++i) {
      const auto x = static_cast<double>(pairs.values[i]);
      const auto weight = static_cast<double>(pairs.weights[i]);
      centre = weight > heaviest ? pairs.values[i] : centre;
      heaviest = larger(weight, heaviest);
      largest = larger(weight > 0 ? magnitude(x) : 0, largest);
      spoilt += (weight >= 0) & is_finite(x) ? 0 : quiet_nan<double>();
    }
    State own{
        {}, Size<double>::of(largest), Size<double>::of(larger(heaviest, state.weights.power))};
    const double scale = own.values.scale();
    auto& [mean, rest, deviations, total] = own.moments;
    mean = heaviest > 0 ? static_cast<double>(centre) * scale : 0;
    double weights[size];
    double offsets[size];
    DR_UNROLL for (int i = 0; i < size; ++i) {
      weights[i] = static_cast<double>(pairs.weights[i]) * own.weights.scale();
      offsets[i] = weights[i] > 0 ? scaled_difference(pairs.values[i], centre, scale) : 0;
      rest = platform::fused(weights[i], offsets[i], rest);
      total += weights[i];
    }
    rest = total > 0 ? rest / total : 0;
    DR_UNROLL for (int i = 0; i < size; ++i)
      deviations = platform::fused(weights[i] * (offsets[i] - rest), offsets[i] - rest, deviations);
    deviations += spoilt;
    if constexpr (is_long_integer<decltype(centre)>)
      rest += heaviest > 0 ? lost_in_rounding(centre) * scale : 0;
    return merge(state, own);
  }

  DR_FUNCTION static State merge(State a, State b) {
    const Size<double> values = a.values.or_larger(b.values);
    const Size<double> weights = a.weights.or_larger(b.weights);
    return {Plain::merge(moments_at(a, values, weights), moments_at(b, values, weights)), values,
            weights};
  }

  DR_FUNCTION static Scaled<double, 2, Rounded> finish(State state, const Summary& summary) {
    const double correction = summary.correction * state.weights.scale();
    return {Plain::finish(state.moments, {0, false, correction}) / 4, state.values.power};
  }

  /// For sizes that are at least the state's own.
  DR_FUNCTION static typename Plain::State moments_at(const State& state, Size<double> values,
                                                      Size<double> weights) {
    const auto moments = rescaled(state.moments, state.values.over(values));
    const double lighter = state.weights.over(weights);
    return {moments.mean, moments.mean_rest, moments.deviations * lighter, moments.count * lighter};
  }

 private:
  template <class Value>
  DR_FUNCTION static double scaled_difference(Value a, Value b, double scale) {
    if constexpr (is_long_integer<Value>) {
      return difference(a, b) * scale;
    } else {
      return static_cast<double>(a) * scale - static_cast<double>(b) * scale;
    }
  }
};

}  // namespace dynreduce::kernels

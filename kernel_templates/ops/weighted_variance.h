#pragma once

#include "kernel_templates/ops/variance.h"
#include "kernel_templates/ops/weighted.h"

namespace dynreduce::kernels {

/// Σw(x - mean)² / (Σw - correction), in doubles. Rounded is the accumulator's type.
///
/// Like ScaledVariance, it measures in powers of two. The weights' unit is a power of four near the
/// heaviest. A value counts in the result as x√w does, so that sets the values' unit, and not x: an
/// outlier that weighs next to nothing must not make the others underflow. Below, the `root` of a
/// weight is the square root of its own unit over the heaviest's. Unlike that ratio itself, a
/// double holds it for any two weights.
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
    double spoilt = 0;
    DR_UNROLL for (int i = 0; i < size; ++i) {
      const auto weight = static_cast<double>(pairs.weights[i]);
      centre = weight > heaviest ? pairs.values[i] : centre;
      heaviest = larger(weight, heaviest);
      const bool finite = is_finite(static_cast<double>(pairs.values[i]));
      spoilt += (weight >= 0) & finite ? 0 : quiet_nan<double>();
    }
    const Size<double> unit = unit_of_weight(heaviest);

    // Weights of other types lie so close together that they can all take the heaviest's unit.
    constexpr bool far_apart = is_same<decltype(+pairs.weights[0]), double>;
    double weights[size];
    double roots[size];
    double largest = Size<double>::least().power;
    DR_UNROLL for (int i = 0; i < size; ++i) {
      const auto weight = static_cast<double>(pairs.weights[i]);
      const Size<double> own_unit = far_apart && weight > 0 ? unit_of_weight(weight) : unit;
      weights[i] = weight * own_unit.scale();
      roots[i] = far_apart ? power_or_zero(root_exponent(own_unit, unit)) : 1;
      const double x = weight > 0 ? static_cast<double>(pairs.values[i]) : 0;
      largest = larger(magnitude(x) * roots[i], largest);
    }

    State own{{}, Size<double>::of(largest), unit};
    const double scale = own.values.scale();
    // A small scale times a small root could underflow, so then they are applied in turn.
    const double last_scale = far_apart ? smaller(scale, 1.0) : 1;
    const double first_scale = far_apart ? larger(scale, 1.0) : scale;
    auto& [mean, rest, deviations, total] = own.moments;
    mean = heaviest > 0 ? static_cast<double>(centre) * scale : 0;
    // Each is multiplied by its root.
    double offsets[size];
    DR_UNROLL for (int i = 0; i < size; ++i) {
      const double offset =
          scaled_difference(pairs.values[i], centre, first_scale * roots[i], last_scale);
      offsets[i] = weights[i] > 0 ? offset : 0;
      rest = platform::fused(weights[i] * roots[i], offsets[i], rest);
      total += weights[i] * roots[i] * roots[i];
    }
    rest = total > 0 ? rest / total : 0;
    DR_UNROLL for (int i = 0; i < size; ++i) {
      const double deviation = offsets[i] - rest * roots[i];
      deviations = platform::fused(weights[i] * deviation, deviation, deviations);
    }
    deviations += spoilt;
    if constexpr (is_long_integer<decltype(centre)>)
      rest += heaviest > 0 ? lost_in_rounding(centre) * scale : 0;
    return merge(state, own);
  }

  /// Variance::merge, but the gap between the means is multiplied by the lighter part's root.
  DR_FUNCTION static State merge(State a, State b) {
    const Units units = units_of(a, b);
    const Share of_a = share_of(a, units);
    const Share of_b = share_of(b, units);
    const auto& x = a.moments;
    const auto& y = b.moments;
    const double for_x = of_a.values * power_or_zero(of_b.root);
    const double for_y = of_b.values * power_or_zero(of_a.root);
    const double gap =
        (y.mean * for_y - x.mean * for_x) + (y.mean_rest * for_y - x.mean_rest * for_x);

    const bool a_leads = x.count * of_a.weights >= y.count * of_b.weights;
    const double count = x.count * of_a.weights + y.count * of_b.weights;
    const double pull = gap * ((a_leads ? y.count : x.count) / (count > 0 ? count : 1));
    const double move =
        pull * power_or_zero(a_leads ? of_b.root - of_a.root : of_a.root - of_b.root);
    const double rescale = (a_leads ? a.values : b.values).over(units.values);
    const double start = (a_leads ? x.mean : y.mean) * rescale;
    const double rest = a_leads ? x.mean_rest * rescale + move : y.mean_rest * rescale - move;
    const double mean = start + rest;
    const double within =
        x.deviations * of_a.values * of_a.values + y.deviations * of_b.values * of_b.values;
    const double deviations = platform::fused(pull * gap, a_leads ? x.count : y.count, within);
    return {{mean, rest - (mean - start), deviations, count}, units.values, units.weights};
  }

  DR_FUNCTION static Scaled<double, 2, Rounded> finish(State state, const Summary& summary) {
    // A negative correction may dwarf the weights.
    const Size<double> unit = state.weights.or_larger(unit_of_weight(-summary.correction));
    const auto& [mean, rest, deviations, count] = state.moments;
    const double divisor = count * state.weights.over(unit) - summary.correction * unit.scale();
    return times_power_of_two<Rounded>(
        (divisor > 0) & (count > 0) ? deviations / divisor : quiet_nan<double>(),
        2 * (exponent_of(state.values.power) - 1 + root_exponent(state.weights, unit)));
  }

  struct Units {
    Size<double> values;
    Size<double> weights;
  };

  /// Those that the two have once they are merged.
  DR_FUNCTION static Units units_of(const State& a, const State& b) {
    const Size<double> weights = a.weights.or_larger(b.weights);
    return {
        {power_or_zero(larger(exponent_of(a.values.power) + root_exponent(a.weights, weights),
                              exponent_of(b.values.power) + root_exponent(b.weights, weights)))},
        weights};
  }

  /// What takes a part to those units.
  struct Share {
    /// The exponent of its root.
    i32 root;
    /// For its values, and with its root as a factor. So its square is for the deviations.
    double values;
    double weights;
  };

  DR_FUNCTION static Share share_of(const State& part, Units units) {
    const i32 root = root_exponent(part.weights, units.weights);
    return {root,
            power_or_zero(exponent_of(part.values.power) + root - exponent_of(units.values.power)),
            part.weights.over(units.weights)};
  }

 private:
  DR_FUNCTION static Size<double> unit_of_weight(double weight) {
    return {power_of_two(exponent_of(larger(weight, Size<double>::least().power)) & ~1)};
  }

  DR_FUNCTION static i32 root_exponent(Size<double> own, Size<double> heaviest) {
    return (exponent_of(own.power) - exponent_of(heaviest.power)) >> 1;
  }

  /// Zero where it would be subnormal.
  DR_FUNCTION static double power_or_zero(i32 exponent) {
    return power_of_two(larger(exponent, -1023));
  }

  /// Scaling comes first, since the difference itself could overflow.
  template <class Value>
  DR_FUNCTION static double scaled_difference(Value a, Value b, double scale, double further) {
    if constexpr (is_long_integer<Value>) {
      return difference(a, b) * scale * further;
    } else {
      return static_cast<double>(a) * scale * further - static_cast<double>(b) * scale * further;
    }
  }
};

}  // namespace dynreduce::kernels

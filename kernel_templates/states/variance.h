#pragma once

#include "kernel_templates/ops/variance.h"
#include "kernel_templates/states/sums.h"

namespace dynreduce::kernels::states {

template <class Real>
struct VarianceRecord {
  /// Of the elements divided by 2^exponent.
  struct State {
    /// NaN once an element was infinite or NaN.
    double count;
    double mean;
    double mean_rest;
    /// Squared and summed.
    Total<Real> deviations;
    i64 exponent;
  };

  DR_FUNCTION static State identity() { return {}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin& origin) {
    if constexpr (is_same<typename Own::State, RawMoments<double>::State>) {
      return from_raw_moments(own, static_cast<double>(origin.summary.count));
    } else if constexpr (requires { own.squares; }) {
      return from_bytes(own, origin.summary.count);
    } else if constexpr (requires { own.moments; }) {
      return from_moments(own.moments, exponent_of(own.size.power) - 1);
    } else {
      return from_moments(own, 0);
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    const i64 exponent = larger(fitting_exponent(a), fitting_exponent(b));
    a = rescaled(a, exponent);
    b = rescaled(b, exponent);
    const auto both =
        Wide::merge({a.mean, a.mean_rest, 0, a.count}, {b.mean, b.mean_rest, 0, b.count});
    return {both.count, both.mean, both.mean_rest,
            a.deviations + b.deviations + Total<Real>{both.deviations}, exponent};
  }

  DR_FUNCTION static Scaled<double, 2, Real> finish(State state, const Summary& summary) {
    const i64 exponent = fitting_exponent(state);
    // Format 1 has a NaN where the deviations of finite elements overflowed.
    const double deviations = rescaled(state, exponent).deviations.value();
    return {variance_of(is_nan(deviations) ? infinity<double>() : deviations, state.count, summary),
            power_of_two(exponent)};
  }

 private:
  using Wide = Variance<double, double>;

  DR_FUNCTION static i64 held(i64 exponent, i64 limit) {
    return smaller(larger(exponent, -limit), limit);
  }

  /// The exponent with which the mean and the deviations are about 1 at most.
  DR_FUNCTION static i64 fitting_exponent(const State& state) {
    const double deviations = state.deviations.sum;
    const i64 of_mean = state.mean == 0 ? -4096 : exponent_of(state.mean);
    const i64 of_spread = deviations == 0 ? -4096 : exponent_of(deviations) / 2;
    return held(held(state.exponent, 1023) + larger(of_mean, of_spread), 1022);
  }

  DR_FUNCTION static State rescaled(State state, i64 exponent) {
    // In two steps, since no one double spans the range.
    const i64 change = held(held(state.exponent, 1023) - exponent, 2044);
    DR_ROLLED for (i64 step = 0; step < 2; ++step) {
      const double factor = power_of_two(step == 0 ? change / 2 : change - change / 2);
      state = {state.count, state.mean * factor, state.mean_rest * factor,
               state.deviations * factor * factor, exponent};
    }
    return state;
  }

  DR_FUNCTION static State from_moments(const auto& own, i64 exponent) {
    const bool spoilt = is_nan(own.deviations);
    return {spoilt ? quiet_nan<double>() : own.count,
            own.mean,
            own.mean_rest,
            {own.deviations},
            exponent};
  }

  DR_FUNCTION static State from_raw_moments(RawMoments<double>::State own, double count) {
    const double mean = own.sum / count;
    return from_moments(Wide::State{mean, platform::fused(-count, mean, own.sum) / count,
                                    deviations_times(count, own) / count, count},
                        0);
  }

  DR_FUNCTION static State from_bytes(ByteVariance::State own, u64 elements) {
    const auto count = static_cast<double>(elements);
    const auto centre = static_cast<i64>(static_cast<double>(own.sum) / count);
    const i64 excess = own.sum - centre * static_cast<i64>(elements);
    // With this correction the divisor is 1.
    const double deviations = ByteVariance::finish(own, {elements, false, count - 1});
    return {
        count, static_cast<double>(centre), static_cast<double>(excess) / count, {deviations}, 0};
  }
};

}  // namespace dynreduce::kernels::states

#pragma once

#include "kernel_templates/ops/variance.h"
#include "kernel_templates/states/sums.h"

namespace dynreduce::kernels::states {

template <class Accumulator>
struct VarianceRecord {
  struct State {
    /// NaN once an element was infinite or NaN.
    double count;
    double mean;
    double mean_rest;
    /// Squared and summed. Infinite or NaN once they have overflowed.
    Total<Accumulator> deviations;
  };

  DR_FUNCTION static State identity() { return {}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin& origin) {
    if constexpr (requires { own.squares; }) {
      return from_bytes(own, origin.summary.count);
    } else {
      const bool spoilt = own.count != 0 && is_nan(Own::finish(own, Summary{}));
      return {spoilt ? quiet_nan<double>() : own.count, own.mean, own.mean_rest, {own.deviations}};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    const auto both =
        Wide::merge({a.mean, a.mean_rest, 0, a.count}, {b.mean, b.mean_rest, 0, b.count});
    return {both.count, both.mean, both.mean_rest,
            a.deviations + b.deviations + Total<Accumulator>{both.deviations}};
  }

  DR_FUNCTION static double finish(State state, const Summary& summary) {
    return Wide::finish({0, 0, state.deviations.value(), state.count}, summary);
  }

 private:
  using Wide = Variance<double, double>;

  DR_FUNCTION static State from_bytes(ByteVariance::State own, u64 elements) {
    const auto count = static_cast<double>(elements);
    const auto centre = static_cast<i64>(static_cast<double>(own.sum) / count);
    const i64 excess = own.sum - centre * static_cast<i64>(elements);
    // With this correction the divisor is 1.
    const double deviations = ByteVariance::finish(own, {elements, false, count - 1});
    return {count, static_cast<double>(centre), static_cast<double>(excess) / count, {deviations}};
  }
};

}  // namespace dynreduce::kernels::states

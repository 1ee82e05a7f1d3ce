// The records that hold sums of floats.
#pragma once

#include "kernel_templates/ops/norm2.h"
#include "kernel_templates/ops/sums.h"
#include "kernel_templates/states/record.h"

namespace dynreduce::kernels::states {

/// A sum with about twice the accumulator's digits, so that merges in a row add no error to speak
/// of.
template <class Accumulator>
struct Total;

template <>
struct Total<float> {
  double sum;

  DR_FUNCTION Total operator+(Total other) const { return {sum + other.sum}; }
  DR_FUNCTION Total operator*(double factor) const { return {sum * factor}; }

  /// Infinite if the accumulator cannot hold it.
  [[nodiscard]] DR_FUNCTION double value() const {
    const auto narrowed = static_cast<float>(sum);
    return magnitude(narrowed) > largest_finite<float> ? narrowed : sum;
  }
};

template <>
struct Total<double> {
  double sum;
  /// What the additions have rounded away. It is always finite.
  double rest;

  /// Knuth's two-sum.
  DR_FUNCTION Total operator+(Total other) const {
    const double both = sum + other.sum;
    const double added = both - sum;
    const double lost = (sum - (both - added)) + (other.sum - added) + (rest + other.rest);
    return {both, magnitude(lost) <= largest_finite<double> ? lost : 0};
  }
  DR_FUNCTION Total operator*(double factor) const { return {sum * factor, rest * factor}; }

  [[nodiscard]] DR_FUNCTION double value() const { return sum + rest; }
};

template <class Accumulator>
struct SumRecord {
  using State = Total<Accumulator>;

  DR_FUNCTION static State identity() { return {}; }
  template <class Own>
  DR_FUNCTION static State from(double own, const Origin&) {
    return {own};
  }
  DR_FUNCTION static State merge(State a, State b) { return a + b; }
  DR_FUNCTION static double finish(State state, const Summary&) { return state.value(); }
};

template <class Sum>
struct MeanRecord {
  struct State {
    typename Sum::State total;
    u64 count;
  };

  DR_FUNCTION static State identity() { return {Sum::identity(), 0}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin& origin) {
    if constexpr (requires { own.count; }) {
      return {Sum::template from<Own>(own.total, origin), static_cast<u64>(own.count)};
    } else {
      return {Sum::template from<Own>(own, origin), origin.summary.count};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Sum::merge(a.total, b.total), a.count + b.count};
  }

  DR_FUNCTION static double finish(State state, const Summary& summary) {
    return Sum::finish(state.total, summary) / static_cast<double>(state.count);
  }
};

template <class Accumulator>
struct Norm2Record;

/// The squares may pass the accumulator's range.
template <>
struct Norm2Record<float> : SumRecord<float> {
  DR_FUNCTION static double finish(State state, const Summary&) {
    return platform::square_root(state.sum);
  }
};

template <>
struct Norm2Record<double> {
  /// As in DoubleNorm2.
  struct State {
    Total<double> small;
    Total<double> middle;
    Total<double> large;
  };

  DR_FUNCTION static State identity() { return {}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin&) {
    if constexpr (requires { own.middle; }) {
      return {{own.small}, {own.middle}, {own.large}};
    } else {
      return {{}, {own}, {}};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {a.small + b.small, a.middle + b.middle, a.large + b.large};
  }

  DR_FUNCTION static double finish(State state, const Summary& summary) {
    return DoubleNorm2::finish({state.small.value(), state.middle.value(), state.large.value()},
                               summary);
  }
};

}  // namespace dynreduce::kernels::states

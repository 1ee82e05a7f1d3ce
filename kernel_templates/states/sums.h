// The records that hold sums of floats.
#pragma once

#include "kernel_templates/ops/finishes.h"
#include "kernel_templates/ops/squares.h"
#include "kernel_templates/ops/whole_sums.h"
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

  [[nodiscard]] DR_FUNCTION double value() const { return sum; }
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

template <class Real>
struct SumRecord;

/// A double has the range for any sum of floats.
template <>
struct SumRecord<float> {
  using State = Total<float>;

  DR_FUNCTION static State identity() { return {}; }

  template <class Own, class OwnState>
  DR_FUNCTION static State from(OwnState own, const Origin&) {
    if constexpr (requires { own.magnitudes; }) {
      return {as_double(own.scaled())};
    } else {
      return {own};
    }
  }

  DR_FUNCTION static State merge(State a, State b) { return a + b; }

  DR_FUNCTION static Scaled<double, 1, float> finish(State state, const Summary&) {
    return {state.sum, 1};
  }
};

template <>
struct SumRecord<double> {
  /// The sum is plain + shrunk * overflow_guard.
  struct State {
    Total<double> plain;
    Total<double> shrunk;
  };

  DR_FUNCTION static State identity() { return {}; }

  template <class Own, class OwnState>
  DR_FUNCTION static State from(OwnState own, const Origin&) {
    if constexpr (requires { own.magnitudes; }) {
      return own.scaled().unit == 1 ? State{{own.sum}, {}} : State{{}, {own.sum}};
    } else {
      return {{own}, {}};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    const State both{a.plain + b.plain, a.shrunk + b.shrunk};
    if (is_finite(both.plain.value())) return both;
    return {{}, both.shrunk + a.plain * shrinking + b.plain * shrinking};
  }

  DR_FUNCTION static Scaled<double> finish(State state, const Summary&) {
    if (state.shrunk.value() == 0) return {state.plain.value(), 1};
    return {(state.shrunk + state.plain * shrinking).value(), overflow_guard};
  }

 private:
  static constexpr double shrinking = 1 / overflow_guard;
};

/// The plain sum's record.
template <class Real>
struct SignedSumRecord {
  using Sum = SumRecord<Real>;
  struct State {
    typename Sum::State total;
    /// Divided by overflow_guard. It leaves out the shards whose sums did not keep theirs.
    double magnitudes;
  };

  DR_FUNCTION static State identity() { return {}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin& origin) {
    State state{Sum::template from<Own>(own, origin), 0};
    if constexpr (requires { own.magnitudes; }) state.magnitudes = own.magnitudes;
    return state;
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Sum::merge(a.total, b.total), a.magnitudes + b.magnitudes};
  }

  DR_FUNCTION static SignedSum<double, Real> finish(State state, const Summary& summary) {
    const auto sum = Sum::finish(state.total, summary);
    return {sum, smaller(state.magnitudes * (overflow_guard / sum.unit), largest_finite<double>)};
  }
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

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return divided(Sum::finish(state.total, summary), state.count);
  }
};

/// With an f64 accumulator, shards of 64-bit integers may meet those of other types. The former are
/// summed apart, so that their mean is exact where they are alone.
template <class Sum>
struct MixedMeanRecord {
  using Reals = MeanRecord<Sum>;
  struct State {
    /// Its count is that of all elements.
    typename Reals::State reals;
    LongInteger<2> wholes;
  };

  DR_FUNCTION static State identity() { return {Reals::identity(), {}}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin& origin) {
    if constexpr (requires { own.words; }) {
      return {{Sum::identity(), origin.summary.count}, own};
    } else if constexpr (requires { own.total.words; }) {
      return {{Sum::identity(), static_cast<u64>(own.count)}, own.total};
    } else {
      return {Reals::template from<Own>(own, origin), {}};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Reals::merge(a.reals, b.reals), a.wholes + b.wholes};
  }

  DR_FUNCTION static Exact<Scaled<double>, false> finish(State state, const Summary& summary) {
    const Exact<double, true> wholes = state.wholes.result();
    const auto exact = divided(wholes, state.reals.count);
    Scaled<double> sum = Sum::finish(state.reals.total, summary);
    const bool only_wholes = sum.value == 0 && wholes.approximation != 0;
    if (wholes.approximation != 0) sum.value += wholes.approximation / sum.unit;
    return {divided(sum, state.reals.count), only_wholes && exact.fits, exact.negative, exact.bits,
            exact.fraction};
  }
};

template <class Real>
struct SquaresRecord;

template <>
struct SquaresRecord<float> : SumRecord<float> {
  DR_FUNCTION static Scaled<double, 2, float> finish(State state, const Summary&) {
    return {state.sum, 1};
  }
};

template <>
struct SquaresRecord<double> {
  /// As in DoubleSquares.
  struct State {
    Total<double> small;
    Total<double> middle;
    Total<double> large;
  };

  DR_FUNCTION static State identity() { return {}; }

  template <class Own, class OwnState>
  DR_FUNCTION static State from(OwnState own, const Origin&) {
    if constexpr (requires { own.middle; }) {
      return {{own.small}, {own.middle}, {own.large}};
    } else {
      return {{}, {own}, {}};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {a.small + b.small, a.middle + b.middle, a.large + b.large};
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return DoubleSquares::finish({state.small.value(), state.middle.value(), state.large.value()},
                                 summary);
  }
};

}  // namespace dynreduce::kernels::states

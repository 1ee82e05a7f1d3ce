// The records of weighted operations. Products are held as a sum of squares holds its terms.
#pragma once

#include "kernel_templates/ops/signed_products.h"
#include "kernel_templates/ops/weighted_long_means.h"
#include "kernel_templates/ops/weighted_variance.h"
#include "kernel_templates/states/binned.h"
#include "kernel_templates/states/sums.h"
#include "kernel_templates/states/wholes.h"

namespace dynreduce::kernels::states {

/// The weighted sum's record.
template <class Real>
struct SignedProductsRecord {
  using Sum = SquaresRecord<Real>;
  struct State {
    typename Sum::State total;
    /// Divided by 2^1200. It leaves out the products whose shards did not keep theirs.
    double magnitudes;
  };

  DR_FUNCTION static State identity() { return {}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin& origin) {
    if constexpr (requires { own.magnitudes; }) {
      return {Sum::template from<Own>(own.sums(), origin), own.large_magnitudes()};
    } else {
      return {Sum::template from<Own>(own, origin), 0};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Sum::merge(a.total, b.total), a.magnitudes + b.magnitudes};
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return with_magnitudes(Sum::finish(state.total, summary), state.magnitudes);
  }
};

template <class Sum>
struct WeightedMeanRecord : WeightedMean<Sum> {
  template <class Own, class OwnState>
  DR_FUNCTION static typename WeightedMean<Sum>::State from(OwnState own, const Origin& origin) {
    if constexpr (requires { own.low; }) {
      const auto high = from<Own>(own.high, origin);
      return {Sum::merge(high.products, Sum::template from<Own>(own.low, origin)), high.weights};
    } else {
      return {Sum::template from<Own>(own.products, origin),
              Sum::template from<Own>(own.weights, origin)};
    }
  }
};

/// As in MixedMeanRecord, the shards whose sums are exact are kept apart from the others.
template <class Sum>
struct MixedWeightedMeanRecord {
  using Reals = WeightedMeanRecord<Sum>;
  using Wholes = WholeWeightedMean;
  struct State {
    typename Reals::State reals;
    Wholes::State wholes;
  };

  DR_FUNCTION static State identity() { return {Reals::identity(), Wholes::identity()}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin& origin) {
    if constexpr (requires { own.products.words; }) {
      return {Reals::identity(), own};
    } else {
      return {Reals::template from<Own>(own, origin), Wholes::identity()};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Reals::merge(a.reals, b.reals), Wholes::merge(a.wholes, b.wholes)};
  }

  DR_FUNCTION static Exact<Scaled<double, 2>, false> finish(State state, const Summary& summary) {
    const Scaled<double, 2> products = Sum::finish(state.reals.products, summary);
    const Scaled<double, 2> weights = Sum::finish(state.reals.weights, summary);
    const auto exact = Wholes::finish(state.wholes, summary);
    const bool only_wholes = products.value == 0 && weights.value == 0;
    return {quotient(plus(products, state.wholes.products), plus(weights, state.wholes.weights)),
            only_wholes && exact.fits, exact.negative, exact.bits, exact.fraction};
  }

 private:
  DR_FUNCTION static Scaled<double, 2> plus(Scaled<double, 2> sum, LongInteger<3> wholes) {
    const double more = wholes.result().approximation;
    if (more == 0) return sum;
    if (sum.unit <= 1) return {sum.product() + more, 1};
    return {sum.value + more / sum.unit / sum.unit, sum.unit};
  }
};

template <class Real>
struct WeightedVarianceRecord {
  using Op = WeightedVariance<Real>;
  struct State {
    typename Op::State own;
    /// What merges have rounded away from the deviations and from the sum of the weights.
    double deviations_rest;
    double weights_rest;
  };

  DR_FUNCTION static State identity() { return {Op::identity(), 0, 0}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin&) {
    return {{own.moments, own.values, own.weights}, 0, 0};
  }

  DR_FUNCTION static State merge(State a, State b) {
    const Sums of_a = sums_at(a, b);
    const Sums of_b = sums_at(b, a);
    // Without their own deviations, the two give only those that lie between them.
    a.own.moments.deviations = b.own.moments.deviations = 0;
    auto both = Op::merge(a.own, b.own);
    const Total<double> deviations =
        of_a.deviations + of_b.deviations + Total<double>{both.moments.deviations};
    const Total<double> weights = of_a.weights + of_b.weights;
    both.moments.deviations = deviations.sum;
    both.moments.count = weights.sum;
    return {both, deviations.rest, weights.rest};
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    state.own.moments.deviations += state.deviations_rest;
    state.own.moments.count += state.weights_rest;
    return Op::finish(state.own, summary);
  }

 private:
  struct Sums {
    Total<double> deviations;
    Total<double> weights;
  };

  /// In the sizes that it will have once it is merged with the other.
  DR_FUNCTION static Sums sums_at(const State& state, const State& other) {
    const auto& own = state.own;
    const auto share = Op::share_of(own, Op::units_of(own, other.own));
    return {
        Total<double>{own.moments.deviations, state.deviations_rest} * share.values * share.values,
        Total<double>{own.moments.count, state.weights_rest} * share.weights};
  }
};

}  // namespace dynreduce::kernels::states

// The backward functions. With g for the gradient of the forward result, they give that of x:
//
//   softmax       y * (g - sum(g * y))
//   log_softmax   g - exp(y) * sum(g)
//   a norm        rstd * (g * w - mean(g * w) - z * mean(g * w * z)), where z = (x - mean) * rstd
//
// An RMS norm has neither the mean of x nor that of g * w.
#pragma once

#include "kernel_templates/common/portable_maths.h"
#include "kernel_templates/maps/mapper.h"
#include "kernel_templates/ops/gradient_sums.h"

namespace dynreduce::kernels {

template <class Mapping>
struct Backward {
  using Real = typename Mapping::Real;
  using Saved = typename Mapping::Saved;

  /// The sum of the reduction's operation with this number.
  template <int Number>
  DR_FUNCTION static auto statistic(auto state, const auto& given, const auto& /*origin*/) {
    using Total = GradientTotal<Real, Mapping::reproducible>;
    if constexpr (Mapping::Results::count == 1) {
      return Total::finish(state, given.summary());
    } else {
      return Total::finish(Number == 0 ? state.first : state.rest, given.summary());
    }
  }

  template <int Number>
  DR_FUNCTION static auto sum(auto state, const auto& given) {
    const auto total = statistic<Number>(state, given, 0);
    if constexpr (Mapping::reproducible) {
      return total.product();
    } else {
      return total;
    }
  }

  DR_FUNCTION static Real fused(Real a, Real b, Real c) {
    return multiply_add<Mapping::reproducible>(a, b, c);
  }
  DR_FUNCTION static Real gradient(const auto& arrays) {
    return Saved::template gradient<Real>(arrays);
  }
  DR_FUNCTION static Real result(const auto& arrays) {
    return Saved::template result<Real>(arrays);
  }
};

template <class Mapping>
struct SoftmaxBackward : Backward<Mapping> {
  using Base = Backward<Mapping>;
  using Real = typename Mapping::Real;
  struct Factors {
    Real sum;
  };

  DR_FUNCTION static Factors prepare(auto state, const auto& given) {
    return {static_cast<Real>(Base::template sum<0>(state, given))};
  }

  DR_FUNCTION static Real apply(Factors factors, const auto& arrays, const MapParameters&) {
    return Base::result(arrays) * (Base::gradient(arrays) - factors.sum);
  }
};

template <class Mapping>
struct LogSoftmaxBackward : SoftmaxBackward<Mapping> {
  using Base = Backward<Mapping>;
  using Real = typename Mapping::Real;

  DR_FUNCTION static Real apply(auto factors, const auto& arrays, const MapParameters&) {
    return Base::fused(probability(Base::result(arrays)), -factors.sum, Base::gradient(arrays));
  }

 private:
  /// The exponential flushes subnormals to 0, and the square of its root keeps them.
  DR_FUNCTION static Real probability(Real logarithm) {
    const Real root = root_of_exponential(logarithm);
    return root * root;
  }

  DR_FUNCTION static Real root_of_exponential(Real x) {
    constexpr bool single = is_same<Real, float>;
    if constexpr (single && platform::has_rough_exp2 && !Mapping::reproducible) {
      return platform::rough_exp2(x * 0.72134752F);
    } else {
      // Up to here its exponent field does not wrap, and the square overflows as it should.
      constexpr Real most = single ? 80 : 700;
      return portable_exponential<Real, Mapping::reproducible>(smaller(most, x * Real{0.5}));
    }
  }
};

/// Where the weight is steady, it stays out of the sums, which are then its gradient and the
/// bias's.
template <class Mapping>
struct NormBackward : Backward<Mapping> {
  using Base = Backward<Mapping>;
  using Real = typename Mapping::Real;
  using Saved = typename Mapping::Saved;
  static constexpr int parameters = Mapping::Results::count;
  struct Factors {
    Real mean_product;
    Real mean_gradient;
  };

  DR_FUNCTION static Factors prepare(auto state, const auto& given) {
    return {mean<0>(state, given), Saved::has_mean ? mean<1>(state, given) : 0};
  }

  DR_FUNCTION static Real apply(Factors factors, const auto& arrays, const MapParameters&) {
    Real gradient = Base::gradient(arrays);
    if constexpr (Saved::has_mean) gradient -= factors.mean_gradient;
    Real rest = Base::fused(Base::result(arrays), -factors.mean_product, gradient);
    if constexpr (Mapping::weight_array != 0 && !Saved::has_weight)
      rest *= real_of<Real, Mapping::weight_array>(arrays);
    return rest * real_of<Real, Saved::rstd_array>(arrays);
  }

  /// Adds an element's term to the gradient of its weight, or with the Number 1, of its bias.
  template <int Number>
  DR_FUNCTION static Real add_to_parameter(Real sum, const auto& arrays) {
    const Real given = real_of<Real, 0>(arrays);
    return Number == 0 ? Base::fused(given, Base::result(arrays), sum) : sum + given;
  }

 private:
  template <int Number>
  DR_FUNCTION static Real mean(auto state, const auto& given) {
    const auto sum = Base::template sum<Number>(state, given);
    const auto count = static_cast<decltype(+sum)>(given.totals.count);
    // A kernel that takes many rows then divides only once.
    return static_cast<Real>(Mapping::reproducible ? sum / count : sum * (1 / count));
  }
};

}  // namespace dynreduce::kernels

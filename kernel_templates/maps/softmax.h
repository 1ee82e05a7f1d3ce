// The functions that follow a logsumexp. None of them rounds that: they take the largest element
// off first, which is exact for those near it.
#pragma once

#include "kernel_templates/common/portable_maths.h"
#include "kernel_templates/maps/mapper.h"
#include "kernel_templates/ops/logsumexp.h"

namespace dynreduce::kernels {

template <class Mapping>
struct AfterLogSumExp {
  using Real = typename Mapping::Real;
  using Op = typename Mapping::Results::Operation;

  template <int Number>
  DR_FUNCTION static auto statistic(auto state, const auto& given, const auto& /*origin*/) {
    return Op::finish(state, given.summary());
  }

  /// As in PyTorch, every result is NaN where the largest element is infinite.
  DR_FUNCTION static Shares<Real> shares_of(auto state) {
    const Shares<Real> shares = Op::shares(state);
    return {shares.largest, is_finite(shares.largest) ? shares.rest : quiet_nan<Real>()};
  }

  DR_FUNCTION static Real logarithm_of_total(Shares<Real> shares) {
    if constexpr (Mapping::reproducible) return portable_logarithm_of_one_plus(shares.rest);
    return logarithm_of_one_plus(shares.rest);
  }
};

template <class Mapping>
struct Softmax : AfterLogSumExp<Mapping> {
  using Real = typename Mapping::Real;
  struct Factors {
    Real largest;
    Real scale;
  };

  DR_FUNCTION static Factors prepare(auto state, const auto& /*given*/) {
    const Shares<Real> shares = Softmax::shares_of(state);
    return {shares.largest, (lifts ? Real{0x1p-64} : 1) / (1 + shares.rest)};
  }

  /// The exponential flushes subnormals to 0, so its root is squared, and the product keeps them.
  DR_FUNCTION static Real apply(Factors factors, const auto& arrays, const MapParameters&) {
    if constexpr (lifts) return term(real_of<Real, 0>(arrays), factors.largest) * factors.scale;
    const Real root = root_of_exponential(real_of<Real, 0>(arrays) - factors.largest);
    return root * factors.scale * root;
  }

  /// The CPU keeps those subnormals more cheaply, with an exponential that is 2^64 times too large.
  static constexpr bool lifts = !DR_GPU && !Mapping::reproducible && is_same<Real, float>;

  DR_FUNCTION static Real term(Real x, Real largest)
    requires(lifts)
  {
    return portable_exponential<Real, false, 64>(x - largest);
  }

 private:
  DR_FUNCTION static Real root_of_exponential(Real x) {
    if constexpr (Mapping::reproducible) {
      return portable_exponential(x * Real{0.5});
    } else if constexpr (is_same<Real, float> && platform::has_rough_exp2) {
      return platform::rough_exp2(x * 0.72134752F);
    } else {
      return exponential(x * Real{0.5});
    }
  }
};

template <class Mapping>
struct LogSoftmax : AfterLogSumExp<Mapping> {
  using Real = typename Mapping::Real;
  struct Factors {
    Real largest;
    Real logarithm;
  };

  DR_FUNCTION static Factors prepare(auto state, const auto& /*given*/) {
    const Shares<Real> shares = LogSoftmax::shares_of(state);
    return {shares.largest, LogSoftmax::logarithm_of_total(shares)};
  }

  DR_FUNCTION static Real apply(Factors factors, const auto& arrays, const MapParameters&) {
    return (real_of<Real, 0>(arrays) - factors.largest) - factors.logarithm;
  }

  DR_FUNCTION static Real left_out() { return -infinity<Real>(); }
};

/// Array 1 has the targets.
template <class Mapping>
struct CrossEntropy : AfterLogSumExp<Mapping> {
  using Real = typename Mapping::Real;
  static constexpr bool has_no_map = true;
  struct Factors {
    u32 unused;
  };

  DR_FUNCTION static Factors prepare(auto /*state*/, const auto& /*given*/) { return {}; }

  template <int Number>
  DR_FUNCTION static auto statistic(auto state, const auto& given, const auto& origin) {
    if constexpr (Number == 0) {
      return loss(CrossEntropy::shares_of(state), given, origin);
    } else {
      return AfterLogSumExp<Mapping>::template statistic<0>(state, given, origin);
    }
  }

 private:
  template <int J>
  DR_FUNCTION static auto element(const auto& given, i64 offset) {
    using Element = typename Mapping::Arrays::template At<J>::Element;
    return widen(static_cast<const Element*>(given.bound.map.arrays[J])[offset]);
  }

  DR_FUNCTION static Real loss(Shares<Real> shares, const auto& given, const auto& origin) {
    const auto own = element<1>(given, origin.offsets[1]);
    const auto target = static_cast<i64>(own);
    const bool has_wrapped = !is_signed<decltype(+own)> && target < 0;
    if (target == given.template setting<i64>() && !has_wrapped) return 0;
    if (static_cast<u64>(target) >= given.totals.count) return quiet_nan<Real>();
    const auto x = static_cast<Real>(element<0>(given, origin.offsets[0] + target * origin.stride));
    return (shares.largest - x) + CrossEntropy::logarithm_of_total(shares);
  }
};

}  // namespace dynreduce::kernels

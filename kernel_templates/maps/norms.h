// The norm layers. Their spread may lie beyond the range of a Real, and so may its square or its
// inverse, so it is kept as a number and a power of two.
#pragma once

#include "kernel_templates/common/portable_maths.h"
#include "kernel_templates/maps/mapper.h"
#include "kernel_templates/ops/variance.h"

namespace dynreduce::kernels {

/// 1 / sqrt(spread + eps), which is `value * size.scale()`.
template <class Real>
struct InverseRoot {
  Real value;
  Size<Real> size;

  /// The spread is `scaled / own.scale()^2`.
  DR_FUNCTION static InverseRoot of(Real scaled, Size<Real> own, Real root_of_eps) {
    const Size<Real> of_eps = Size<Real>::of(root_of_eps).or_larger(Size<Real>::least());
    // Beside a spread of 0, eps must not be measured in the unit of huge elements.
    const Size<Real> size = scaled == 0 ? of_eps : own.or_larger(of_eps);
    const Real ratio = scaled == 0 ? 0 : own.over(size);
    const Real root = root_of_eps * size.scale();
    return {1 / platform::square_root(scaled * ratio * ratio + root * root), size};
  }
};

template <class Mapping>
struct NormLayer {
  using Real = typename Mapping::Real;
  using Op = typename Mapping::Results::Operation;

  DR_FUNCTION static Real fused(Real a, Real b, Real c) {
    return multiply_add<Mapping::reproducible>(a, b, c);
  }

  DR_FUNCTION static Real with_weight_and_bias(Real normal, const auto& arrays) {
    constexpr int weight = Mapping::weight_array;
    constexpr int bias = Mapping::bias_array;
    if constexpr (bias == 0) {
      return weight == 0 ? normal : normal * real_of<Real, weight>(arrays);
    } else if constexpr (weight == 0) {
      return normal + real_of<Real, bias>(arrays);
    } else {
      return fused(normal, real_of<Real, weight>(arrays), real_of<Real, bias>(arrays));
    }
  }
};

template <class Mapping>
struct RmsNorm : NormLayer<Mapping> {
  using Real = typename Mapping::Real;
  /// Their product is the inverse of the root. `lift` is 1 unless that is near an end of the range.
  struct Factors {
    Real lift;
    Real scale;
  };

  DR_FUNCTION static Factors prepare(auto state, const auto& given) {
    const auto inverse = inverse_root(state, given);
    constexpr Real large = largest_finite<Real> / 16;
    const auto whole = static_cast<Real>(inverse.value * inverse.size.scale());
    const Real lowering = whole > large ? 0x1p-64 : whole < 1 / large ? 4 : 1;
    const Real lift = whole > large ? 0x1p64 : whole < 1 / large ? 0.25 : 1;
    return {lift, static_cast<Real>(inverse.value * lowering * inverse.size.scale())};
  }

  DR_FUNCTION static Real apply(Factors factors, const auto& arrays, const MapParameters&) {
    return RmsNorm::with_weight_and_bias(real_of<Real, 0>(arrays) * factors.lift * factors.scale,
                                         arrays);
  }

  template <int Number>
  DR_FUNCTION static auto statistic(auto state, const auto& given, const auto& /*origin*/) {
    const auto inverse = inverse_root(state, given);
    return inverse.value * inverse.size.scale();
  }

 private:
  DR_FUNCTION static auto inverse_root(auto state, const auto& given) {
    const auto sum = with_unit(RmsNorm::Op::finish(state, given.summary()));
    using Own = decltype(+sum.value);
    // Divided by the count, a small float could become subnormal.
    const bool small = is_same<Own, float> && sum.value < 0x1p-64F;
    const Own mean = sum.value * (small ? 0x1p32F : 1) / static_cast<Own>(given.totals.count);
    return InverseRoot<Own>::of(mean, {sum.unit * (small ? 0x1p-15F : 2)},
                                static_cast<Own>(given.template setting<double>()));
  }

  template <class Sum>
  DR_FUNCTION static auto with_unit(Sum sum) {
    if constexpr (requires { sum.unit; }) {
      return sum;
    } else {
      return Scaled<Sum, 2>{sum, 1};
    }
  }
};

template <class Mapping>
struct LayerNorm : NormLayer<Mapping> {
  using Real = typename Mapping::Real;
  using Element = typename Mapping::Arrays::template At<0>::Element;
  struct Factors {
    /// The power of two by which the reduction has multiplied the elements.
    Real lift;
    Real mean;
    Real scale;
    /// What the rest of the mean adds to a result, or for 64-bit integers, to a deviation.
    Real shift;
  };

  DR_FUNCTION static Factors prepare(auto state, const auto& given) {
    const auto moments = LayerNorm::Op::moments(state, given.summary());
    const auto inverse = inverse_root(moments, given);
    // Constant data has deviations of 0, which an overflowing ratio would turn into NaN.
    const auto ratio = moments.variance == 0 ? 1 : moments.size.power * (inverse.size.scale() / 2);
    const auto scale = static_cast<Real>(inverse.value * ratio);
    // Small integers beside floats have their moments in f64, and are mapped in f32.
    const auto mean = static_cast<Real>(moments.mean);
    auto rest = moments.mean_rest;
    if constexpr (sizeof rest > sizeof mean) rest += moments.mean - mean;
    return {static_cast<Real>(moments.size.scale()), mean, scale,
            static_cast<Real>(-rest) * (is_long_integer<Element> ? 1 : scale)};
  }

  DR_FUNCTION static Real apply(Factors factors, const auto& arrays, const MapParameters&) {
    const Real deviation = LayerNorm::fused(real_of<Real, 0>(arrays), factors.lift, -factors.mean);
    Real normal = LayerNorm::fused(deviation, factors.scale, factors.shift);
    if constexpr (is_long_integer<Element>) {
      const Real lost = lost_in_rounding(of_array<0>(arrays)) * factors.lift;
      normal = (deviation + (lost + factors.shift)) * factors.scale;
    }
    return LayerNorm::with_weight_and_bias(normal, arrays);
  }

  /// The mean, the inverse of the root, and the variance.
  template <int Number>
  DR_FUNCTION static auto statistic(auto state, const auto& given, const auto& /*origin*/) {
    const auto moments = LayerNorm::Op::moments(state, given.summary());
    using Own = decltype(+moments.mean);
    const Own unit = moments.size.power / 2;
    if constexpr (Number == 0) {
      const Own mean = moments.mean + moments.mean_rest;
      return Scaled<Own>{is_nan(moments.variance) ? moments.variance : mean, unit};
    } else if constexpr (Number == 1) {
      const auto inverse = inverse_root(moments, given);
      return inverse.value * inverse.size.scale();
    } else {
      return Scaled<Own, 2>{moments.variance, unit};
    }
  }

 private:
  template <class Own>
  DR_FUNCTION static InverseRoot<Own> inverse_root(const Moments<Own>& moments, const auto& given) {
    return InverseRoot<Own>::of(moments.variance, moments.size,
                                static_cast<Own>(given.template setting<double>()));
  }
};

}  // namespace dynreduce::kernels

#pragma once

#include "kernel_templates/common/portable_maths.h"
#include "kernel_templates/maps/mapper.h"

namespace dynreduce::kernels {

template <class Mapping>
struct Quantize {
  using Real = typename Mapping::Real;
  /// A tiny divisor has no inverse, so it and the elements are lifted by a power of two.
  struct Factors {
    Real lift;
    Real divisor;
    Real inverse;
  };

  DR_FUNCTION static Factors prepare(auto absmax, const auto& /*given*/) {
    const Real scale = scale_for(absmax);
    if constexpr (!divides_by_inverse) return {1, scale, 0};
    const Real lift = scale < 0x1p-64F ? 0x1p64F : 1;
    return {lift, smaller(largest_finite<Real>, scale * lift), 1 / (scale * lift)};
  }

  DR_FUNCTION static Real apply(Factors factors, const auto& arrays, const MapParameters&) {
    const Real x = real_of<Real, 0>(arrays);
    if constexpr (!divides_by_inverse) return x / factors.divisor;
    // Many quotients lie on a tie between two results, so the last bit is corrected.
    const Real lifted = x * factors.lift;
    const Real rough = lifted * factors.inverse;
    const Real excess = multiply_add<Mapping::reproducible>(rough, factors.divisor, -lifted);
    return multiply_add<Mapping::reproducible>(-excess, factors.inverse, rough);
  }

  template <int Number>
  DR_FUNCTION static float statistic(auto absmax, const auto& /*given*/, const auto& /*origin*/) {
    return scale_for(absmax);
  }

 private:
  /// A GPU takes ten instructions to divide. For the same bits, the CPU then takes the same steps.
  static constexpr bool divides_by_inverse = DR_GPU || Mapping::reproducible;

  DR_FUNCTION static constexpr Real largest_result() {
    if constexpr (is_integer<typename Mapping::Out>) {
      return 127;
    } else {
      return static_cast<Real>(Mapping::Out::Format::largest);
    }
  }

  /// It never underflows to 0, which would lose the elements altogether.
  DR_FUNCTION static float scale_for(auto absmax) {
    const auto scale = static_cast<float>(static_cast<Real>(absmax) / largest_result());
    return absmax == 0 ? 1 : larger(0x1p-149F, scale);
  }
};

}  // namespace dynreduce::kernels

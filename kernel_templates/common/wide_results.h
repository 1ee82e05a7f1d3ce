// Results that one number of the accumulator's type cannot hold. An operation's finish may return
// these, and convert.h takes them to the output's type.
#pragma once

#include "kernel_templates/common/elements.h"

namespace dynreduce::kernels {

/// The number value * unit^Power, where the unit is a power of two. Its roundings so far were those
/// of the type Rounded.
template <class Real, int Power = 1, class Rounded = Real>
struct Scaled {
  Real value;
  Real unit;

  template <class Wider = Real>
  [[nodiscard]] DR_FUNCTION Wider product() const {
    const Wider once = static_cast<Wider>(value) * unit;
    return Power == 2 ? once * unit : once;
  }

  /// Roundings must not carry a result that fits, such as the mean of the largest numbers, over the
  /// end of the range. So it stays within `most` if they can explain the excess. They may amount to
  /// a small share of `magnitudes`, which is the value's own unless terms have cancelled.
  [[nodiscard]] DR_FUNCTION Real held_within(Real most, Real magnitudes) const {
    constexpr Real share = sizeof(Rounded) == 4 ? 0x1p-18 : 0x1p-45;
    const Scaled least{platform::fused(magnitudes, -share, magnitude(value)), unit};
    const Real held = larger(smaller(product(), most), -most);
    return least.product() <= most ? held : product();
  }
};

/// For exponents far beyond a double's.
template <class Rounded>
DR_FUNCTION Scaled<double, 2, Rounded> times_power_of_two(double value, i32 exponent) {
  const i32 half = smaller(larger(exponent / 2, -900), 900);
  return {value * power_of_two(smaller(larger(exponent - 2 * half, -600), 600)),
          power_of_two(half)};
}

/// A sum whose terms may have cancelled, and the sum of their magnitudes in the same unit.
template <class Real, class Rounded = Real, int Power = 1>
struct SignedSum {
  Scaled<Real, Power, Rounded> sum;
  Real magnitudes;
};

/// A result of integers, whose whole part may have more digits than a double. With Whole, it has no
/// fraction. The approximation is a double or a Scaled one.
template <class Approximation, bool Whole>
struct Exact {
  Approximation approximation;
  /// Whether the whole part lies from -2^63 to 2^64 - 1. If not, only the approximation counts.
  bool fits;
  bool negative;
  /// The low bits of the whole part, in two's complement.
  u64 bits;
  /// It has the result's sign, and only decides how the whole part is rounded.
  double fraction = 0;
};

}  // namespace dynreduce::kernels

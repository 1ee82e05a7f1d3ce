// Elements that change no result. A kernel that fills its tiles up with one needs no masks.
#pragma once

#include "kernel_templates/common/elements.h"

namespace dynreduce::kernels {

/// `least` and `greatest` are the ends of the element type's range, infinite where it has that.
enum class Padding { none, zero, one, least, greatest, minus_infinity, nan };

template <class Element>
struct FloatFormat {
  static constexpr int bits = 8 * sizeof(Element);
  static constexpr int fraction_bits = is_same<Element, F8E5M2>   ? 2
                                       : is_same<Element, F8E4M3> ? 3
                                       : is_same<Element, BF16>   ? 7
                                       : is_same<Element, F16>    ? 10
                                       : is_same<Element, float>  ? 23
                                                                  : bits - 12;
  static constexpr u64 sign = u64{1} << (bits - 1);
  static constexpr u64 nan = sign - 1;
  static constexpr u64 one = nan >> (fraction_bits + 1) << fraction_bits;
  static constexpr u64 greatest =
      is_same<Element, F8E4M3> ? nan - 1 : nan >> fraction_bits << fraction_bits;
};

template <class Element>
DR_FUNCTION constexpr bool can_pad_with(Padding padding) {
  if (padding == Padding::minus_infinity) return !is_integer<Element> && !is_same<Element, F8E4M3>;
  return padding != Padding::none;
}

/// The element's bits, or zero if there is no such element.
template <class Element>
DR_FUNCTION constexpr u64 padding_bits(Padding padding) {
  if (!can_pad_with<Element>(padding) || padding == Padding::zero) return 0;
  if constexpr (is_integer<Element>) {
    const u64 greatest = ~u64{0} >> (64 - 8 * sizeof(Element) + (is_signed<Element> ? 1 : 0));
    if (padding == Padding::least) return is_signed<Element> ? greatest + 1 : 0;
    return padding == Padding::one ? 1 : greatest;
  } else {
    using Format = FloatFormat<Element>;
    if (padding == Padding::one) return Format::one;
    if (padding == Padding::nan) return Format::nan;
    return padding == Padding::greatest ? Format::greatest : Format::sign | Format::greatest;
  }
}

}  // namespace dynreduce::kernels

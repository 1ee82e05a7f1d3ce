// Elements that change no result. A kernel that fills its tiles up with one needs no masks.
#pragma once

#include "kernel_templates/common/elements.h"

namespace dynreduce::kernels {

/// `least` and `greatest` are the ends of the element type's range, infinite where it has that.
enum class Padding { none, zero, one, least, greatest, minus_infinity, nan };

template <class Element>
DR_FUNCTION constexpr bool can_pad_with(Padding padding) {
  if constexpr (!is_integer<Element>) {
    if (padding == Padding::minus_infinity) return FormatOf<Element>::has_infinity;
  } else if (padding == Padding::minus_infinity) {
    return false;
  }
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
    using Format = FormatOf<Element>;
    if (padding == Padding::one) return Format::one;
    if (padding == Padding::nan) return Format::nan;
    return padding == Padding::greatest ? Format::greatest : Format::sign | Format::greatest;
  }
}

}  // namespace dynreduce::kernels

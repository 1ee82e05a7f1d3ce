// Loads a block of neighbouring elements as the values that operations see.
#pragma once

#include "kernel_templates/common/elements.h"
#include "kernel_templates/cpu/geometry.h"
#include "kernel_templates/platform/host_vectors.h"

namespace dynreduce::kernels::cpu {

using platform::Vector;

/// An integer with the bits of an element, signed if it is to be extended by its sign.
template <class Element>
using RawOf = If<is_signed<Element>, Element,
                 If<sizeof(Element) == 1, u8, If<sizeof(Element) == 2, u16, BitsOf<Element>>>>;

/// widen() for a register of elements. Only the bits of the result matter, not its type.
template <class Element, int N>
DR_FUNCTION auto widen_all(Vector<RawOf<Element>, N> raw) {
  using Halves = Vector<u16, N>;
  if constexpr (sizeof(Element) >= 4) {
    return raw;
  } else if constexpr (is_same<Element, F16>) {
    return platform::halves_to_floats<N>(raw);
  } else if constexpr (is_same<Element, BF16>) {
    return platform::extended<u16, N>(raw) << 16;
  } else if constexpr (is_same<Element, F8E5M2>) {
    return platform::halves_to_floats<N>(__builtin_convertvector(raw, Halves) << 8);
  } else if constexpr (is_same<Element, F8E4M3>) {
    const auto bits = __builtin_convertvector(raw, Halves);
    const Halves nan = platform::bit_cast<Halves>((bits & 0x7f) == 0x7f) & 0x4000;
    return platform::halves_to_floats<N>((bits & 0x80) << 8 | (bits & 0x7f) << 7 | nan) * 256;
  } else if constexpr (is_small_float<Element>) {
    const auto bits = platform::bit_cast<Pack<u32, N>>(platform::extended<RawOf<Element>, N>(raw));
    Pack<float, N> values;
    DR_EACH_LANE
    for (int i = 0; i < N; ++i) values.at[i] = Element::Format::widened(bits.at[i]);
    return values;
  } else if constexpr (is_same<Element, Bool>) {
    return (platform::extended<u8, N>(raw) != 0) & 1;
  } else {
    return platform::extended<RawOf<Element>, N>(raw);
  }
}

/// With Masked, the elements whose bits are clear in `mask` give 0.
template <bool Masked, class Element>
DR_FUNCTION void load_register(ValueOf<Element>* values, const Element* from, u32 mask) {
  constexpr int count = platform::register_bytes / sizeof(ValueOf<Element>);
  using Raw = RawOf<Element>;
  Vector<Raw, count> raw;
  if constexpr (Masked) {
    raw = platform::load_masked<Raw, count>(from, mask);
  } else {
    raw = platform::load_vector<Vector<Raw, count>>(from);
  }
  using Values = Vector<ValueOf<Element>, count>;
  *reinterpret_cast<Values*>(values) = platform::bit_cast<Values>(widen_all<Element, count>(raw));
}

template <bool Masked, class Element>
DR_FUNCTION void load_block(ValueOf<Element>* values, const Element* from, u32 mask) {
  constexpr int count = platform::register_bytes / sizeof(ValueOf<Element>);
  DR_UNROLL for (int first = 0; first < block_lanes; first += count)
    load_register<Masked>(values + first, from + first, mask >> first);
}

template <class Element>
DR_FUNCTION void fill_block(ValueOf<Element>* values, Element element) {
  const ValueOf<Element> value = widen(element);
  DR_EACH_LANE
  for (int i = 0; i < block_lanes; ++i) values[i] = value;
}

}  // namespace dynreduce::kernels::cpu

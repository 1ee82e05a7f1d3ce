// A kernel reads the input, which is array 0, and any operands. Their types differ, so what belongs
// to one array is picked by a number that is known at compile time.
#pragma once

#include "kernel_templates/common/elements.h"
#include "kernel_templates/common/reading.h"

namespace dynreduce::kernels {

template <class ElementType, Reading How>
struct Array {
  using Element = ElementType;
  static constexpr Reading reading = How;
};

template <int J, class... Each>
struct Nth;
template <int J, class First, class... Rest>
struct Nth<J, First, Rest...> : Nth<J - 1, Rest...> {};
template <class First, class... Rest>
struct Nth<0, First, Rest...> : First {};

template <class... Each>
struct Arrays {
  static constexpr int count = sizeof...(Each);
  template <int J>
  using At = Nth<J, Each...>;
};

/// An Of<J> for each J below Count. It has no empty member to hide with [[no_unique_address]],
/// since ROCm 5.2 then drops the loads of whole kernels.
template <template <int> class Of, int Count>
struct PerArray {
  PerArray<Of, Count - 1> earlier;
  Of<Count - 1> last;
};
template <template <int> class Of>
struct PerArray<Of, 1> {
  Of<0> last;
};

template <int J, template <int> class Of, int Count>
DR_FUNCTION Of<J>& of_array(PerArray<Of, Count>& all) {
  if constexpr (J == Count - 1) {
    return all.last;
  } else {
    return of_array<J>(all.earlier);
  }
}
template <int J, template <int> class Of, int Count>
DR_FUNCTION const Of<J>& of_array(const PerArray<Of, Count>& all) {
  return of_array<J>(const_cast<PerArray<Of, Count>&>(all));
}

/// Calls `visit.operator()<J>()` for each J below Count.
template <int Count, int J = 0, class Visit>
DR_FUNCTION void each_array(const Visit& visit) {
  if constexpr (J < Count) visit.template operator()<J>();
  if constexpr (J + 1 < Count) each_array<Count, J + 1>(visit);
}

}  // namespace dynreduce::kernels

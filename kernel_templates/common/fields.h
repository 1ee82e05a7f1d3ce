#pragma once

#include "kernel_templates/platform/platform.h"

namespace dynreduce::kernels {

/// Calls `visit` for each number in a value. A struct of more than six members counts as one.
template <class T, class Visit>
DR_FUNCTION void each_field(T& value, Visit& visit);

template <class T, int N, class Visit>
DR_FUNCTION void each_field(T (&values)[N], Visit& visit) {
  DR_UNROLL for (int i = 0; i < N; ++i)
    each_field(values[i], visit);
}

template <class Visit, class... Members>
DR_FUNCTION void each_field_of_all(Visit& visit, Members&... members) {
  (each_field(members, visit), ...);
}

template <class T, class Visit>
DR_FUNCTION void each_field(T& value, Visit& visit) {
  if constexpr (!__is_class(T) || requires { T{{}, {}, {}, {}, {}, {}, {}}; }) {
    visit(value);
  } else if constexpr (requires { T{{}, {}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e, f] = value;
    each_field_of_all(visit, a, b, c, d, e, f);
  } else if constexpr (requires { T{{}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e] = value;
    each_field_of_all(visit, a, b, c, d, e);
  } else if constexpr (requires { T{{}, {}, {}, {}}; }) {
    auto& [a, b, c, d] = value;
    each_field_of_all(visit, a, b, c, d);
  } else if constexpr (requires { T{{}, {}, {}}; }) {
    auto& [a, b, c] = value;
    each_field_of_all(visit, a, b, c);
  } else if constexpr (requires { T{{}, {}}; }) {
    auto& [a, b] = value;
    each_field_of_all(visit, a, b);
  } else {
    auto& [a] = value;
    each_field(a, visit);
  }
}

}  // namespace dynreduce::kernels

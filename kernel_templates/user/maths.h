// All that a user's text may name, as docs/user-operations.md promises it.
#pragma once

#include "kernel_templates/common/portable_maths.h"
#include "kernel_templates/user/library.h"

#ifndef DR_REPRODUCIBLE
#define DR_REPRODUCIBLE 0
#endif

namespace dynreduce::kernels {

/// Integers become double, unless a float stands beside them.
template <class A, class B = A>
using RealOf = If<is_same<decltype(A{} + B{}), float>, float, double>;

template <class Real>
DR_FUNCTION Real for_inexact_function(Real x) {
  static_assert(sizeof(Real) == 0 || !DR_REPRODUCIBLE,
                "the last bits of this function differ between devices, so reproducible mode lacks "
                "it; it has abs, min, max, sqrt, exp, log, floor, ceil, trunc, rint and copysign");
  return x;
}

}  // namespace dynreduce::kernels

namespace dynreduce::user {

using kernels::i32;
using kernels::i64;
using kernels::u32;
using kernels::u64;

DR_FUNCTION float infinity() { return kernels::infinity<float>(); }
DR_FUNCTION float nan() { return kernels::quiet_nan<float>(); }

template <class T>
DR_FUNCTION bool isnan(T x) {
  return x != x;
}
template <class T>
DR_FUNCTION bool isinf(T x) {
  return kernels::magnitude(static_cast<kernels::RealOf<T>>(x)) == infinity();
}
template <class T>
DR_FUNCTION bool isfinite(T x) {
  return kernels::magnitude(static_cast<kernels::RealOf<T>>(x)) < infinity();
}

template <class T>
DR_FUNCTION auto abs(T x) {
  if constexpr (kernels::is_same<T, kernels::RealOf<T>>) {
    return kernels::magnitude(x);
  } else {
    return static_cast<decltype(+x)>(x < 0 ? 0 - static_cast<u64>(x) : x);
  }
}

/// A NaN wins, and of two that are equal the first, on every device.
template <class A, class B>
DR_FUNCTION auto min(A a, B b) {
  return (b < a) | (b != b) ? +b : +a;
}
template <class A, class B>
DR_FUNCTION auto max(A a, B b) {
  return (b > a) | (b != b) ? +b : +a;
}

template <class T>
DR_FUNCTION auto sqrt(T x) {
  return kernels::platform::square_root(static_cast<kernels::RealOf<T>>(x));
}

template <class A, class B>
DR_FUNCTION auto copysign(A size, B sign) {
  using Real = kernels::RealOf<A, B>;
  return kernels::library::copysign(static_cast<Real>(size), static_cast<Real>(sign));
}

template <class A, class B>
DR_FUNCTION auto pow(A base, B exponent) {
  using Real = kernels::RealOf<A, B>;
  return kernels::library::pow(kernels::for_inexact_function<Real>(base),
                               static_cast<Real>(exponent));
}

// NOLINTBEGIN(bugprone-macro-parentheses): `checked` is a template's name.
#define DR_USER_FUNCTION(name, checked)                            \
  template <class T>                                               \
  DR_FUNCTION auto name(T x) {                                     \
    return kernels::library::name(checked<kernels::RealOf<T>>(x)); \
  }
DR_USER_FUNCTION(floor, static_cast)
DR_USER_FUNCTION(ceil, static_cast)
DR_USER_FUNCTION(trunc, static_cast)
DR_USER_FUNCTION(rint, static_cast)
DR_USER_FUNCTION(exp2, kernels::for_inexact_function)
DR_USER_FUNCTION(expm1, kernels::for_inexact_function)
DR_USER_FUNCTION(log2, kernels::for_inexact_function)
DR_USER_FUNCTION(log10, kernels::for_inexact_function)
DR_USER_FUNCTION(log1p, kernels::for_inexact_function)
DR_USER_FUNCTION(sin, kernels::for_inexact_function)
DR_USER_FUNCTION(cos, kernels::for_inexact_function)
DR_USER_FUNCTION(tanh, kernels::for_inexact_function)
DR_USER_FUNCTION(erf, kernels::for_inexact_function)
#undef DR_USER_FUNCTION
// NOLINTEND(bugprone-macro-parentheses)

// A call into the C library keeps a loop from being vectorised, so the CPU takes the straight-line
// forms of these two for floats in any mode.

template <class T>
DR_FUNCTION auto exp(T x) {
  const auto real = static_cast<kernels::RealOf<T>>(x);
  if constexpr (DR_REPRODUCIBLE || (!DR_GPU && kernels::is_same<T, float>))
    return kernels::straight_exp<DR_REPRODUCIBLE>(real);
  return kernels::library::exp(real);
}

template <class T>
DR_FUNCTION auto log(T x) {
  const auto real = static_cast<kernels::RealOf<T>>(x);
  if constexpr (DR_REPRODUCIBLE || (!DR_GPU && kernels::is_same<T, float>))
    return kernels::straight_log<DR_REPRODUCIBLE>(real);
  return kernels::library::log(real);
}

}  // namespace dynreduce::user

// Around a user's text, whose functions carry no marks. NVRTC takes them for device code by itself,
// and GCC inlines them because of DR_FLATTEN.
#if defined(__AMDGCN__)
#define DR_USER_TEXT_BEGIN _Pragma("clang force_cuda_host_device begin")
#define DR_USER_TEXT_END _Pragma("clang force_cuda_host_device end")
#elif defined(__clang__) && !defined(__CUDACC__)
#define DR_USER_TEXT_BEGIN \
  _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")
#define DR_USER_TEXT_END _Pragma("clang attribute pop")
#else
#define DR_USER_TEXT_BEGIN
#define DR_USER_TEXT_END
#endif

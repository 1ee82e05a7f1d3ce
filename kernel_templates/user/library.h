// Each platform's elementary functions, under one set of names. Their last bits differ.
#pragma once

#include "kernel_templates/common/elements.h"

// How this compiler spells a function for float and for double, and whether it must be declared.
#if !defined(DR_CUSTOM_PLATFORM) && (defined(__CUDACC__) || defined(__CUDACC_RTC__))
#define DR_LIBRARY_FLOAT(name) ::name##f
#define DR_LIBRARY_DOUBLE(name) ::name
#define DR_LIBRARY_DECLARE(name, ...)
#elif !defined(DR_CUSTOM_PLATFORM) && defined(__AMDGCN__)
#define DR_LIBRARY_FLOAT(name) __ocml_##name##_f32
#define DR_LIBRARY_DOUBLE(name) __ocml_##name##_f64
#define DR_LIBRARY_DECLARE(name, floats, doubles)                      \
  extern "C" __attribute__((device)) float __ocml_##name##_f32 floats; \
  extern "C" __attribute__((device)) double __ocml_##name##_f64 doubles;
#else
#define DR_LIBRARY_FLOAT(name) __builtin_##name##f
#define DR_LIBRARY_DOUBLE(name) __builtin_##name
#define DR_LIBRARY_DECLARE(name, ...)
#endif

#define DR_LIBRARY_OF_ONE(name)                                            \
  DR_LIBRARY_DECLARE(name, (float), (double))                              \
  namespace dynreduce::kernels::library {                                  \
  DR_FUNCTION float name(float x) { return DR_LIBRARY_FLOAT(name)(x); }    \
  DR_FUNCTION double name(double x) { return DR_LIBRARY_DOUBLE(name)(x); } \
  }

#define DR_LIBRARY_OF_TWO(name)                                                         \
  DR_LIBRARY_DECLARE(name, (float, float), (double, double))                            \
  namespace dynreduce::kernels::library {                                               \
  DR_FUNCTION float name(float x, float y) { return DR_LIBRARY_FLOAT(name)(x, y); }     \
  DR_FUNCTION double name(double x, double y) { return DR_LIBRARY_DOUBLE(name)(x, y); } \
  }

DR_LIBRARY_OF_ONE(floor)
DR_LIBRARY_OF_ONE(ceil)
DR_LIBRARY_OF_ONE(trunc)
DR_LIBRARY_OF_ONE(rint)
DR_LIBRARY_OF_TWO(copysign)
DR_LIBRARY_OF_ONE(exp)
DR_LIBRARY_OF_ONE(exp2)
DR_LIBRARY_OF_ONE(expm1)
DR_LIBRARY_OF_ONE(log)
DR_LIBRARY_OF_ONE(log2)
DR_LIBRARY_OF_ONE(log10)
DR_LIBRARY_OF_ONE(log1p)
DR_LIBRARY_OF_ONE(sin)
DR_LIBRARY_OF_ONE(cos)
DR_LIBRARY_OF_ONE(tanh)
DR_LIBRARY_OF_ONE(erf)
DR_LIBRARY_OF_TWO(pow)

// A call into the C library keeps a loop from being vectorised, so the CPU has the two commonest in
// straight-line code.
namespace dynreduce::kernels::library {

inline constexpr float ln2_leading = 0x1.62e4p-1F;
inline constexpr float ln2_rest = 1.4286068203e-6F;

DR_FUNCTION float straight_exp(float x) {
  constexpr float rounder = 0x1.8p23F;
  const float held = larger(smaller(x, 89.0F), -104.0F);
  const float twos = (held * 1.442695041F + rounder) - rounder;
  const float rest = (held - twos * ln2_leading) - twos * ln2_rest;
  float series = 1.0F / 5040;
  series = platform::fused(series, rest, 1.0F / 720);
  series = platform::fused(series, rest, 1.0F / 120);
  series = platform::fused(series, rest, 1.0F / 24);
  series = platform::fused(series, rest, 1.0F / 6);
  series = platform::fused(series, rest, 0.5F);
  series = 1 + platform::fused(series, rest * rest, rest);
  // In two steps, since the result may be subnormal or overflow.
  const i32 half = static_cast<i32>(twos) >> 1;
  const i32 other = static_cast<i32>(twos) - half;
  const float result = series * platform::bit_cast<float>((half + 127) << 23) *
                       platform::bit_cast<float>((other + 127) << 23);
  return is_nan(x) ? x : result;
}

DR_FUNCTION float straight_log(float x) {
  constexpr u32 root_of_half = 0x3f3504f3;
  const bool subnormal = x < 0x1p-126F;
  const u32 bits = platform::bit_cast<u32>(x * (subnormal ? 0x1p24F : 1)) - root_of_half;
  const auto twos = static_cast<float>((static_cast<i32>(bits) >> 23) - (subnormal ? 24 : 0));
  const float excess = platform::bit_cast<float>((bits & 0x7fffff) + root_of_half) - 1;
  // log(1 + e) = 2 atanh(r) with r = e / (2 + e), and 2r = e - re.
  const float ratio = excess / (2 + excess);
  const float square = ratio * ratio;
  float series = 2.0F / 9;
  series = platform::fused(series, square, 2.0F / 7);
  series = platform::fused(series, square, 2.0F / 5);
  series = platform::fused(series, square, 2.0F / 3);
  const float small = platform::fused(ratio, series * square - excess, twos * ln2_rest);
  const float result = platform::fused(twos, ln2_leading, excess + small);
  const float at_zero = x == 0 ? -infinity<float>() : quiet_nan<float>();
  const float positive = x <= largest_finite<float> ? result : x;
  return x > 0 ? positive : at_zero;
}

}  // namespace dynreduce::kernels::library

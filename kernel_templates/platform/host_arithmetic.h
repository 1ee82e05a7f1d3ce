// The arithmetic of nvidia.h for the host compiler, written so that loops over it vectorise.
#pragma once

#include "kernel_templates/common/integers.h"

#define DR_FUNCTION __attribute__((always_inline)) inline
#define DR_UNROLL _Pragma("GCC unroll 64")
#define DR_ROLLED _Pragma("GCC unroll 1")

// So that a user's functions are inlined whatever their size.
#ifdef DR_USER_TEXT
#define DR_FLATTEN __attribute__((flatten))
#else
#define DR_FLATTEN
#endif

namespace dynreduce::kernels::platform {

template <class To, class From>
DR_FUNCTION To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

DR_FUNCTION u32 high_product(u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }
DR_FUNCTION u64 high_product(u64 a, u64 b) {
  return static_cast<u64>(static_cast<__uint128_t>(a) * b >> 64);
}

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
DR_FUNCTION float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
DR_FUNCTION double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
#else
// The library's emulation is far too slow for results that do not rely on the single rounding.
DR_FUNCTION float fused(float a, float b, float c) { return a * b + c; }
DR_FUNCTION double fused(double a, double b, double c) { return a * b + c; }
#endif

#define DR_HAS_ALWAYS_FUSED
/// Where `fused` may round twice, this does not.
DR_FUNCTION float always_fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
DR_FUNCTION double always_fused(double a, double b, double c) { return __builtin_fma(a, b, c); }

DR_FUNCTION float magnitude(float x) { return __builtin_fabsf(x); }
DR_FUNCTION double magnitude(double x) { return __builtin_fabs(x); }
DR_FUNCTION float square_root(float x) { return __builtin_sqrtf(x); }
DR_FUNCTION double square_root(double x) { return __builtin_sqrt(x); }
DR_FUNCTION float logarithm(float x) { return __builtin_logf(x); }
DR_FUNCTION double logarithm(double x) { return __builtin_log(x); }
DR_FUNCTION float rough_quotient(float a, float b) { return a / b; }

inline constexpr bool has_rough_exp2 = false;
float rough_exp2(float x);

DR_FUNCTION float larger_number(float a, float b) { return (a > b) | (b != b) ? a : b; }
DR_FUNCTION float smaller_number(float a, float b) { return (a < b) | (b != b) ? a : b; }
DR_FUNCTION float larger_or_nan(float a, float b) { return !(a <= b) & (b == b) ? a : b; }
DR_FUNCTION float smaller_or_nan(float a, float b) { return !(a >= b) & (b == b) ? a : b; }

DR_FUNCTION float half_to_float(u16 bits) {
  const u32 sign = (bits & 0x8000U) << 16;
  const u32 rest = bits & 0x7fffU;
  const u32 subnormal = bit_cast<u32>(static_cast<float>(static_cast<i32>(rest)) * 0x1p-24F);
  const u32 normal = (rest << 13) + (rest >= 0x7c00 ? 0x70000000U : 0x38000000U);
  return bit_cast<float>(sign | (rest < 0x400 ? subnormal : normal));
}

DR_FUNCTION u16 float_to_half(float x) {
  const u32 sign = bit_cast<u32>(x) >> 16 & 0x8000;
  const u32 rest = bit_cast<u32>(x) & 0x7fffffff;
  // The last place of 0.5 is that of a subnormal half, so the addition does the rounding.
  const u32 subnormal = bit_cast<u32>(magnitude(x) + 0.5F) - bit_cast<u32>(0.5F);
  const u32 normal = (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13;
  const u32 special = rest > 0x7f800000 ? 0x7e00 : 0x7c00;
  const u32 finite = rest < 0x38800000 ? subnormal : normal;
  return static_cast<u16>(sign | (rest >= 0x47800000 ? special : finite));
}

}  // namespace dynreduce::kernels::platform

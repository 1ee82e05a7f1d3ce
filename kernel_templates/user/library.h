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

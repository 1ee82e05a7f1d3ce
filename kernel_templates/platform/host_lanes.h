// Work across the lanes of one register. Each has a portable form beside any for x86.
#pragma once

#include "kernel_templates/platform/host_vectors.h"

namespace dynreduce::kernels::platform {

/// 0, 1, 2 and so on.
template <class Lane>
DR_FUNCTION auto lane_numbers() {
  struct Numbers {
    Lane at[register_bytes / sizeof(Lane)];
  };
  constexpr Numbers numbers = [] {
    Numbers counted{};
    for (Lane next = 0; Lane & number : counted.at) number = next++;
    return counted;
  }();
  return bit_cast<Vector<Lane, register_bytes / sizeof(Lane)>>(numbers);
}

/// `fused` for registers of floats or doubles.
template <class Reals>
DR_FUNCTION Reals fused_lanes(Reals a, Reals b, Reals c) {
#if defined(__FMA__)
  if constexpr (sizeof a[0] == 4) asm("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  if constexpr (sizeof a[0] == 8) asm("vfmadd231pd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
#else
  return a * b + c;
#endif
}

/// The same vector. The compiler then loads it once, and not for each use.
template <class AnyVector>
DR_FUNCTION AnyVector in_register(AnyVector vector) {
#if defined(__x86_64__)
  asm("" : "+v"(vector));
#endif
  return vector;
}

/// These two work only if `has_masked_loads`. They touch no memory past so many bytes, which are
/// fewer than 64. The rest of a loaded vector is 0.
template <class AnyVector>
DR_FUNCTION AnyVector load_first_bytes(const void* from, u64 bytes) {
  AnyVector vector;
#if defined(DR_AVX512)
  const auto& memory = *static_cast<const char(*)[sizeof vector]>(from);
  asm("vmovdqu8 %1, %0%{%2%}%{z%}" : "=v"(vector) : "m"(memory), "Yk"((u64{1} << bytes) - 1));
#endif
  return vector;
}

template <class AnyVector>
DR_FUNCTION void store_first_bytes(void* to, AnyVector vector, u64 bytes) {
#if defined(DR_AVX512)
  auto& memory = *static_cast<char(*)[sizeof vector]>(to);
  asm("vmovdqu8 %1, %0%{%2%}" : "+m"(memory) : "v"(vector), "Yk"((u64{1} << bytes) - 1));
#endif
}

/// For a register of signed integers.
template <class Lanes, class Lane>
DR_FUNCTION bool any_above(Lanes lanes, Lane limit) {
  alignas(64) Lane within[sizeof lanes / sizeof limit];
  *reinterpret_cast<Lanes*>(within) = lanes <= limit;
  return !all_set(within);
}

/// For the result of a comparison: a bit for each byte, which is set in the lanes where it held.
template <class Comparison>
DR_FUNCTION u64 byte_flags(Comparison comparison) {
  const auto bytes = bit_cast<Vector<char, register_bytes>>(comparison);
  u64 flags = 0;
#if defined(DR_AVX512)
  asm("vpmovb2m %1, %0" : "=k"(flags) : "v"(bytes));
#elif defined(__AVX2__)
  flags = static_cast<u32>(__builtin_ia32_pmovmskb256(bytes));
#else
  // The multiplication gathers one bit of each byte in the top one.
  const auto words = bit_cast<Vector<u64, 2>>(bytes) & 0x8040201008040201;
  flags = (words[0] * 0x0101010101010101 >> 56) | (words[1] * 0x0101010101010101 >> 56) << 8;
#endif
  return flags;
}

/// Joins one half of the lanes with the other until one is left. `join` takes vectors of any size.
template <class Lane, class Lanes, class Join>
DR_FUNCTION Lane joined_lanes(Lanes lanes, const Join& join) {
  using Words = Vector<u64, sizeof lanes / 8>;
  using HalfWords = Vector<u64, sizeof lanes / 16>;
  using Half = Vector<Lane, sizeof lanes / sizeof(Lane) / 2>;
  const auto words = bit_cast<Words>(lanes);
  if constexpr (sizeof lanes == 64) {
    const HalfWords low{words[0], words[1], words[2], words[3]};
    const HalfWords high{words[4], words[5], words[6], words[7]};
    return joined_lanes<Lane>(join(bit_cast<Half>(low), bit_cast<Half>(high)), join);
  } else if constexpr (sizeof lanes == 32) {
    const HalfWords low{words[0], words[1]};
    const HalfWords high{words[2], words[3]};
    return joined_lanes<Lane>(join(bit_cast<Half>(low), bit_cast<Half>(high)), join);
  } else {
    lanes = join(lanes, bit_cast<Lanes>(Words{words[1], words[0]}));
    DR_UNROLL for (u32 bits = 32; bits >= 8 * sizeof(Lane); bits /= 2)
      lanes = join(lanes, bit_cast<Lanes>(bit_cast<Words>(lanes) >> bits));
    return lanes[0];
  }
}

/// For floats, or vectors of them: the smaller or larger of a and b, which is b if either is NaN.
/// Where `tested` is NaN it gives `instead`.
template <bool Smaller, class Reals>
DR_FUNCTION Reals extreme_unless_nan(Reals a, Reals b, Reals tested, Reals instead) {
#if defined(DR_AVX512) && !defined(__clang__)
  // g++ 12 would take twice as many instructions.
  if constexpr (sizeof a >= 16) {
    constexpr bool single = sizeof a[0] == 4;
    u16 numbers = 0;
    if constexpr (single) asm("vcmpordps %1, %1, %0" : "=Yk"(numbers) : "v"(tested));
    if constexpr (!single) asm("vcmpordpd %1, %1, %0" : "=Yk"(numbers) : "v"(tested));
#define DR_MASKED(name) \
  asm(name " %2, %1, %0%{%3%}" : "+v"(instead) : "v"(a), "v"(b), "Yk"(numbers))
    if constexpr (single && Smaller) DR_MASKED("vminps");
    if constexpr (single && !Smaller) DR_MASKED("vmaxps");
    if constexpr (!single && Smaller) DR_MASKED("vminpd");
    if constexpr (!single && !Smaller) DR_MASKED("vmaxpd");
#undef DR_MASKED
    return instead;
  }
#endif
  if constexpr (sizeof a < 16) {
    // For one number, a branch takes fewer instructions than a choice.
    if (tested != tested) [[unlikely]] {
      asm volatile("");
      return instead;
    }
    return Smaller ? (a < b ? a : b) : (a > b ? a : b);
  }
  const Reals extreme = Smaller ? (a < b ? a : b) : (a > b ? a : b);
  return tested != tested ? instead : extreme;
}

}  // namespace dynreduce::kernels::platform

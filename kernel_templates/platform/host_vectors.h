// What the host compiler does not vectorise well by itself: loads that widen or stop early, and
// conversions of halves. x86 instructions are named in assembly, since <immintrin.h> takes a second
// to compile and the builtins behind it differ between compilers.
#pragma once

#include "kernel_templates/platform/host_arithmetic.h"

// Before a loop whose iterations are independent, so that it becomes vector instructions.
#if defined(__clang__)
#define DR_EACH_LANE _Pragma("clang loop vectorize(assume_safety) unroll(disable)")
#else
#define DR_EACH_LANE _Pragma("GCC ivdep") DR_ROLLED
#endif

// For a function with several callers, which is then compiled once.
#define DR_SHARED DR_FLATTEN __attribute__((noinline))

#if defined(__AVX512BW__) && defined(__AVX512VL__)
#define DR_AVX512
#endif

namespace dynreduce::kernels::platform {

#if defined(DR_AVX512)
inline constexpr int register_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int register_bytes = 32;
#else
inline constexpr int register_bytes = 16;
#endif

template <class T, int N>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * N)));  // NOLINT(modernize-use-using)
};
template <class T, int N>
using Vector = typename VectorOf<T, N>::Type;

template <class AnyVector>
DR_FUNCTION AnyVector load_vector(const void* from) {
  AnyVector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

/// Copies a power of two of bytes in the widest registers, so that later loads can be forwarded.
template <int Bytes>
DR_FUNCTION void copy_registers(void* to, const void* from) {
  using Piece = Vector<u8, (Bytes < register_bytes ? Bytes : register_bytes)>;
  DR_UNROLL for (int done = 0; done < Bytes; done += sizeof(Piece)) {
    const auto piece = load_vector<Piece>(static_cast<const u8*>(from) + done);
    __builtin_memcpy(static_cast<u8*>(to) + done, &piece, sizeof piece);
  }
}

/// Copies four elements from each of 16 places. Where it can, it stores whole registers, since a
/// load of one waits long for several smaller stores.
template <class Element>
DR_FUNCTION void join_fours(Element* to, const Element* const* from, i64 skipped) {
#if defined(DR_AVX512)
  if constexpr (sizeof(Element) == 4) {
    DR_UNROLL for (int first = 0; first < 16; first += 4) {
      const auto four = [&](int i) -> const auto& {
        return *reinterpret_cast<const char(*)[16]>(from[first + i] + skipped);
      };
      Vector<u32, 16> joined;
      asm("vmovups %1, %x0\n\tvinsertf32x4 $1, %2, %0, %0\n\t"
          "vinsertf32x4 $2, %3, %0, %0\n\tvinsertf32x4 $3, %4, %0, %0"
          : "=v"(joined)
          : "m"(four(0)), "m"(four(1)), "m"(four(2)), "m"(four(3)));
      __builtin_memcpy(to + 4 * first, &joined, sizeof joined);
    }
    return;
  }
#endif
  DR_UNROLL for (int i = 0; i < 16; ++i)
    copy_registers<4 * sizeof(Element)>(to + 4 * i, from[i] + skipped);
}

/// A hint, which reads nothing, so the address may be any.
template <int Bytes>
DR_FUNCTION void prefetch(const void* address, i64 offset) {
  const u64 start = reinterpret_cast<u64>(address) + offset;
  DR_UNROLL for (int line = 0; line < Bytes; line += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(start + line));
  }
}

/// Into the second-level cache, which can await more lines at once than the first.
DR_FUNCTION void prefetch_far(const void* from, const void* end) {
  DR_ROLLED for (u64 line = reinterpret_cast<u64>(from) / 64 * 64;
                 line < reinterpret_cast<u64>(end); line += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
}

/// Inlined, a copy of a few bytes may become a string instruction, which is slow to start.
DR_SHARED inline void copy_bytes(void* to, const void* from, u64 bytes) {
  __builtin_memcpy(to, from, bytes);
}

inline constexpr bool has_masked_loads = register_bytes == 64;

/// Loads the lanes whose bit in `mask` is set, and gives 0 for the rest. Without masked loads it
/// reads them all.
template <class T, int N>
DR_FUNCTION Vector<T, N> load_masked(const void* from, u32 mask) {
  Vector<T, N> vector;
#if defined(DR_AVX512)
  const auto& memory = *static_cast<const char(*)[sizeof vector]>(from);
  asm("vmovdqu%c3 %1, %0%{%2%}%{z%}"
      : "=v"(vector)
      : "m"(memory), "Yk"(static_cast<u16>(mask)), "i"(8 * sizeof(T)));
#else
  Vector<T, N> bits{};
  DR_UNROLL for (int i = 0; i < N; ++i)
    bits[i] = static_cast<T>(1 << i);
  vector = load_vector<Vector<T, N>>(from) & ((bits & static_cast<T>(mask)) != 0);
#endif
  return vector;
}

/// Each flag is 0 or -1.
template <class Flag, int N>
DR_FUNCTION bool all_set(const Flag (&flags)[N]) {
  constexpr int count = register_bytes / sizeof(Flag);
  auto all = load_vector<Vector<Flag, count>>(flags);
  DR_UNROLL for (int i = count; i < N; i += count)
    all &= load_vector<decltype(all)>(flags + i);
#if defined(DR_AVX512)
  u16 mask = 0;
  asm("vptestnmd %1, %1, %0" : "=k"(mask) : "v"(all));
  return mask == 0;
#elif defined(__AVX2__)
  return __builtin_ia32_movmskps256(bit_cast<Vector<float, 8>>(all)) == 0xff;
#else
  const auto halves = bit_cast<Vector<u64, 2>>(all);
  return (halves[0] & halves[1]) == ~u64{0};
#endif
}

/// Between filling an array and a loop over its lanes. Clang would carry the first lane into the
/// loop, which then no longer vectorises.
template <class Array>
DR_FUNCTION void forget_lanes([[maybe_unused]] Array& array) {
#if defined(__clang__)
  asm("" : "+m"(array));
#endif
}

/// The compiler then cannot drop any store to the array.
template <class Array>
DR_FUNCTION void keep_in_memory(Array& array) {
  asm("" : "+m"(array));
}

/// The same number, which the compiler then cannot relate to any other.
template <class T>
DR_FUNCTION T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

/// Extends integers of 8 or 16 bits to 32, by their sign if they have one.
template <class T, int N>
DR_FUNCTION Vector<u32, N> extended(Vector<T, N> narrow) {
#if defined(__AVX2__) && !defined(__clang__)
  // g++ 12 would extend them in halves, or one at a time.
  constexpr bool has_sign = static_cast<T>(-1) < 0;
  Vector<u32, N> wide;
  if constexpr (sizeof(T) == 2 && has_sign) asm("vpmovsxwd %1, %0" : "=v"(wide) : "vm"(narrow));
  if constexpr (sizeof(T) == 2 && !has_sign) asm("vpmovzxwd %1, %0" : "=v"(wide) : "vm"(narrow));
  if constexpr (sizeof(T) == 1 && has_sign) asm("vpmovsxbd %1, %0" : "=v"(wide) : "vm"(narrow));
  if constexpr (sizeof(T) == 1 && !has_sign) asm("vpmovzxbd %1, %0" : "=v"(wide) : "vm"(narrow));
  return wide;
#else
  return __builtin_convertvector(narrow, Vector<u32, N>);
#endif
}

template <int N>
DR_FUNCTION Vector<float, N> halves_to_floats(Vector<u16, N> halves) {
  Vector<float, N> floats;
#if defined(__F16C__) && defined(__clang__)
  // Offered the choice, Clang would always pass the operand through memory.
  asm("vcvtph2ps %1, %0" : "=v"(floats) : "v"(halves));
#elif defined(__F16C__)
  asm("vcvtph2ps %1, %0" : "=v"(floats) : "vm"(halves));
#else
  using Words = Vector<i32, N>;
  const auto bits = __builtin_convertvector(halves, Words);
  const Words rest = bits & 0x7fff;
  const auto subnormal =
      bit_cast<Words>(__builtin_convertvector(rest, Vector<float, N>) * 0x1p-24F);
  const Words normal = (rest << 13) + 0x38000000 + ((rest >= 0x7c00) & 0x38000000);
  const Words size = ((rest < 0x400) & subnormal) | ((rest >= 0x400) & normal);
  floats = bit_cast<Vector<float, N>>(size | (bits & 0x8000) << 16);
#endif
  return floats;
}

/// Converts one register of floats.
DR_FUNCTION void floats_to_halves(const float* floats, u16* halves) {
  constexpr int count = register_bytes / 4;
#if defined(__F16C__)
  Vector<u16, count> narrow;
  asm("vcvtps2ph $0, %1, %0" : "=v"(narrow) : "v"(load_vector<Vector<float, count>>(floats)));
  __builtin_memcpy(halves, &narrow, sizeof narrow);
#else
  for (int i = 0; i < count; ++i) halves[i] = float_to_half(floats[i]);
#endif
}

/// Stores 16 words, each of which is small enough for a Narrow, which is u8 or u16.
template <class Narrow>
DR_FUNCTION void store_narrowed(void* to, const u32 (&words)[16]) {
#if defined(__AVX2__) && !defined(DR_AVX512) && !defined(__clang__)
  // g++ 12 would first clear the high bits, and then narrow in halves.
  Vector<u8, 32> packed;
  asm("vpackusdw %2, %1, %0\n\tvpermq $0xd8, %0, %0"
      : "=x"(packed)
      : "x"(load_vector<Vector<u32, 8>>(words)), "xm"(load_vector<Vector<u32, 8>>(words + 8)));
  if constexpr (sizeof(Narrow) == 2) {
    __builtin_memcpy(to, &packed, sizeof packed);
  } else {
    Vector<u8, 16> bytes;
    asm("vextracti128 $1, %1, %0\n\tvpackuswb %0, %x1, %0" : "=&x"(bytes) : "x"(packed));
    __builtin_memcpy(to, &bytes, sizeof bytes);
  }
#else
  const auto halves = __builtin_convertvector(load_vector<Vector<u32, 16>>(words), Vector<u16, 16>);
  const auto narrow = __builtin_convertvector(halves, Vector<Narrow, 16>);
  __builtin_memcpy(to, &narrow, sizeof narrow);
#endif
}

}  // namespace dynreduce::kernels::platform

// NVRTC's intrinsics. This file also documents the functions that every platform has.
#pragma once

#include "kernel_templates/common/integers.h"

#define DR_GPU 1
#define DR_FUNCTION __device__ __forceinline__
#define DR_UNROLL _Pragma("unroll")
#define DR_ROLLED _Pragma("unroll 1")

#ifndef DR_REGISTERS
#define DR_REGISTERS 255
#endif
#ifndef DR_MAX_THREADS
#define DR_MAX_THREADS 256
#endif
#define DR_KERNEL(Arguments)               \
  extern "C" __global__ __launch_bounds__( \
      DR_MAX_THREADS,                      \
      65536 / DR_MAX_THREADS /             \
          DR_REGISTERS) void dynreduce_kernel(const __grid_constant__ Arguments arguments)

extern __shared__ uint4 dynreduce_shared[];

namespace dynreduce::kernels::platform {

// Arithmetic, which the CPU has too. Only `fused` rounds a product and a sum once.

template <class To, class From>
DR_FUNCTION To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

DR_FUNCTION u32 high_product(u32 a, u32 b) { return __umulhi(a, b); }
DR_FUNCTION u64 high_product(u64 a, u64 b) { return __umul64hi(a, b); }

DR_FUNCTION float fused(float a, float b, float c) { return __fmaf_rn(a, b, c); }
DR_FUNCTION double fused(double a, double b, double c) { return __fma_rn(a, b, c); }
DR_FUNCTION float magnitude(float x) { return fabsf(x); }
DR_FUNCTION double magnitude(double x) { return fabs(x); }
/// Correctly rounded.
DR_FUNCTION float square_root(float x) { return __fsqrt_rn(x); }
DR_FUNCTION double square_root(double x) { return __dsqrt_rn(x); }
DR_FUNCTION float logarithm(float x) { return logf(x); }
DR_FUNCTION double logarithm(double x) { return log(x); }

/// Within 2 units in the last place, for a divisor from 1 to 2^64. One of 0 multiplies by infinity.
DR_FUNCTION float rough_quotient(float a, float b) {
  float share;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(share) : "f"(b));
  return a * share;
}

/// Where this is true, rough_exp2 is within 2 units in the last place and flushes subnormals.
inline constexpr bool has_rough_exp2 = true;
DR_FUNCTION float rough_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

/// The larger or smaller of two, ignoring a NaN unless both are.
DR_FUNCTION float larger_number(float a, float b) { return fmaxf(a, b); }
DR_FUNCTION float smaller_number(float a, float b) { return fminf(a, b); }

/// The larger or smaller of two, or NaN if either is. The macro says that each is one instruction.
#if __CUDA_ARCH__ >= 800
#define DR_HAS_QUICK_OR_NAN
DR_FUNCTION float larger_or_nan(float a, float b) {
  float c;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  return c;
}
DR_FUNCTION float smaller_or_nan(float a, float b) {
  float c;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  return c;
}
#else
DR_FUNCTION float larger_or_nan(float a, float b) { return a > b || a != a ? a : b; }
DR_FUNCTION float smaller_or_nan(float a, float b) { return a < b || a != a ? a : b; }
#endif

DR_FUNCTION float half_to_float(u16 bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
/// Rounds to nearest even.
DR_FUNCTION u16 float_to_half(float x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

#if __CUDA_ARCH__ >= 890
#define DR_HAS_E4M3
/// Optional: widens two f8e4m3 to two halves.
DR_FUNCTION u32 e4m3_to_halves(u16 pair) {
  u32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  return halves;
}
#endif

#if __CUDA_ARCH__ >= 800
#define DR_HAS_BFLOAT
/// Optional: rounds to nearest even.
DR_FUNCTION u16 float_to_bfloat(float x) {
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#endif

#if __CUDA_ARCH__ >= 800
#define DR_HAS_PAIRED_HALVES
/// Optional: these round two floats to nearest even. The first goes into the low bits.
DR_FUNCTION u32 floats_to_halves(float low, float high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
DR_FUNCTION u32 floats_to_bfloats(float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
#endif

#if __CUDA_ARCH__ >= 890
#define DR_HAS_PAIRED_BYTES
/// Optional: likewise, and they saturate.
DR_FUNCTION u32 floats_to_e4m3(float low, float high) {
  u16 pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
}
DR_FUNCTION u32 floats_to_e5m2(float low, float high) {
  u16 pair;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
}
#endif

#define DR_HAS_BYTE_PERMUTE
/// Optional: each hexadecimal digit of the selector picks a byte. 0 to 3 are the word's, 4 is zero,
/// and 8 to b repeat the sign of 0 to 3.
DR_FUNCTION u32 permute_bytes(u32 word, u32 selector) {
  u32 bytes;
  asm("prmt.b32 %0, %1, 0, %2;" : "=r"(bytes) : "r"(word), "r"(selector));
  return bytes;
}

// Threads, which only a GPU has.

inline constexpr u32 wave_width = 32;

DR_FUNCTION u32 thread_index() { return threadIdx.x; }
DR_FUNCTION u32 block_threads() { return blockDim.x; }
DR_FUNCTION u32 block_index() { return blockIdx.x; }
DR_FUNCTION u32 grid_blocks() { return gridDim.x; }
/// The grid's second and third dimensions together number the splits.
DR_FUNCTION u32 split_index() { return blockIdx.z * gridDim.y + blockIdx.y; }

/// The launch's shared memory, aligned to 16 bytes. Kernels declare none of their own.
DR_FUNCTION u8* shared_memory() { return reinterpret_cast<u8*>(dynreduce_shared); }

/// Every thread of the block must call it.
DR_FUNCTION void barrier() { __syncthreads(); }

/// Returns the word of the lane whose number is this one's xor `distance`. Every lane of the wave
/// must call it.
DR_FUNCTION u32 exchange(u32 word, u32 distance) { return __shfl_xor_sync(~0U, word, distance); }

/// The lanes of the wave in which it holds. Every lane must call it.
DR_FUNCTION u32 count_in_wave(bool holds) { return __popc(__ballot_sync(~0U, holds)); }

/// Sets a byte of shared memory to 1. Unlike a plain store, several threads may do so at once.
DR_FUNCTION void raise_flag(u8* flag) { *static_cast<volatile u8*>(flag) = 1; }

/// Adds to a word of shared memory, as several threads may at once. Returns what it was before.
DR_FUNCTION u32 add_to_counter(u32* counter, u32 more) { return atomicAdd(counter, more); }

#define DR_HAS_PAUSE
/// Optional: returns after so many cycles of the processor's clock.
DR_FUNCTION void pause(u32 cycles) {
  const auto start = static_cast<u32>(clock());
  while (static_cast<u32>(clock()) - start < cycles) {
  }
}

#define DR_HAS_PREDICATED_LOADS

/// Optional: makes the compiler work out an address here, and not again at each use.
DR_FUNCTION const u8* pinned(const u8* value) {
  asm volatile("" : "+l"(value));
  return value;
}

#define DR_HAS_PINNED_SHARED
/// Optional: likewise for an address in shared memory.
DR_FUNCTION u8* pinned_shared(u8* value) {
  auto address = static_cast<u32>(__cvta_generic_to_shared(value));
  asm volatile("" : "+r"(address));
  return static_cast<u8*>(__cvta_shared_to_generic(address));
}

/// Optional: loads from global memory if `wanted`, and leaves the words alone if not. Written as a
/// branch, each load would get its own copy of the address arithmetic.
template <int Bytes>
DR_FUNCTION void load_if(bool wanted, const u8* address, u32* words) {
#define DR_LOAD(type, registers, inputs, ...)                                                  \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, " inputs ", 0; @p ld.global" type " " registers \
               "; }"                                                                           \
               : __VA_ARGS__                                                                   \
               : "r"(u32{wanted}), "l"(address))
  if constexpr (Bytes == 16) {
    DR_LOAD(".v4.u32", "{%0, %1, %2, %3}, [%5]", "%4", "+r"(words[0]), "+r"(words[1]),
            "+r"(words[2]), "+r"(words[3]));
  } else if constexpr (Bytes == 8) {
    DR_LOAD(".v2.u32", "{%0, %1}, [%3]", "%2", "+r"(words[0]), "+r"(words[1]));
  } else if constexpr (Bytes == 4) {  // NOLINT(bugprone-branch-clone): the assembly differs.
    DR_LOAD(".u32", "%0, [%2]", "%1", "+r"(words[0]));
  } else if constexpr (Bytes == 2) {
    DR_LOAD(".u16", "%0, [%2]", "%1", "+r"(words[0]));
  } else {
    DR_LOAD(".u8", "%0, [%2]", "%1", "+r"(words[0]));
  }
}

#define DR_HAS_GLOBAL_STORES
/// Optional: a store that the compiler knows to be to global memory.
template <class Value>
DR_FUNCTION void to_global(u8* address, Value value) {
  __builtin_assume(__isGlobal(address));
  *reinterpret_cast<Value*>(address) = value;
}

#define DR_HAS_STREAMING
/// Optional: these two tell the caches that the bytes, 8 or 16, will not be needed again soon.
template <int Bytes>
DR_FUNCTION void load_streaming_if(bool wanted, const u8* address, u32* words) {
  if constexpr (Bytes == 16) {
    DR_LOAD(".cs.v4.u32", "{%0, %1, %2, %3}, [%5]", "%4", "+r"(words[0]), "+r"(words[1]),
            "+r"(words[2]), "+r"(words[3]));
  } else {
    DR_LOAD(".cs.v2.u32", "{%0, %1}, [%3]", "%2", "+r"(words[0]), "+r"(words[1]));
  }
}
#undef DR_LOAD

template <int Bytes>
DR_FUNCTION void store_streaming(u8* address, const u32* words) {
  if constexpr (Bytes == 16) {
    asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(words[0]),
                 "r"(words[1]), "r"(words[2]), "r"(words[3]));
  } else {
    asm volatile("st.global.cs.v2.u32 [%0], {%1, %2};" ::"l"(address), "r"(words[0]),
                 "r"(words[1]));
  }
}

#if __CUDA_ARCH__ >= 800
#define DR_HAS_ASYNC_COPY
/// Optional: starts to copy 16 aligned bytes from global to shared memory, past the registers.
DR_FUNCTION void copy_to_shared(u8* to, const u8* from) {
  const auto address = static_cast<u32>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
}
/// Returns when the thread's own copies have arrived.
DR_FUNCTION void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#endif

/// A kernel that starts early touches no global memory before this call.
DR_FUNCTION void await_earlier_work() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

#if __CUDA_ARCH__ >= 900
#define DR_HAS_PREFETCH
/// Optional: starts to bring bytes into the L2 cache. Both numbers are multiples of 16. All writes
/// pass through that cache, so it is safe before await_earlier_work.
DR_FUNCTION void prefetch(const u8* address, u32 bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}
/// Likewise for the few bytes at any address. A wave's threads ask at once.
DR_FUNCTION void prefetch(const u8* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
#endif

// Clusters. Blocks send words to the shared memory of one of the cluster's blocks, where an 8-byte
// counter at `inbox` awaits them. A barrier across the cluster would fence the whole device.
// `inbox` and `place` are byte offsets into shared memory.

#if __CUDA_ARCH__ >= 900
inline constexpr bool has_clusters = true;

DR_FUNCTION u32 shared_address(u32 offset) {
  return static_cast<u32>(__cvta_generic_to_shared(dynreduce_shared)) + offset;
}

/// Every thread of the cluster must call it, before any loop: inside one, the assembler spreads the
/// counter's initialisation over several lanes, and racecheck reports that.
DR_FUNCTION void open_inbox(u32 inbox, u32 expected_bytes) {
  const u32 counter = shared_address(inbox);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(counter) : "memory");
  // The assembler may have the whole wave do that, and racecheck then wants it ordered.
  __syncwarp();
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(counter),
                 "r"(expected_bytes)
                 : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __syncwarp();
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

/// Every thread of the cluster must call it once, between opening and sending. The later it comes,
/// the less it waits.
DR_FUNCTION void await_open_inboxes() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

DR_FUNCTION void send_to_inbox(u32 block, u32 inbox, u32 place, u32 word) {
  u32 receiver;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(receiver) : "r"(shared_address(0)), "r"(block));
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(
                   receiver + place),
               "r"(word), "r"(receiver + inbox)
               : "memory");
}

/// For threads of a block that is sent words: returns when all expected bytes are there.
DR_FUNCTION void await_inbox(u32 inbox) {
  u32 arrived = 0;
  while (arrived == 0) {
    asm volatile(
        "{ .reg .pred done; mbarrier.try_wait.parity.shared.b64 done, [%1], 0;"
        "  selp.u32 %0, 1, 0, done; }"
        : "=r"(arrived)
        : "r"(shared_address(inbox))
        : "memory");
  }
}
#else
inline constexpr bool has_clusters = false;
DR_FUNCTION void open_inbox(u32, u32) {}
DR_FUNCTION void await_open_inboxes() {}
DR_FUNCTION void send_to_inbox(u32, u32, u32, u32) {}
DR_FUNCTION void await_inbox(u32) {}
#endif

}  // namespace dynreduce::kernels::platform

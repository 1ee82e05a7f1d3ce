// The functions of nvidia.h for AMD. They use only the compiler's builtins and its device library,
// so they compile whether or not hipRTC has included HIP's own headers.
#pragma once

#include "kernel_templates/common/integers.h"
#include "kernel_templates/platform/amd_launch.h"

#define DR_GPU 1
#define DR_FUNCTION __attribute__((device, always_inline)) inline
#define DR_UNROLL _Pragma("unroll")
#define DR_ROLLED _Pragma("unroll 1")

// The compiler takes the limit of registers as a number of waves that must fit on a SIMD. A user's
// text has none, since what it needs is only a guess.
#if defined(DR_REGISTERS) && defined(DR_REGISTER_PORTION) && !defined(DR_USER_TEXT)
#define DR_FITTING_WAVES (64 / ((DR_REGISTERS - 1) / DR_REGISTER_PORTION + 1))
#define DR_MOST_WAVES (512 / DR_WAVE_WIDTH)
#define DR_OCCUPANCY \
  amdgpu_waves_per_eu(DR_FITTING_WAVES < DR_MOST_WAVES ? DR_FITTING_WAVES : DR_MOST_WAVES)
#else
#define DR_OCCUPANCY
#endif

#ifndef DR_MAX_THREADS
#define DR_MAX_THREADS 256
#endif

DR_FUNCTION const dynreduce::kernels::LaunchSizes& dynreduce_launch_sizes();

// A by-value argument is a private copy, which a run-time index would force into scratch memory.
// So the body reads the argument where the launch put it.
#define DR_KERNEL(Arguments)                                                                     \
  struct DynreduceArgument {                                                                     \
    Arguments own;                                                                               \
    dynreduce::kernels::LaunchSizes sizes;                                                       \
  };                                                                                             \
  DR_FUNCTION const DynreduceArgument& dynreduce_argument() {                                    \
    return *(const DynreduceArgument*)__builtin_amdgcn_kernarg_segment_ptr();                    \
  }                                                                                              \
  DR_FUNCTION const dynreduce::kernels::LaunchSizes& dynreduce_launch_sizes() {                  \
    return dynreduce_argument().sizes;                                                           \
  }                                                                                              \
  DR_FUNCTION void dynreduce_body(const Arguments&);                                             \
  extern "C"                                                                                     \
      __attribute__((global, amdgpu_flat_work_group_size(1, DR_MAX_THREADS), DR_OCCUPANCY)) void \
      dynreduce_kernel(DynreduceArgument) {                                                      \
    dynreduce_body(dynreduce_argument().own);                                                    \
  }                                                                                              \
  DR_FUNCTION void dynreduce_body(const Arguments& arguments)

extern __attribute__((shared, aligned(16))) unsigned char dynreduce_shared[];

extern "C" {
__attribute__((device, const)) double __ocml_sqrt_f64(double);
__attribute__((device, pure)) float __ocml_log_f32(float);
__attribute__((device, pure)) double __ocml_log_f64(double);
}

namespace dynreduce::kernels::platform {

template <class To, class From>
DR_FUNCTION To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

DR_FUNCTION u32 high_product(u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }
DR_FUNCTION u64 high_product(u64 a, u64 b) {
  return static_cast<u64>(static_cast<__uint128_t>(a) * b >> 64);
}

DR_FUNCTION float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
DR_FUNCTION double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
DR_FUNCTION float magnitude(float x) { return __builtin_fabsf(x); }
DR_FUNCTION double magnitude(double x) { return __builtin_fabs(x); }
DR_FUNCTION double square_root(double x) { return __ocml_sqrt_f64(x); }
/// How the single-precision root rounds depends on the release. Rounding a root twice is harmless.
DR_FUNCTION float square_root(float x) {
  double wide = x;
  asm("" : "+v"(wide));  // Keeps the optimiser from narrowing the root again.
  return static_cast<float>(square_root(wide));
}
DR_FUNCTION float logarithm(float x) { return __ocml_log_f32(x); }
DR_FUNCTION double logarithm(double x) { return __ocml_log_f64(x); }

DR_FUNCTION float rough_quotient(float a, float b) { return a * __builtin_amdgcn_rcpf(b); }

inline constexpr bool has_rough_exp2 = true;
DR_FUNCTION float rough_exp2(float x) {
#if __has_builtin(__builtin_amdgcn_exp2f)
  return __builtin_amdgcn_exp2f(x);
#else
  return __builtin_exp2f(x);  // Compilers without the builtin make this the same instruction.
#endif
}

DR_FUNCTION float larger_number(float a, float b) { return __builtin_fmaxf(a, b); }
DR_FUNCTION float smaller_number(float a, float b) { return __builtin_fminf(a, b); }
DR_FUNCTION float larger_or_nan(float a, float b) {
  return __builtin_isunordered(a, b) ? __builtin_nanf("") : larger_number(a, b);
}
DR_FUNCTION float smaller_or_nan(float a, float b) {
  return __builtin_isunordered(a, b) ? __builtin_nanf("") : smaller_number(a, b);
}

DR_FUNCTION float half_to_float(u16 bits) { return bit_cast<_Float16>(bits); }
DR_FUNCTION u16 float_to_half(float x) {
  asm("" : "+v"(x));  // Keeps the conversion from merging with the operation that gave x.
  return bit_cast<u16>(static_cast<_Float16>(x));
}

#define DR_HAS_SHIFTED_PAIR
/// Optional: see gpu/input.h. A 64-bit shift would need its words copied into neighbouring
/// registers.
DR_FUNCTION u32 shifted_pair(u32 high, u32 low, u32 shift) {
  return __builtin_amdgcn_alignbit(high, low, shift);
}

/// The host chooses it, and checks that the binary agrees.
inline constexpr u32 wave_width = DR_WAVE_WIDTH;

DR_FUNCTION u32 thread_index() { return __builtin_amdgcn_workitem_id_x(); }
DR_FUNCTION u32 block_threads() { return dynreduce_launch_sizes().block_threads; }
DR_FUNCTION u32 block_index() { return __builtin_amdgcn_workgroup_id_x(); }
DR_FUNCTION u32 grid_blocks() { return dynreduce_launch_sizes().grid[0]; }
DR_FUNCTION u32 split_index() {
  return __builtin_amdgcn_workgroup_id_z() * dynreduce_launch_sizes().grid[1] +
         __builtin_amdgcn_workgroup_id_y();
}

DR_FUNCTION u8* shared_memory() { return dynreduce_shared; }

DR_FUNCTION void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

DR_FUNCTION u32 exchange(u32 word, u32 distance) {
  const u32 lane = (thread_index() ^ distance) % wave_width;
  return __builtin_amdgcn_ds_bpermute(static_cast<i32>(4 * lane), static_cast<i32>(word));
}

DR_FUNCTION u32 count_in_wave(bool holds) {
  constexpr int not_equal = 33;
  return __builtin_popcountll(__builtin_amdgcn_uicmp(holds ? 1 : 0, 0, not_equal));
}

DR_FUNCTION void raise_flag(u8* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELAXED); }

DR_FUNCTION u32 add_to_counter(u32* counter, u32 more) {
  return __hip_atomic_fetch_add(counter, more, __ATOMIC_RELAXED, 3 /* within the block */);
}

#define DR_PER_LANE(x) dynreduce::kernels::platform::per_lane(x)
template <class Number>
DR_FUNCTION Number per_lane(Number x) {
  asm("" : "+v"(x));
  return x;
}

#define DR_READ_ANEW(x) (DR_STATIC ? (x) : dynreduce::kernels::platform::read_anew(x))
template <class T>
DR_FUNCTION const T& read_anew(const T& argument) {
  u32 zero = 0;
  asm volatile("" : "+s"(zero));
  return (&argument)[zero];
}

#define DR_IN_ORDER(x) dynreduce::kernels::platform::in_order(x)
template <class Value>
DR_FUNCTION Value in_order(Value value) {
  struct Words {
    u32 at[sizeof(Value) / 4];
  };
  auto words = bit_cast<Words>(value);
  DR_UNROLL for (u32& word : words.at)
    asm volatile("" : "+v"(word));
  return bit_cast<Value>(words);
}

#define DR_HAS_PREDICATED_LOADS

DR_FUNCTION const u8* pinned(const u8* address) { return address; }

/// Unless it is told, the compiler allows for shared memory too, with loads that can only be
/// awaited all together.
template <class Value>
DR_FUNCTION Value from_global(const u8* address) {
  return *(const __attribute__((address_space(1))) Value*)address;
}

/// A thread should issue all its loads before it waits for any. Where the compiler knows the words
/// that a skipped load leaves, it handles them one by one, and puts copies or first uses of them
/// right behind the load, which then has to be awaited. So they reach it as one unknown value.
template <int Bytes>
DR_FUNCTION void load_if(bool wanted, const u8* address, u32* words) {
  if constexpr (Bytes <= 4) {
    u32 word = per_lane(words[0]);
    if (wanted) {
      word = Bytes == 1   ? from_global<u8>(address)
             : Bytes == 2 ? from_global<u16>(address)
                          : from_global<u32>(address);
    }
    words[0] = word;
  } else {
    using Load = u32 __attribute__((ext_vector_type(Bytes / 4)));
    Load load{};
    DR_UNROLL for (int i = 0; i < Bytes / 4; ++i)
      load[i] = words[i];
    asm volatile("" : "+v"(load));
    if (wanted) load = from_global<Load>(address);
    DR_UNROLL for (int i = 0; i < Bytes / 4; ++i)
      words[i] = load[i];
  }
}

// Kernels never start early here, and there are no clusters.

DR_FUNCTION void await_earlier_work() {}

inline constexpr bool has_clusters = false;
DR_FUNCTION void open_inbox(u32, u32) {}
DR_FUNCTION void await_open_inboxes() {}
DR_FUNCTION void send_to_inbox(u32, u32, u32, u32) {}
DR_FUNCTION void await_inbox(u32) {}

}  // namespace dynreduce::kernels::platform

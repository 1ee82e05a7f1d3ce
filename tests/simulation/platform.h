// The simulation's platform, which precedes each kernel's source. nvidia.h describes its functions.
#pragma once

// The GPUs' own exponential replaces the host's.
#define has_rough_exp2 host_has_rough_exp2  // NOLINT(readability-identifier-naming)
#include "kernel_templates/platform/host_arithmetic.h"
#undef has_rough_exp2
#include "simulation/intrinsics.h"

#undef DR_FUNCTION
#undef DR_UNROLL
#undef DR_ROLLED
#define DR_FUNCTION inline
#define DR_UNROLL
#define DR_ROLLED
#define DR_GPU 1

// A kernel's source defines it anew where it takes larger blocks.
#define DR_MAX_THREADS 256

// The linker defines these at the two ends of the binary.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];

#define DR_KERNEL(Arguments)                                                   \
  DR_EXPORTED const dynreduce::simulation::KernelFacts dynreduce_kernel_facts{ \
      sizeof(Arguments), __ehdr_start, _end, DR_MAX_THREADS};                  \
  DR_EXPORTED void dynreduce_kernel(const Arguments& arguments)

// Inlined, so that the simulation can tell one call from another by its return address.
#define DR_CALL_SITE __attribute__((always_inline)) inline

namespace dynreduce::kernels::platform {

inline constexpr bool has_rough_exp2 = true;
inline float rough_exp2(float x) {
  const float y = __builtin_exp2f(x);
  if (y < 0x1p-126F) return 0;
  // As rough as a GPU may be, but for whole powers.
  const u32 bits = bit_cast<u32>(y);
  return (bits & 0x7fffff) == 0 ? y : bit_cast<float>(bits ^ 1);
}

inline constexpr u32 wave_width = DR_WAVE_WIDTH;
inline constexpr bool has_clusters = DR_HAS_CLUSTERS;

DR_CALL_SITE u32 thread_index() { return simulated_thread_index(); }
DR_CALL_SITE u32 block_threads() { return simulated_block_threads(); }
DR_CALL_SITE u32 block_index() { return simulated_block_index(); }
DR_CALL_SITE u32 grid_blocks() { return simulated_grid_blocks(); }
DR_CALL_SITE u32 split_index() { return simulated_split_index(); }
DR_CALL_SITE u8* shared_memory() { return simulated_shared_memory(); }
DR_CALL_SITE void barrier() { simulated_barrier(); }
DR_CALL_SITE u32 exchange(u32 word, u32 distance) { return simulated_exchange(word, distance); }
DR_CALL_SITE u32 count_in_wave(bool holds) { return simulated_count_in_wave(holds); }
DR_CALL_SITE void raise_flag(u8* flag) { simulated_raise_flag(flag); }
DR_CALL_SITE u32 add_to_counter(u32* counter, u32 more) {
  return simulated_add_to_counter(counter, more);
}
#if DR_HAS_CLUSTERS
#define DR_HAS_ASYNC_COPY
DR_CALL_SITE void copy_to_shared(u8* to, const u8* from) { simulated_copy_to_shared(to, from); }
DR_CALL_SITE void await_copies() { simulated_await_copies(); }
#endif
DR_CALL_SITE void await_earlier_work() { simulated_await_earlier_work(); }
DR_CALL_SITE void open_inbox(u32 inbox, u32 bytes) { simulated_open_inbox(inbox, bytes); }
DR_CALL_SITE void await_open_inboxes() { simulated_await_open_inboxes(); }
DR_CALL_SITE void send_to_inbox(u32 block, u32 inbox, u32 place, u32 word) {
  simulated_send_to_inbox(block, inbox, place, word);
}
DR_CALL_SITE void await_inbox(u32 inbox) { simulated_await_inbox(inbox); }

}  // namespace dynreduce::kernels::platform

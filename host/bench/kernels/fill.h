// Fills memory with words drawn from a table. A word depends on its position alone.
#pragma once

#include "host/bench/kernels/arguments.h"
#include "kernel_templates/platform/platform.h"

namespace dynreduce::kernels::bench {

DR_FUNCTION u64 scrambled(u64 position) {
  const u64 spread = (position + 1) * 0x9e3779b97f4a7c15;
  const u64 mixed = (spread ^ spread >> 32) * 0xd6e8feb86659fd93;
  return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
}

DR_FUNCTION void fill(const FillArguments& arguments, u64 block, u32 first, u32 step) {
  const u64 begin = arguments.begin + block * fill_words;
  const u64 end = begin + fill_words < arguments.end ? begin + fill_words : arguments.end;
  for (u64 i = begin + first; i < end; i += step) {
    arguments.words[i] = arguments.table[scrambled(i) >> (64 - table_bits)];
  }
}

}  // namespace dynreduce::kernels::bench

DR_KERNEL(dynreduce::kernels::bench::FillArguments) {
  using namespace dynreduce::kernels;
#if DR_GPU
  bench::fill(arguments, platform::block_index(), platform::thread_index(), bench::block_size);
#else
  bench::fill(arguments, task, 0, 1);
#endif
}

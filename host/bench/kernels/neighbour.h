// Stands for another library's small element-wise kernel, which knows nothing of early starts.
#pragma once

#include "host/bench/kernels/arguments.h"
#include "kernel_templates/platform/platform.h"

DR_KERNEL(dynreduce::kernels::bench::NeighbourArguments) {
  using namespace dynreduce::kernels;
#if DR_GPU
  ++arguments.words[platform::block_index() * bench::block_size + platform::thread_index()];
#else
  ++arguments.words[task];
#endif
}

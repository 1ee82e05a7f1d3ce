// The CPU back end's platform. A launch calls the entry once for each task.
#pragma once

#include "kernel_templates/platform/host_arithmetic.h"

#define DR_GPU 0
#define DR_KERNEL(Arguments)                                               \
  extern "C" __attribute__((visibility("default"))) void dynreduce_kernel( \
      const Arguments& arguments, dynreduce::kernels::u32 task)

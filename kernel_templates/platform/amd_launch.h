// What follows a kernel's own arguments on AMD. The host includes this file too.
#pragma once

#include "kernel_templates/common/integers.h"

namespace dynreduce::kernels {

/// AMD's hardware does not tell a kernel the sizes of its launch. The compiler's builtins read them
/// from the dispatch packet, which lies in host memory and takes microseconds to reach.
struct LaunchSizes {
  u32 block_threads;
  u32 grid[3];
};

}  // namespace dynreduce::kernels

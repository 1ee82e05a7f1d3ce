// The benchmark's own kernels take the same way to the device as the product's.
#pragma once

#include <span>

#include "host/bench/kernels/arguments.h"
#include "tooling/kernels.hpp"

namespace dynreduce::bench {

template <class Arguments>
void launch_own_kernel(const Kernel& kernel, i64 blocks, const Arguments& arguments,
                       Stream stream) {
  const LaunchShape shape{.grid = {static_cast<std::uint32_t>(blocks), 1, 1},
                          .threads = kernels::bench::block_size};
  kernel.launch(shape, std::as_bytes(std::span(&arguments, 1)), stream);
}

}  // namespace dynreduce::bench

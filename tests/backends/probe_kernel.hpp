// A kernel that uses the platform's thread functions and nothing of the reductions.
#pragma once

#include <cstdint>
#include <string>

#include "jit/templates.hpp"

namespace dynreduce::test {

struct ProbeArguments {
  void* output;
  std::uint64_t start;
};

/// Numbers the grid's threads from `start`. Thread t of a block writes the number of thread
/// (threads - 1 - t) xor (wave_width - 1).
inline std::string probe_source() {
  return with_templates(R"(
#include "kernel_templates/platform/platform.h"
struct ProbeArguments {
  unsigned* output;
  unsigned long long start;
};
DR_KERNEL(ProbeArguments) {
  using namespace dynreduce::kernels::platform;
  const unsigned block = split_index() * grid_blocks() + block_index();
  const unsigned place = block * block_threads() + thread_index();
  unsigned* shared = reinterpret_cast<unsigned*>(shared_memory());
  shared[thread_index()] = exchange(place + arguments.start, wave_width - 1);
  barrier();
  await_earlier_work();
  arguments.output[place] = shared[block_threads() - 1 - thread_index()];
}
)");
}

}  // namespace dynreduce::test

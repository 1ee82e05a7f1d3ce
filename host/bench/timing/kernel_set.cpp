#include "host/bench/timing/kernel_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "dynreduce/error.hpp"
#include "host/bench/timing/stopwatch.hpp"
#include "tooling/kernels.hpp"
#include "tooling/process.hpp"

namespace dynreduce::bench {

void KernelSet::add(const Schedule& schedule) {
  for (const Launch& launch : schedule.launches) {
    if (std::find(signatures_.rbegin(), signatures_.rend(), launch.signature) ==
        signatures_.rend()) {
      signatures_.push_back(launch.signature);
    }
  }
}

void KernelSet::load_ahead(const Engine& engine) const {
  fmt::print(stderr, "Loading {} kernels...", signatures_.size());
  const Stopwatch stopwatch;
  KernelStore& store = store_of(engine);
  std::atomic<std::size_t> next = 0;
  std::atomic<int> failed = 0;
  const auto load_remaining = [&] {
    for (std::size_t i = next++; i < signatures_.size(); i = next++) {
      try {
        store.kernel(signatures_[i]);
      } catch (const Error&) {
        ++failed;
      }
    }
  };
  {
    std::vector<std::jthread> threads(usable_processors());
    for (std::jthread& thread : threads) thread = std::jthread(load_remaining);
  }
  fmt::print(stderr, " {} compiled, {} failed, in {:.1f} s\n", store.statistics().compiled,
             failed.load(), stopwatch.seconds());
}

}  // namespace dynreduce::bench

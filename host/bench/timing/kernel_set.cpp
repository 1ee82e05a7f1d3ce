#include "host/bench/timing/kernel_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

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

int KernelSet::load(const Engine& engine, const std::stop_token& stop) const {
  std::atomic<int> failed = 0;
  const auto load_one = [&](std::size_t i) {
    try {
      if (!stop.stop_requested()) store_of(engine).kernel(signatures_[i]);
    } catch (const Error&) {
      ++failed;
    }
  };
  if (engine.backend() == Backend::hip) {
    // It takes one kernel at a time. Further threads would queue for it, and a stop wait for all.
    for (std::size_t i = 0; i < signatures_.size(); ++i) load_one(i);
  } else {
    side_by_side(signatures_.size(), load_one);
  }
  return failed;
}

void KernelSet::load_ahead(const Engine& engine) const {
  fmt::print(stderr, "Loading {} kernels...", signatures_.size());
  const Stopwatch stopwatch;
  const int failed = load(engine, {});
  fmt::print(stderr, " {} compiled, {} failed, in {:.1f} s\n",
             store_of(engine).statistics().compiled, failed, stopwatch.seconds());
}

}  // namespace dynreduce::bench

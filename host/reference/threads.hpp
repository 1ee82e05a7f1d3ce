#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace dynreduce::reference {

inline void run_on_all_threads(std::int64_t tasks, const std::function<void(std::int64_t)>& task) {
  std::atomic<std::int64_t> next = 0;
  const auto work = [&] {
    for (std::int64_t taken = next++; taken < tasks; taken = next++) task(taken);
  };
  std::vector<std::jthread> others;
  const auto threads = std::min<std::int64_t>(tasks, std::thread::hardware_concurrency());
  for (std::int64_t i = 1; i < threads; ++i) others.emplace_back(work);
  work();
}

}  // namespace dynreduce::reference

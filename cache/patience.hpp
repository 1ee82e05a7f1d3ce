#pragma once

#include <atomic>
#include <chrono>

namespace dynreduce::cache {

/// Time that may be spent waiting for locks, in all. Connections and threads may share it.
class Patience {
 public:
  constexpr explicit Patience(std::chrono::nanoseconds total) : left_ns_(total.count()) {}

  /// Sleeps before a further attempt. Returns false at once if no time is left.
  bool wait(int attempts) noexcept;

 private:
  std::atomic<std::chrono::nanoseconds::rep> left_ns_;
};

}  // namespace dynreduce::cache

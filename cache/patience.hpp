#pragma once

#include <atomic>
#include <chrono>

namespace dynreduce::cache {

/// Time that may be spent waiting for locks, in all. Connections and threads may share it.
class Patience {
 public:
  constexpr explicit Patience(std::chrono::nanoseconds total) : left_ns_(total.count()) {}

  /// A part of `whole`: what it spends, `whole` spends too.
  Patience(std::chrono::nanoseconds part, Patience& whole)
      : left_ns_(part.count()), whole_(&whole) {}

  [[nodiscard]] bool is_spent() const { return left_ns_ <= 0; }

  /// Sleeps before a further attempt. Returns false at once if no time is left.
  bool wait(int attempts) noexcept;

 private:
  std::atomic<std::chrono::nanoseconds::rep> left_ns_;
  Patience* whole_ = nullptr;
};

}  // namespace dynreduce::cache

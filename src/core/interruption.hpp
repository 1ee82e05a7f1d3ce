// How a host that handles signals itself, as Python does, stops a long call. The library installs
// no signal handler: whatever takes long asks the host now and then whether to go on.
#pragma once

#include <chrono>
#include <future>

namespace dynreduce {

inline constexpr std::chrono::milliseconds interruption_interval{50};

/// While it lives, long work of this thread calls `check` about once in each interval. To stop the
/// work, `check` throws anything but an Error. It runs with none of our locks held, and may call
/// us.
class Interruptible {
 public:
  explicit Interruptible(void (*check)());
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  [[nodiscard]] static bool is_this_thread();

 private:
  friend void check_interruption();

  void (*check_)();
  Interruptible* outer_;
  /// Zero until work first asks, so that a short call never reads the clock.
  std::chrono::nanoseconds next_check_{};
};

/// Throws what the thread's check throws. It takes a few nanoseconds unless a check is due.
void check_interruption();

template <class Future>
void wait_interruptibly(const Future& future) {
  while (future.wait_for(interruption_interval) != std::future_status::ready) check_interruption();
}

}  // namespace dynreduce

#include "cache/patience.hpp"

#include <algorithm>
#include <thread>

namespace dynreduce::cache {

bool Patience::wait(int attempts) noexcept {
  using std::chrono::nanoseconds;
  const nanoseconds left(left_ns_.load());
  if (left <= nanoseconds::zero()) return false;
  // A write takes about a millisecond, so short pauses find the gaps between many writers.
  const nanoseconds pause = std::chrono::milliseconds(std::min(attempts + 1, 10));
  const auto start = std::chrono::steady_clock::now();
  if (whole_ == nullptr) {
    std::this_thread::sleep_for(std::min(pause, left));
  } else if (!whole_->wait(attempts)) {
    return false;
  }
  left_ns_ -= nanoseconds(std::chrono::steady_clock::now() - start).count();
  return true;
}

}  // namespace dynreduce::cache

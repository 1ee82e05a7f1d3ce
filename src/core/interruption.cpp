#include "core/interruption.hpp"

#include <ctime>
#include <utility>

namespace dynreduce {
namespace {

thread_local Interruptible* innermost_interruptible = nullptr;

/// Good to a few milliseconds, and several times quicker to read than steady_clock.
std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

Interruptible::Interruptible(void (*check)())
    : check_(check), outer_(std::exchange(innermost_interruptible, this)) {}

Interruptible::~Interruptible() { innermost_interruptible = outer_; }

bool Interruptible::is_this_thread() { return innermost_interruptible != nullptr; }

void check_interruption() {
  Interruptible* const scope = innermost_interruptible;
  if (scope == nullptr || coarse_time() < scope->next_check_) return;
  if (scope->next_check_.count() != 0) scope->check_();
  scope->next_check_ = coarse_time() + interruption_interval;
}

}  // namespace dynreduce

#pragma once

#include <cstddef>
#include <span>

#if !defined(__x86_64__)
#include <ucontext.h>
#endif

namespace dynreduce::simulation {

/// A place at which code has been suspended.
class Fiber {
 public:
  /// Makes the next switch to this fiber call `body`, which must not return, on that stack.
  void start(void (*body)(), std::span<std::byte> stack);

  /// Suspends the caller here, and resumes `next`.
  void switch_to(Fiber& next);

 private:
#if defined(__x86_64__)
  void* stack_pointer_ = nullptr;
#else
  ucontext_t context_{};
#endif
};

/// The same memory for the same number, all through the process.
std::span<std::byte> fiber_stack(std::size_t number);

}  // namespace dynreduce::simulation

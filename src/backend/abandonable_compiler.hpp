// NVRTC and hipRTC run inside this process, and nothing stops them once they have begun.
#pragma once

#include <sys/types.h>

#include <future>
#include <memory>
#include <vector>

#include "backend/backend.hpp"

namespace dynreduce {

/// The compiles that a thread has walked away from. It waits for them when it ends, since exit()
/// would destroy the vendor's globals under them. exit() destroys a thread's objects before any
/// global, and a process that a signal ends waits for nothing.
class AbandonedCompiles {
 public:
  static AbandonedCompiles& of_this_thread();

  AbandonedCompiles(AbandonedCompiles&&) = default;
  ~AbandonedCompiles();

  void add(std::future<Binary> binary);

  /// Lets the other's thread end at once.
  void take_over(AbandonedCompiles other);

 private:
  struct Compile {
    pid_t process;
    std::future<Binary> binary;
  };

  AbandonedCompiles() = default;

  std::vector<Compile> compiles_;
};

/// The same compiler, which an Interruptible thread can walk away from. The compile then runs to
/// its end on a thread of its own, and its result is dropped.
std::unique_ptr<Compiler> abandonable(std::unique_ptr<Compiler> compiler);

}  // namespace dynreduce

// Which engine serves a caller that never names one.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>

#include "compat/common/gpu_runtime.hpp"
#include "compat/common/plan_cache.hpp"

namespace dynreduce::compat {

/// The back end is $DYNREDUCE_COMPAT_BACKEND, else the first candidate whose runtime the program
/// has loaded, else the engine's default. So a program that is using a GPU never falls back to the
/// CPU, which could not read its buffers.
class Devices {
 public:
  explicit Devices(std::initializer_list<Backend> candidates);

  /// For the calling thread's current device. It lasts as long as the process.
  [[nodiscard]] PlanCache& current() const;

 private:
  std::optional<Backend> backend_;
  std::unique_ptr<CallersRuntime> runtime_;
};

}  // namespace dynreduce::compat

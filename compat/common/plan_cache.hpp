#pragma once

#include <cstddef>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "dynreduce/engine.hpp"

namespace dynreduce::compat {

/// One reduction with its buffers. The problem has one operation, and lists its axes.
struct Call {
  Problem problem;
  const void* input = nullptr;
  Output output{};
  /// Of any size and alignment.
  Buffer workspace{};
};

/// An engine and its most recently used plans. Threads may share one.
class PlanCache {
 public:
  explicit PlanCache(Engine engine, std::size_t capacity = 4096)
      : engine_(std::move(engine)), capacity_(capacity) {}

  [[nodiscard]] Backend backend() const { return engine_.backend(); }

  Plan plan_for(const Problem& problem);

  /// If the call's workspace is too small, one comes from the engine's pool.
  void run(const Call& call, Stream stream);

  /// How many times a problem was not remembered.
  [[nodiscard]] std::size_t misses() const;

 private:
  using Entries = std::list<std::pair<std::string, Plan>>;

  Engine engine_;
  std::size_t capacity_;
  mutable std::mutex mutex_;
  Entries newest_first_;
  std::unordered_map<std::string_view, Entries::iterator> by_key_;
  std::size_t misses_ = 0;
};

}  // namespace dynreduce::compat

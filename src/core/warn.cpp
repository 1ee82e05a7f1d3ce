#include "core/warn.hpp"

#include <cstdio>
#include <mutex>
#include <utility>

#include "dynreduce/log.hpp"

namespace dynreduce {
namespace {

struct Logger {
  std::mutex mutex;
  LogCallback callback;
};

Logger& logger() {
  static Logger instance;
  return instance;
}

void log_as(const char* label, std::string_view message) noexcept {
  try {
    std::unique_lock lock(logger().mutex);
    const LogCallback callback = logger().callback;
    lock.unlock();
    if (callback) {
      callback(message);
      return;
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): a failed callback falls back to standard error.
  }
  std::fprintf(stderr, "dynreduce: %s%.*s\n", label, static_cast<int>(message.size()),
               message.data());
}

}  // namespace

void set_log_callback(LogCallback callback) {
  const std::lock_guard lock(logger().mutex);
  std::swap(logger().callback, callback);
}

void warn(std::string_view message) noexcept { log_as("warning: ", message); }

void inform(std::string_view message) noexcept { log_as("", message); }

}  // namespace dynreduce

#include "backend/cpu/thread_limit.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string_view>
#include <thread>

#include "core/control_groups.hpp"
#include "core/errors.hpp"
#include "core/warn.hpp"

namespace dynreduce {
namespace {

constexpr int max_pool_threads = 1024;

std::atomic<int (*)()> followed_thread_limit = nullptr;

int processors_in_affinity() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::thread::hardware_concurrency());
}

/// A quota is processor time for each period.
std::int64_t processors_in_group(const std::string& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream version2(folder + "cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(folder + "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "cpu.cfs_period_us") >> period;
  }
  // No quota is written as "max" in version 2, and as -1 in version 1.
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : max_pool_threads;
}

std::string_view thread_variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

int chosen_threads() {
  const std::string_view text = thread_variable("DYNREDUCE_THREADS");
  if (text.empty()) return 0;
  int threads = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, threads).ptr != end || threads < 1 ||
      threads > max_pool_threads) {
    refuse("DYNREDUCE_THREADS is '{}'; it must be a whole number from 1 to {}", text,
           max_pool_threads);
  }
  return threads;
}

/// A list such as "4,2" has a number for each level of nesting, and we are the outermost.
int openmp_limit(const char* name) {
  const std::string_view text = thread_variable(name);
  if (text.empty()) return max_pool_threads;
  std::istringstream first{std::string(text.substr(0, text.find(',')))};
  int threads = 0;
  if (first >> threads && threads > 0 && (first >> std::ws).eof()) return threads;
  warn(fmt::format("{} is '{}', and is ignored; it must be a whole number from 1 up", name, text));
  return max_pool_threads;
}

}  // namespace

std::optional<int> processors_in_quota(const std::string& root) {
  std::int64_t processors = max_pool_threads;
  for (const std::string& folder : control_group_folders("cpu", root)) {
    processors = std::min(processors, processors_in_group(folder));
  }
  return processors < max_pool_threads ? std::optional<int>(processors) : std::nullopt;
}

int usable_processors(const std::string& root) {
  return std::clamp(processors_in_affinity(), 1,
                    processors_in_quota(root).value_or(max_pool_threads));
}

void follow_thread_limit(int (*limit)()) { followed_thread_limit = limit; }

ThreadLimit::ThreadLimit(int processors)
    : chosen_(chosen_threads()),
      most_(std::min(processors, openmp_limit("OMP_THREAD_LIMIT"))),
      openmp_threads_(openmp_limit("OMP_NUM_THREADS")) {}

int ThreadLimit::now() const {
  if (chosen_ != 0) return chosen_;
  const auto followed = followed_thread_limit.load();
  return std::clamp(followed != nullptr ? followed() : openmp_threads_, 1, most_);
}

}  // namespace dynreduce

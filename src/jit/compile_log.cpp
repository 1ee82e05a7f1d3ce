#include "jit/compile_log.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/warn.hpp"

namespace dynreduce {
namespace {

double seconds_between(Moment start, Moment end) {
  return std::chrono::duration<double>(end - start).count();
}

}  // namespace

void log_compile(std::string_view signature, Moment start) {
  const char* const asked = std::getenv("DYNREDUCE_LOG_COMPILES");  // NOLINT(concurrency-mt-unsafe)
  if (asked == nullptr || *asked == '\0' || std::string_view(asked) == "0") return;
  inform(fmt::format("compiled {} in {:.3f} s", signature,
                     seconds_between(start, std::chrono::steady_clock::now())));
}

void note_wait_for_compile(Moment start) {
  constexpr double seconds_worth_telling = 2;
  static constinit std::atomic<Moment> counted_until;
  static constinit std::atomic<double> waited;
  static constinit std::atomic_flag told;

  const Moment now = std::chrono::steady_clock::now();
  // Compiles that run side by side count once.
  const Moment uncounted = std::max(start, counted_until.exchange(now));
  const double seconds = waited += seconds_between(uncounted, now);
  if (seconds < seconds_worth_telling || told.test_and_set() || isatty(STDERR_FILENO) == 0) return;
  inform(
      fmt::format("this process has waited {:.1f} s for kernels to compile. dynreduce.warm (in C++ "
                  "Engine::warm, in C dynreduce_warm) compiles them ahead on all cores, and "
                  "DYNREDUCE_LOG_COMPILES=1 names each",
                  seconds));
}

}  // namespace dynreduce

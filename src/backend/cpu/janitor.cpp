#include "backend/cpu/janitor.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <system_error>
#include <vector>

#include "backend/cpu/spawn.hpp"
#include "core/errors.hpp"
#include "core/fork_safe_mutex.hpp"

namespace dynreduce {
namespace {

// It ignores signals, since a job's manager may send one to every process. A compiler that is still
// ending can add a file under the first rm. The last line ends the janitor too, together with any
// process that ignored the first request.
constexpr const char* janitor_script = R"(trap '' HUP INT QUIT PIPE TERM USR1 USR2
read -r nothing
kill -s TERM 0
rm -rf -- "$1" 2>/dev/null || rm -rf -- "$1"
kill -s KILL 0)";

using LifelinesMutex = ForkSafeMutex<Janitor>;

/// Never destroyed, since a thread may still compile while the process exits.
std::vector<int>& open_lifelines() {
  static auto* const lifelines = new std::vector<int>;
  return *lifelines;
}

/// A forked child that kept them open would hide its parent's death.
[[maybe_unused]] const int lifelines_close_at_fork = pthread_atfork(nullptr, nullptr, [] {
  for (const int lifeline : open_lifelines()) close(lifeline);
  open_lifelines().clear();
});

}  // namespace

Janitor::Janitor(const std::string& folder) : employer_(getpid()) {
  const std::unique_lock lock(LifelinesMutex::get());
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail(Error::Kind::compile_failed, "cannot make a pipe to compile a kernel: {}",
         std::generic_category().message(errno));
  }
  lifeline_ = ends[1];
  try {
    process_ = spawn({.command = {"/bin/sh", "-c", janitor_script, "dynreduce-janitor", folder},
                      .environment = {"PATH=/usr/bin:/bin"},
                      .input = ends[0],
                      .blocks_signals = true});
  } catch (...) {
    for (const int end : ends) close(end);
    throw;
  }
  close(ends[0]);
  open_lifelines().push_back(lifeline_);
}

Janitor::~Janitor() {
  if (!serves_this_process()) return;
  kill(-process_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
  const std::unique_lock lock(LifelinesMutex::get());
  std::erase(open_lifelines(), lifeline_);
  close(lifeline_);
}

bool Janitor::serves_this_process() const { return employer_ == getpid(); }

}  // namespace dynreduce

#include "host/driver_online/provisional_paths.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "tooling/process.hpp"

namespace dynreduce::driver {
namespace {

/// These and their paths change only in the main thread with signals blocked, and the handler reads
/// them only in that thread. So it never finds them half changed.
/// It is never destroyed, since a signal may come while the program exits.
auto& living_provisional_paths = *new std::vector<const ProvisionalPaths*>;

}  // namespace

ProvisionalPaths::ProvisionalPaths() {
  const BlockedSignals blocked;
  living_provisional_paths.push_back(this);
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU}) {
    struct sigaction action{};
    // An ignored signal stays ignored, as nohup asks.
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = end_by_signal;
    action.sa_flags = SA_RESTART;
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, nullptr);
  }
}

ProvisionalPaths::~ProvisionalPaths() {
  const BlockedSignals blocked;
  remove_paths();
  std::erase(living_provisional_paths, this);
}

void ProvisionalPaths::add(const std::string& path, const std::function<bool()>& create) {
  const BlockedSignals blocked;
  if (create()) paths_.push_back(path);
}

void ProvisionalPaths::keep_after(const std::function<void()>& finish) {
  const BlockedSignals blocked;
  finish();
  paths_.clear();
}

void ProvisionalPaths::remove_paths() const {
  for (auto path = paths_.rbegin(); path != paths_.rend(); ++path) {
    if (unlink(path->c_str()) != 0) rmdir(path->c_str());
  }
}

void ProvisionalPaths::end_by_signal(int signal) {
  // A GPU's runtime has threads that may take the signal.
  if (syscall(SYS_gettid) != getpid()) {
    syscall(SYS_tgkill, getpid(), getpid(), signal);
    return;
  }
  for (const ProvisionalPaths* paths : living_provisional_paths) paths->remove_paths();
  // The shell must see that a signal ended the program, or a loop around it would go on.
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

}  // namespace dynreduce::driver

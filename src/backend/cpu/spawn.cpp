#include "backend/cpu/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "core/errors.hpp"

namespace dynreduce {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace

pid_t spawn(ChildProgram program) {
  const std::vector<char*> arguments = null_terminated(program.command);
  const std::vector<char*> environment = null_terminated(program.environment);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (program.input < 0) {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  } else {
    posix_spawn_file_actions_adddup2(&files, program.input, STDIN_FILENO);
  }
  if (!program.log.empty()) {
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, program.log.c_str(), O_WRONLY | O_CREAT,
                                     0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setpgroup(&attributes, program.group);
  sigset_t signals;
  sigemptyset(&signals);
  if (program.blocks_signals) sigfillset(&signals);
  // With SIGCHLD blocked or ignored, it could not wait for children of its own.
  sigdelset(&signals, SIGCHLD);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  // Past a limit on file sizes, the application may prefer an error to a core dump.
  sigdelset(&signals, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int error =
      posix_spawn(&child, arguments[0], &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    fail(Error::Kind::compile_failed, "cannot run {} to compile a kernel: {}", program.command[0],
         std::generic_category().message(error));
  }
  // Under qemu-user that call returns before the child has its group, which the next may join.
  setpgid(child, program.group);
  return child;
}

}  // namespace dynreduce

#include "backend/cpu/host_compiler.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <span>
#include <thread>

#include "backend/cpu/private_folder.hpp"
#include "backend/cpu/spawn.hpp"
#include "core/errors.hpp"
#include "core/interruption.hpp"

namespace dynreduce {
namespace {

bool is_program(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return is_program(name) ? std::optional(name) : std::nullopt;
  }
  const char* const variable = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe)
  std::string_view folders = variable != nullptr ? variable : "/usr/local/bin:/usr/bin:/bin";
  while (!folders.empty()) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    folders.remove_prefix(std::min(folders.size(), folder.size() + 1));
    // An empty entry would mean the working folder, where anyone may have left a program.
    std::string path = fmt::format("{}/{}", folder, name);
    if (!folder.empty() && is_program(path)) return path;
  }
  return std::nullopt;
}

std::string find_host_compiler() {
  const char* const chosen = std::getenv("DYNREDUCE_CXX");  // NOLINT(concurrency-mt-unsafe)
  if (chosen != nullptr && *chosen != '\0') {
    if (const auto path = find_program(chosen)) return *path;
    fail(Error::Kind::unavailable,
         "DYNREDUCE_CXX is '{}', which is not a program; give the name or path of a C++20 "
         "compiler, with no flags",
         chosen);
  }
  for (const char* name : {"c++", "g++", "clang++"}) {
    if (const auto path = find_program(name)) return *path;
  }
  fail(Error::Kind::unavailable,
       "no C++ compiler (c++, g++ or clang++) is on the PATH; install one, or name it in "
       "DYNREDUCE_CXX");
}

/// Whether the file is the compiler's own driver, which is replaced when the compiler is.
bool is_compiler_driver(const std::string& real_path) {
  const std::string name = real_path.substr(real_path.rfind('/') + 1);
  if (name.find("++") == std::string::npos && !name.starts_with("clang")) return false;
  std::array<char, 4> magic{};
  const int file = open(real_path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool complete = read(file, magic.data(), magic.size()) == std::ssize(magic);
  close(file);
  return complete && std::string_view(magic.data(), magic.size()) == "\177ELF";
}

std::vector<std::string> environment_within(const PrivateFolder& folder) {
  std::vector<std::string> variables{"TMPDIR=" + folder.path()};
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("TMPDIR=")) variables.emplace_back(*variable);
  }
  return variables;
}

/// If the application reaps its children itself, the status stays 0 and the output decides.
int wait_status_of(pid_t child) {
  int status = 0;
  if (!Interruptible::is_this_thread()) {
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status;
  }
  try {
    while (waitpid(child, &status, WNOHANG) == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      check_interruption();
    }
  } catch (...) {
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
    throw;
  }
  return status;
}

struct CompilerRun {
  /// How it ended, if badly.
  std::string failure;
  std::string log;
  /// Whether it failed of its own accord, and not by a signal.
  bool has_refused = false;
};

/// Whether it ended by a signal that terminals and schedulers send to a whole process group.
bool met_group_signal(int status) {
  constexpr std::array signals{SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGUSR1, SIGUSR2};
  return WIFSIGNALED(status) && std::ranges::count(signals, WTERMSIG(status)) > 0;
}

CompilerRun run_host_compiler(std::vector<std::string> command, const PrivateFolder& folder) {
  // Output goes to a file: a pipe would be held open by any process that the application forks.
  const ChildProgram compiler{.command = std::move(command),
                              .environment = environment_within(folder),
                              .log = folder.path_of("log"),
                              .group = folder.process_group()};
  int status = wait_status_of(spawn(compiler));
  // A child is in the application's group for a moment, and so may get a signal meant for that.
  for (int retries = 0; retries < 3 && met_group_signal(status); ++retries)
    status = wait_status_of(spawn(compiler));
  CompilerRun run{.failure = "", .log = folder.read("log").value_or("")};
  if (WIFSIGNALED(status)) {
    run.failure = fmt::format("was killed by signal {}", WTERMSIG(status));
  } else if (WEXITSTATUS(status) != 0) {
    run.failure = fmt::format("failed with exit status {}", WEXITSTATUS(status));
    run.has_refused = true;
  }
  return run;
}

CompilerRun compile_in(const PrivateFolder& folder, const std::string& compiler,
                       const std::string& source, const std::vector<std::string>& flags) {
  folder.write("kernel.cpp", source);
  std::vector<std::string> command{compiler,
                                   "-shared",
                                   "-fPIC",
                                   "-pipe",
                                   folder.path_of("kernel.cpp"),
                                   "-o",
                                   folder.path_of("kernel.so")};
  command.insert(command.end(), flags.begin(), flags.end());
  return run_host_compiler(std::move(command), folder);
}

}  // namespace

HostCompiler::HostCompiler() : path_(find_host_compiler()) {}

std::string HostCompiler::version() const {
  std::array<char, PATH_MAX> real_path{};
  struct stat status{};
  if (realpath(path_.c_str(), real_path.data()) == nullptr ||
      stat(real_path.data(), &status) != 0) {
    fail(Error::Kind::unavailable, "the compiler {} has gone", path_);
  }
  std::string stamp = fmt::format("{}, {} bytes, modified {}.{:09}", real_path.data(),
                                  status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  if (is_compiler_driver(real_path.data())) return stamp;
  const std::string banner = run_host_compiler({path_, "--version"}, PrivateFolder()).log;
  return fmt::format("{}: {}", stamp, banner.substr(0, banner.find('\n')));
}

Binary HostCompiler::shared_object(const std::string& source,
                                   const std::vector<std::string>& flags) const {
  const PrivateFolder folder;
  CompilerRun run = compile_in(folder, path_, source, flags);
  // It may be too old for the flags, or for another processor, or lack its assembler.
  if (run.has_refused && compile_in(PrivateFolder(), path_, "", flags).has_refused) {
    fail(Error::Kind::unavailable,
         "the compiler {} fails even on an empty source ({}); name GCC 11, Clang 14 or a later one "
         "in DYNREDUCE_CXX",
         path_, run.log.substr(0, run.log.find('\n')));
  }
  const std::string object = folder.read("kernel.so").value_or("");
  if (run.failure.empty() && object.empty()) run.failure = "wrote no binary";
  if (!run.failure.empty()) {
    fail(Error::Kind::compile_failed, "the compiler {} {}{}{}", path_, run.failure,
         run.log.empty() ? "" : ":\n", run.log);
  }
  const auto bytes = std::as_bytes(std::span(object));
  return {bytes.begin(), bytes.end()};
}

}  // namespace dynreduce

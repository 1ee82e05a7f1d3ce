#pragma once

#include <sys/types.h>

#include <string>

namespace dynreduce {

/// A small process that cleans up if this one dies, in whatever way, so that the library needs no
/// signal handler. It then removes a folder, and ends the processes of its own process group.
class Janitor {
 public:
  /// The folder need not exist yet. Throws Kind::compile_failed if no process can be started.
  explicit Janitor(const std::string& folder);
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  /// Kills it and the rest of its group, and leaves the folder as it is.
  ~Janitor();

  [[nodiscard]] pid_t group() const { return process_; }

  /// False in the child of a fork, where the destructor does nothing.
  [[nodiscard]] bool serves_this_process() const;

 private:
  pid_t employer_;
  pid_t process_ = 0;
  /// The end of a pipe that nobody writes to. The janitor reads the other end, and so learns when
  /// the system has closed this one.
  int lifeline_ = -1;
};

}  // namespace dynreduce

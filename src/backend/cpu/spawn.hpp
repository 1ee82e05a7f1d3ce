#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace dynreduce {

struct ChildProgram {
  /// The program's path, then its arguments.
  std::vector<std::string> command;
  /// Each is NAME=VALUE.
  std::vector<std::string> environment;
  /// The descriptor that it reads, or -1 for /dev/null.
  int input = -1;
  /// The file that takes both its output and its errors. If empty, it shares ours.
  std::string log{};
  /// The process group that it joins, or 0 to lead a new one. So the terminal's Ctrl-C never
  /// reaches it, and what that means is left to the application.
  pid_t group = 0;
  bool blocks_signals = false;
};

/// Starts it without a shell. Throws Kind::compile_failed.
pid_t spawn(ChildProgram program);

}  // namespace dynreduce

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/driver_online/command_line.hpp"
#include "host/driver_online/workload.hpp"

namespace dynreduce::driver {

/// What one command line asks for, checked as far as it can be without a device.
struct Request {
  Job job;
  EngineOptions engine;
  int repeats = 1;

  /// Those of the input, unless it is generated, and of the operands.
  std::vector<std::string> input_files;
  /// None, or one for each operation.
  std::vector<std::string> value_files;
  /// None, or one for each operation that has indices.
  std::vector<std::string> index_files;

  bool verify = false;
  bool dump = false;
  bool log = false;
  bool json = false;

  bool explain = false;
  std::optional<std::string> emit_folder;
  std::optional<std::string> arch;
};

/// Of an input file it reads the header alone.
Request request_from(const CommandLine& flags);

}  // namespace dynreduce::driver

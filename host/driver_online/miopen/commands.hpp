// MIOpenDriver's sub-commands and their flags.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "host/driver_online/workload.hpp"

namespace dynreduce::driver::miopen {

enum class Command { reduce, extreme, calculation };

struct Order {
  Command command = Command::reduce;
  EngineOptions engine{};
  Job job{};
  int iterations = 1;
  bool verify = true;
  bool kernel_time = false;
  bool wall_time = false;
  bool dump = false;
  std::string input_file{};
};

/// The words start with the program's name. Empty once it has printed the help that was asked for.
std::optional<Order> order_from(std::span<const char* const> words);

}  // namespace dynreduce::driver::miopen

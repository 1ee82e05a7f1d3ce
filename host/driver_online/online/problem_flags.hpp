#pragma once

#include <optional>

#include "dynreduce/problem.hpp"
#include "host/driver_online/command_line.hpp"

namespace dynreduce::driver {

/// What --dtype, or a flag such as --half, names.
std::optional<Type> input_type_from(const CommandLine& flags);

/// All of the problem that the flags ask for but its lengths and strides.
/// `default_type` is the input's unless a flag names another.
Problem problem_from(const CommandLine& flags, Type default_type);

}  // namespace dynreduce::driver

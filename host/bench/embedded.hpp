// Files that the build copies into the program.
#pragma once

#include <string_view>

namespace dynreduce::bench {

extern const std::string_view builtin_cases_text;

/// Each holds kernels/arguments.h too, but not the kernel templates that it includes.
extern const std::string_view fill_kernel_text;
extern const std::string_view floor_kernel_text;
extern const std::string_view neighbour_kernel_text;

}  // namespace dynreduce::bench

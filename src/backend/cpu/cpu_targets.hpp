// The instruction sets that CPU kernels are compiled for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dynreduce {

/// The targets that this processor can run, best first. There is always one.
std::vector<std::string> runnable_cpu_targets();

/// The compiler flags that select the target. Refuses an unknown name.
std::vector<std::string> cpu_target_flags(std::string_view target);

}  // namespace dynreduce

// The CPU back end: the host compiler makes shared objects, and a thread pool runs them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.hpp"

namespace dynreduce {

/// This processor, which is device 0. Refuses a bad DYNREDUCE_THREADS.
std::unique_ptr<Device> open_cpu_device(int ordinal);

/// Refuses a target that is not one of cpu_target_names().
std::unique_ptr<Compiler> make_cpu_compiler(const std::string& target);

/// Also those of other processors than this one, which a cross compiler can serve.
std::vector<std::string> cpu_target_names();

/// Refuses a target that is not one of cpu_target_names().
DeviceInfo describe_cpu_target(std::string_view target);

}  // namespace dynreduce

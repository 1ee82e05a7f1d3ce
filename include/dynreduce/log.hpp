#pragma once

#include <functional>
#include <string_view>

#include "dynreduce/export.h"

namespace dynreduce {

using LogCallback = std::function<void(std::string_view message)>;

/// Replaces the receiver of this process's warnings, such as trouble with the kernel database.
/// It may be called from any thread. An empty callback restores the default, standard error.
DYNREDUCE_API void set_log_callback(LogCallback callback);

}  // namespace dynreduce

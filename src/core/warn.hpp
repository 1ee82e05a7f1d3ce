#pragma once

#include <string_view>

namespace dynreduce {

/// Sends a message to the application's log callback. It never throws.
void warn(std::string_view message) noexcept;

/// Likewise for news that is no trouble.
void inform(std::string_view message) noexcept;

}  // namespace dynreduce

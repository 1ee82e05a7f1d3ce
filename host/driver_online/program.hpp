#pragma once

#include <functional>
#include <string_view>

namespace dynreduce::driver {

/// Runs a program's body and gives its exit status: 0, or after a message on standard error 2 for
/// bad usage or input and 1 for any other failure.
int exit_status_of(std::string_view program, const std::function<void()>& body);

/// Throws if anything that was printed could not be written.
void flush_standard_output();

}  // namespace dynreduce::driver

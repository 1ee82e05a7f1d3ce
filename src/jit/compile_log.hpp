// What a process says about its compiles.
#pragma once

#include <chrono>
#include <string_view>

namespace dynreduce {

using Moment = std::chrono::steady_clock::time_point;

/// Names a compile that has just ended, and its time, if DYNREDUCE_LOG_COMPILES asks for that.
void log_compile(std::string_view signature, Moment start);

/// For a compile that has just ended, and that a call had to wait for. When such waits first add up
/// to 2 seconds, a terminal is told how to avoid them.
void note_wait_for_compile(Moment start);

}  // namespace dynreduce

#pragma once

#include <functional>
#include <string>

#include "dynreduce/error.hpp"

namespace dynreduce::test {

/// Runs a test's body in a fresh process, since a process keeps the first ROCm that it loads.
/// The body's failures and its skipping become the test's.
void in_own_process(const std::function<void()>& body);

/// The folder of the test program.
std::string program_folder();

/// Expects `call` to throw that kind of error, and returns its message.
std::string error_of(Error::Kind kind, const std::function<void()>& call);

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

}  // namespace dynreduce::test

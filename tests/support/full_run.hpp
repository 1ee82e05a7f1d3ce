#pragma once

#include <cstdlib>

namespace dynreduce::test {

/// Compiles take most of the tests' time, so by default the targets share the kernels between them.
/// With DYNREDUCE_TEST_FULL=1, each gets them all.
inline bool is_full_run() {
  const char* const text = std::getenv("DYNREDUCE_TEST_FULL");
  return text != nullptr && *text != '\0';
}

}  // namespace dynreduce::test

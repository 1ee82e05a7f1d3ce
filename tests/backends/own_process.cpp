#include "backends/own_process.hpp"

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>

namespace dynreduce::test {
namespace {

constexpr int skipped_status = 77;

// Leaving by _exit also spares us the leak reports of the vendors' compilers.
[[noreturn]] void run_and_exit(const std::function<void()>& body) {
  testing::TestPartResultArray results;
  {
    using Reporter = testing::ScopedFakeTestPartResultReporter;
    const Reporter reporter(Reporter::INTERCEPT_ALL_THREADS, &results);
    try {
      body();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
  int status = 0;
  for (int i = 0; i < results.size(); ++i) {
    const testing::TestPartResult& result = results.GetTestPartResult(i);
    // In GoogleTest's own form, where scripts/test-summary.py finds the reason for a skip.
    std::printf("line %d: %s\n%s\n", result.line_number(), result.skipped() ? "Skipped" : "Failure",
                result.message());
    if (result.failed()) status = 1;
    if (result.skipped() && status == 0) status = skipped_status;
  }
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

void in_own_process(const std::function<void()>& body) {
  // This style starts the program again, where the other only forks it.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  bool skipped = false;
  const auto passed_or_skipped = [&](int status) {
    skipped = WIFEXITED(status) && WEXITSTATUS(status) == skipped_status;
    return skipped || status == 0;
  };
  EXPECT_EXIT(run_and_exit(body), passed_or_skipped, "");
  if (skipped) GTEST_SKIP() << "for the reason above";
}

std::string program_folder() {
  std::array<char, PATH_MAX> path{};
  const std::string program = realpath("/proc/self/exe", path.data()) != nullptr ? path.data() : "";
  return program.substr(0, program.rfind('/'));
}

std::string error_of(Error::Kind kind, const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

}  // namespace dynreduce::test

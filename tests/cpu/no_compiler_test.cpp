// When a plan takes the general path, and what the caller is told.
#include <filesystem>

#include "backend/cpu/private_folder.hpp"
#include "core/interruption.hpp"
#include "cpu/cpu_test.hpp"
#include "dynreduce/dynreduce.hpp"
#include "general_path/general_path.hpp"
#include "tooling/plans.hpp"

namespace dynreduce::test {
namespace {

class NoCompiler : public testing::Test {
 protected:
  static bool is_general(const Plan& plan) {
    return schedule_of(plan).solver == general_path::solver_name;
  }

  static std::vector<float> results_of(const Plan& plan, const std::vector<float>& x,
                                       std::size_t outputs) {
    std::vector<float> results(outputs);
    std::vector<std::byte> workspace(plan.workspace_bytes());
    plan.run(x.data(), {.values = results}, workspace);
    return results;
  }

  const Problem row_sums{.lengths = {2, 3}, .axes = {1}, .operations = {{Op::sum}}};
  const std::vector<float> one_to_six{1, 2, 3, 4, 5, 6};
  WithVariable no_database{"DYNREDUCE_CACHE", "off"};
  std::optional<WithVariable> missing{std::in_place, "DYNREDUCE_CXX", "/nonexistent/c++"};
};

using NoCompilerDeathTest = NoCompiler;

TEST_F(NoCompilerDeathTest, TheProcessIsToldOnceHowToGetKernels) {
  // That style starts the program afresh, so no earlier test has had the warning.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto prepare_several = [&] {
    for (const Op op : {Op::sum, Op::max})
      (void)Engine({.backend = Backend::cpu}).prepare({.lengths = {9}, .operations = {{op}}});
    _exit(0);
  };
  EXPECT_EXIT(prepare_several(), testing::ExitedWithCode(0),
              "^dynreduce: warning: the CPU takes its slower general path[^\n]*'/nonexistent/c..'"
              "[^\n]*Install the compiler[^\n]*\n$");
}

TEST_F(NoCompiler, AUsersTextSaysThatItNeedsOne) {
  const Engine engine({.backend = Backend::cpu});
  const Problem expression{.lengths = {4}, .operations = {{.expression = "x * x"}}};
  const Problem map{.lengths = {4},
                    .operations = {{Op::sum}},
                    .transform = Transform{.expression = "x / s", .results = {"s"}}};
  constexpr auto unavailable = Error::Kind::unavailable;
  constexpr const char* message = "an expression or a definition needs a compiler";
  EXPECT_TRUE(throws(unavailable, message, [&] { (void)engine.prepare(expression); }));
  EXPECT_TRUE(throws(unavailable, message, [&] { (void)engine.prepare(map); }));
  EXPECT_TRUE(throws(unavailable, message, [&] { (void)engine.prepare(expression, Shard{}); }));
}

TEST_F(NoCompiler, AnEngineKeepsToThePathOnceACompilerAppears) {
  const Engine engine({.backend = Backend::cpu});
  const Plan plan = engine.prepare(row_sums);
  missing.reset();
  EXPECT_TRUE(is_general(plan));
  EXPECT_TRUE(is_general(engine.prepare(row_sums)));
  EXPECT_EQ(results_of(plan, one_to_six, 2), (std::vector<float>{6, 15}));
  EXPECT_FALSE(is_general(Engine({.backend = Backend::cpu}).prepare(row_sums)));
}

TEST_F(NoCompiler, OneThatCompilesNothingCountsAsNoneButAnotherFailureIsAnError) {
  const PrivateFolder folder;
  const auto prepare_with = [&](const std::string& name, const std::string& script) {
    folder.write(name, "#!/bin/sh\n" + script + "\n");
    std::filesystem::permissions(folder.path_of(name), std::filesystem::perms::owner_all);
    const WithVariable chosen("DYNREDUCE_CXX", folder.path_of(name));
    return Engine({.backend = Backend::cpu}).prepare(row_sums);
  };
  EXPECT_TRUE(is_general(prepare_with("old", "echo unrecognized option -std=c++20; exit 1")));
  EXPECT_TRUE(is_general(prepare_with("link", "echo Could not find compiler; exit 1")));
  EXPECT_TRUE(throws(Error::Kind::compile_failed, "out of order", [&] {
    prepare_with("broken", "[ -s \"$4\" ] || exit 0; echo out of order; exit 1");
  }));
}

TEST_F(NoCompiler, TheNumberOfThreadsChangesNoBit) {
  std::vector<float> x(1'201'200);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = 1 / static_cast<float>(i % 977 + 1);
  for (const i64 columns : {1, 3, 1001}) {
    const auto sums_with = [&](const char* threads) {
      const WithVariable limit("DYNREDUCE_THREADS", threads);
      const Problem problem{
          .lengths = {std::ssize(x) / columns, columns}, .axes = {0}, .operations = {{Op::sum}}};
      return results_of(Engine({.backend = Backend::cpu}).prepare(problem), x, columns);
    };
    EXPECT_TRUE(sums_with("1") == sums_with("5")) << columns << " columns";
  }
}

TEST_F(NoCompiler, AnEndlessTaskCanBeInterrupted) {
  struct StopRequest {};
  const Engine engine({.backend = Backend::cpu});
  const Plan endless =
      engine.prepare({.lengths = {i64{1} << 46}, .strides = {0}, .operations = {{Op::sum}}});
  {
    const Interruptible interruptible([] { throw StopRequest(); });
    EXPECT_THROW(results_of(endless, one_to_six, 1), StopRequest);
  }
  EXPECT_EQ(results_of(engine.prepare(row_sums), one_to_six, 2), (std::vector<float>{6, 15}));
}

}  // namespace
}  // namespace dynreduce::test

// The courses through the CPU's kernels for transforms that small random problems seldom take.
#include <functional>
#include <string>
#include <vector>

#include "backend/cpu/host_compiler.hpp"
#include "cpu/cpu_test.hpp"
#include "host/reference/elements.hpp"
#include "support/placed_trial.hpp"
#include "support/transform_trial.hpp"
#include "tooling/candidates.hpp"

namespace dynreduce::test {
namespace {

/// Its elements lie evenly within 1 of the centre for their row-major position.
Trial trial_around(const Problem& problem, const std::function<double(i64)>& centre) {
  Random random(1);
  Trial trial = blank_trial(random, problem);
  for (i64 position = 0; const i64 offset : trial.input.offsets) {
    reference::store_real(problem.type, centre(position++) + 2 * random.fraction() - 1,
                          trial.input.data(), offset);
  }
  return trial;
}

/// Forces the solver, with one thread and with several.
void expect_right_with_any_threads(const Trial& trial, std::string_view solver) {
  std::vector<std::vector<std::byte>> results;
  for (const char* threads : {"1", "3"}) {
    const WithVariable count("DYNREDUCE_THREADS", threads);
    const Engine engine({.backend = Backend::cpu});
    for (const Candidate& candidate : candidates_of(trial.problem, device_of(engine).info())) {
      if (candidate.solver->name() != solver) continue;
      const auto outputs =
          PlacedTrial(engine, trial).run(prepare(engine, trial.problem, candidate));
      if (results.empty()) {
        EXPECT_EQ(faults_of(trial, outputs), "") << solver << " " << text_of(trial);
      }
      results.push_back(outputs[0].values.bytes);
    }
  }
  ASSERT_EQ(results.size(), 2) << solver;
  EXPECT_TRUE(results[0] == results[1]) << solver << " " << text_of(trial);
}

/// The terms fill the stack, then the result too, and then some find no room.
TEST(CpuTransforms, KeepTheTermsOfLongSoftmaxRows) {
  for (const Type type : {Type::bf16, Type::f32}) {
    for (const i64 length : {16'400, 16'401, 20'011, 40'003}) {
      Trial trial = trial_around({.type = type,
                                  .lengths = {2, length},
                                  .axes = {1},
                                  .transform = Transform{Function::softmax}},
                                 [](i64 position) { return static_cast<double>(position % 7); });
      expect_right_with_any_threads(trial, "mapped-rows");
      try_in_place(trial);
      ASSERT_TRUE(trial.in_place);
      expect_right_with_any_threads(trial, "mapped-rows");
    }
  }
}

/// The guess holds for the first spans or splits, and fails within a task.
TEST(CpuTransforms, DropAGuessWhereAMeanDwarfsTheSpread) {
  const auto layer_norm = [](std::vector<i64> lengths, int axis) {
    return trial_around({.lengths = std::move(lengths),
                         .axes = {axis},
                         .transform = Transform{Function::layer_norm}},
                        [](i64 position) { return position > 70'000 ? 1000 : 0.25; });
  };
  expect_right_with_any_threads(layer_norm({1000, 100}, 1), "mapped-rows");
  expect_right_with_any_threads(layer_norm({50, 10, 200}, 1), "mapped-columns");
  expect_right_with_any_threads(layer_norm({40'003, 3}, 0), "two-stage");
}

/// Clang checks more of a template's discarded code than GCC does.
TEST(CpuTransforms, AreRightWithClang) {
  const WithVariable clang("DYNREDUCE_CXX", "clang++");
  if (throws(Error::Kind::unavailable, "", [] { HostCompiler(); })) {
    GTEST_SKIP() << "clang++ is not installed";
  }
  const Problem problem{
      .lengths = {9, 100}, .axes = {1}, .transform = Transform{Function::rms_norm}};
  expect_right_with_any_threads(trial_around(problem, [](i64) { return 0; }), "mapped-rows");
}

}  // namespace
}  // namespace dynreduce::test

// These tests only plan.
#include <gtest/gtest.h>

#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "plan/planner.hpp"
#include "support/problems.hpp"
#include "tooling/candidates.hpp"

namespace dynreduce::test {
namespace {

DeviceInfo any_cpu() { return describe_cpu_target(cpu_target_names().back()); }

Schedule cpu_sum_schedule(Problem problem) {
  problem.operations = {{Op::sum}};
  return plan(checked(problem), any_cpu());
}

void check_list_of_kernels(const Problem& computation) {
  const std::vector<Signature> listed = all_signatures(computation_of(computation), any_cpu());
  EXPECT_LE(listed.size(), 12);
  std::vector<bool> launched(listed.size());
  Random random(1);
  for (int shape = 0; shape < 500; ++shape) {
    const Problem problem = with_random_shape(random, computation, 100'000);
    for (const Candidate& candidate : candidates_of(problem, any_cpu(), true)) {
      for (const Launch& launch : schedule_of(problem, any_cpu(), candidate).launches) {
        const auto found = std::ranges::find(listed, launch.signature);
        ASSERT_NE(found, listed.end()) << text_of(launch.signature);
        launched[found - listed.begin()] = true;
      }
    }
  }
  EXPECT_EQ(std::ranges::count(launched, false), 0);
}

TEST(CpuSolvers, ListExactlyTheKernelsThatTheyLaunchAndAtMostTwelve) {
  check_list_of_kernels({.type = Type::f16, .operations = {{Op::argmax}, {Op::var}}});
  check_list_of_kernels({.type = Type::i8, .operations = {{Op::max}}});
}

TEST(CpuSolvers, GiveEachKindOfShapeItsKernel) {
  const auto solver = [](const Problem& problem) { return cpu_sum_schedule(problem).solver; };
  EXPECT_EQ(solver({.lengths = {5000, 300}, .axes = {1}}), "rows");
  EXPECT_EQ(solver({.lengths = {500'000, 5}, .axes = {1}}), "short-rows");
  EXPECT_EQ(solver({.lengths = {500'000, 2}, .axes = {1}}), "tiny-rows");
  EXPECT_EQ(solver({.lengths = {2, 500'000}, .axes = {0}}), "shallow-columns");
  EXPECT_EQ(solver({.lengths = {5000, 300}, .axes = {0}}), "columns");
  EXPECT_EQ(solver({.lengths = {500'000, 5}, .axes = {0}}), "columns");
  EXPECT_EQ(solver({.lengths = {50'000, 3, 5}, .axes = {0, 2}}), "columns");
  EXPECT_EQ(solver({.lengths = {5000, 300}, .strides = {600, 2}, .axes = {0}}), "columns");
  EXPECT_EQ(solver({.lengths = {5000, 300}, .strides = {7000, 23}, .axes = {1}}), "general");
}

TEST(CpuSolvers, FillTheirLanesWhereAnOperandIsBroadcastAlongAShortAxis) {
  const auto solver = [](const std::vector<i64>& lengths, const Axes& axes,
                         const std::vector<i64>& weights) {
    const Schedule schedule = cpu_sum_schedule(
        {.lengths = lengths, .axes = axes, .operands = {{Role::weights, Type::f32, weights}}});
    EXPECT_EQ(schedule.launches[0].signature.variant.readings[1], Reading::gathered);
    return schedule.solver;
  };
  EXPECT_EQ(solver({500'000, 3}, {0}, {500'000, 1}), "columns");
  EXPECT_EQ(solver({500'000, 3}, {0}, {3}), "columns");
  EXPECT_EQ(solver({500'000, 3}, {0, 1}, {500'000, 1}), "columns");
  EXPECT_EQ(solver({40, 50'000, 3}, {0}, {50'000, 1}), "columns");
  EXPECT_EQ(solver({50'000, 3, 7}, {2}, {50'000, 1, 7}), "short-rows");
  EXPECT_EQ(solver({500'000, 2, 3}, {2}, {500'000, 1, 3}), "tiny-rows");
}

TEST(CpuSolvers, MakeOneTaskOfATinyInputAndManyOfALargeOne) {
  const Schedule tiny = cpu_sum_schedule({.lengths = {20, 200}});
  ASSERT_EQ(tiny.launches.size(), 1);
  EXPECT_EQ(tiny.launches[0].shape.grid[0], 1);
  for (const Axes& axes : {Axes{}, Axes{0}, Axes{1}}) {
    const Schedule large = cpu_sum_schedule({.lengths = {9001, 7001}, .axes = axes});
    EXPECT_GE(large.launches[0].shape.grid[0], 64);
  }
}

TEST(CpuSolvers, LetManyThreadsShareTheColumnsOfAMatrixThatFitsInTheCache) {
  for (const std::vector<i64>& lengths : {std::vector<i64>{2048, 2048}, {4096, 768}, {128, 4096}}) {
    const LaunchShape shape = cpu_sum_schedule({.lengths = lengths, .axes = {0}}).launches[0].shape;
    EXPECT_GE(shape.grid[0] * shape.most_parts, 32) << lengths[0] << " rows";
  }
}

TEST(CpuSolvers, KeepTheWorkspaceSmall) {
  Random random(2);
  for (int shape = 0; shape < 1000; ++shape) {
    const auto rank = static_cast<std::size_t>(random.between(1, 5));
    const Problem problem{.type = Type::f64,
                          .lengths = random_lengths(random, rank, random.up_to(i64{1} << 36)),
                          .axes = random_axes(random, rank),
                          .operations = {{Op::var}}};
    EXPECT_LE(plan(checked(problem), any_cpu()).workspace_bytes, 16 << 20) << text_of(problem);
  }
}

}  // namespace
}  // namespace dynreduce::test

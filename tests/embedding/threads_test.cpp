// test_subproject.py also builds this file and the library with the thread sanitizer.
#include <array>
#include <barrier>
#include <string>
#include <thread>

#include "application.hpp"
#include "dynreduce/dynreduce.h"

namespace dynreduce::test {
namespace {

using SixteenThreads = InApplication;

constexpr int thread_count = 16;

struct MatrixSum {
  std::int64_t rows;
  std::int64_t columns;
  int axis;

  [[nodiscard]] Problem problem() const { return sum_problem(rows, columns, axis); }
};

// The last is split, so it needs a workspace and the CPU's thread pool.
constexpr std::array<MatrixSum, 3> shared_sums{{{40, 300, 1}, {300, 40, 0}, {1, 800'000, 1}}};

void run_shared_plans(const std::vector<Plan>& plans, Lane& lane,
                      const std::vector<float>& values) {
  const Buffer input = lane.upload(values);
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const auto [rows, columns, axis] = shared_sums[i];
    const std::vector<float> expected = sums_of(values, rows, columns, axis);
    const Buffer workspace = lane.allocate(plans[i].workspace_bytes());
    for (int repeat = 0; repeat < 10; ++repeat) {
      const Buffer output = lane.upload(std::vector<float>(expected.size(), -1));
      Plan(plans[i]).run(input, {.values = output}, workspace, lane.stream());
      EXPECT_EQ(lane.download<float>(output, expected.size()), expected);
    }
  }
}

void reduce_own_shapes(const Engine& engine, Lane& lane, const std::vector<float>& values,
                       int thread) {
  const Buffer input = lane.upload(values);
  const Buffer output = lane.allocate(400 * sizeof(float));
  for (int step = 0; step < 12; ++step) {
    const auto [rows, columns, axis] = shared_sums[step % shared_sums.size()];
    const MatrixSum sum{rows, columns - thread - step, axis};
    engine.reduce(sum.problem(), input, {.values = output}, lane.stream());
    const std::vector<float> expected = sums_of(values, sum.rows, sum.columns, axis);
    EXPECT_EQ(lane.download<float>(output, expected.size()), expected);
  }
}

void in_each_thread(const std::function<void(int)>& work) {
  std::barrier start(thread_count);
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (int thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      work(thread);
    });
  }
}

TEST_P(SixteenThreads, ShareAnEngineAndItsPlans) {
  const Engine engine({.backend = GetParam()});
  // Another engine's, so that the threads race to load this one's kernels.
  std::vector<Plan> plans;
  for (const Engine other({.backend = GetParam()}); const MatrixSum& sum : shared_sums) {
    plans.push_back(other.prepare(sum.problem()));
  }
  const auto share = [&](int thread) {
    enter_context();
    Lane lane(GetParam());
    const std::vector<float> values = whole_numbers(shared_sums.back().columns, thread);
    if (thread % 2 == 0) reduce_own_shapes(engine, lane, values, thread);
    run_shared_plans(plans, lane, values);
    if (thread % 2 == 1) reduce_own_shapes(engine, lane, values, thread);
  };
  in_each_thread(share);

  // Now the plans and the one-call form meet in one engine.
  for (std::size_t i = 0; i < plans.size(); ++i)
    plans[i] = engine.prepare(shared_sums[i].problem());
  ASSERT_GT(plans.back().workspace_bytes(), 0);
  in_each_thread(share);
}

TEST(LastError, BelongsToItsThread) {
  std::barrier all_failed(thread_count);
  in_each_thread([&](int thread) {
    EXPECT_STREQ(dynreduce_last_error(), "");
    std::size_t bytes = 0;
    EXPECT_EQ(dynreduce_size_of(100 + thread, &bytes), DYNREDUCE_INVALID_ARGUMENT);
    all_failed.arrive_and_wait();
    EXPECT_EQ(dynreduce_last_error(),
              "`type` is " + std::to_string(100 + thread) + "; it must be from 1 to 17");
  });
}

INSTANTIATE_TEST_SUITE_P(, SixteenThreads, testing::Values(Backend::cpu, Backend::cuda),
                         [](const auto& test) { return std::string(name_of(test.param)); });

}  // namespace
}  // namespace dynreduce::test

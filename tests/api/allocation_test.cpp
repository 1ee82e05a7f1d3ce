// This file replaces operator new in its whole program, to count calls and to make one fail.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <new>

#include "api/api_test.hpp"

namespace {

std::atomic<long> allocations_made = 0;
std::atomic<long> failing_allocation = -1;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocations_made++ == failing_allocation ? nullptr : std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

namespace dynreduce::test {
namespace {

template <class Action>
long allocations_in(const Action& action) {
  const long before = allocations_made;
  action();
  return allocations_made - before;
}

TEST(Allocations, APlanRunsWithoutAny) {
  const Engine engine = cpu_engine();
  // The second puts the output between the input's rows, which takes the search for overlap.
  for (const Problem& problem :
       std::vector<Problem>{{.lengths = {1, 800'000}, .axes = {1}, .operations = {{Op::sum}}},
                            {.lengths = {2, 3},
                             .strides = {4, 1},
                             .axes = {1},
                             .operations = {{Op::sum}},
                             .output_strides = {4}}}) {
    std::optional<Plan> plan;
    EXPECT_GT(allocations_in([&] { plan = engine.prepare(problem); }), 0);
    std::vector<float> memory(800'001, 1);
    std::vector<std::byte> workspace(plan->workspace_bytes());
    float& result = memory[problem.lengths[1]];
    const auto run = [&] { plan->run(memory.data(), {.values = &result}, workspace.data()); };
    run();  // The CPU's threads start when they are first needed.
    result = 0;
    EXPECT_EQ(allocations_in(run), 0);
    EXPECT_EQ(result, problem.lengths[1]);
  }
}

TEST(Allocations, ATransformRunsWithoutAny) {
  const Plan plan =
      cpu_engine().prepare({.lengths = {1, 4},
                            .axes = {1},
                            .operands = {{.type = Type::u8, .lengths = {1}, .name = "target"}},
                            .transform = Transform{Function::cross_entropy}});
  const Plan in_place =
      cpu_engine().prepare({.lengths = {4}, .transform = Transform{Function::softmax}});
  std::array<float, 4> x{};
  const std::array<std::uint8_t, 1> target{};
  const std::array<ConstBuffer, 1> operands{target};
  std::vector<std::byte> workspace(std::max(plan.workspace_bytes(), in_place.workspace_bytes()));
  float loss = 0;
  const auto run = [&] {
    plan.run(x, {.values = &loss}, workspace.data(), nullptr, operands);
    in_place.run(x, {.values = x}, workspace.data());
  };
  run();
  EXPECT_EQ(allocations_in(run), 0);
  EXPECT_FLOAT_EQ(loss, std::log(4.0F));
  EXPECT_FLOAT_EQ(x[3], 0.25);
}

TEST(Allocations, AShardWithItsWorkspaceIsReducedWithoutAny) {
  const ShardPlan plan = cpu_engine().prepare({.lengths = {3}, .operations = {{Op::sum}}}, {});
  const std::array<float, 3> x{1, 2, 4};
  std::vector<std::byte> states(plan.states_bytes());
  std::vector<std::byte> workspace(plan.workspace_bytes());
  const auto run = [&] { plan.reduce(x.data(), states.data(), workspace.data()); };
  run();
  EXPECT_EQ(allocations_in(run), 0);
  float sum = 0;
  plan.finish(states.data(), {.values = &sum});
  EXPECT_EQ(sum, 7);
}

using CAllocations = CRowSums;

TEST_F(CAllocations, APlanRunsWithoutAny) {
  dynreduce_plan* plan = nullptr;
  ASSERT_EQ(dynreduce_plan_create(engine, &problem, &plan), DYNREDUCE_SUCCESS);
  const auto run = [&] {
    dynreduce_plan_run(plan, matrix.data(), sizeof matrix, &output, 1, nullptr, 0, nullptr);
  };
  EXPECT_EQ(allocations_in(run), 0);
  EXPECT_EQ(results, (Pair{9, 18}));
  dynreduce_plan_destroy(plan);
}

TEST_F(CAllocations, EachOneThatFailsBecomesAStatus) {
  ASSERT_EQ(reduce(), DYNREDUCE_SUCCESS);
  const long count = allocations_in([&] { reduce(); });
  long failures = 0;
  for (long i = 0; i < count; ++i) {
    results = untouched;
    failing_allocation = allocations_made + i;
    const dynreduce_status status = reduce();
    failing_allocation = -1;
    // A stable sort does without its buffer.
    EXPECT_EQ(results, status == DYNREDUCE_SUCCESS ? (Pair{9, 18}) : untouched);
    if (status == DYNREDUCE_SUCCESS) continue;
    ++failures;
    EXPECT_EQ(status, DYNREDUCE_OUT_OF_MEMORY);
    EXPECT_STREQ(dynreduce_last_error(), "the host is out of memory");
  }
  EXPECT_GT(failures, count / 2);
}

}  // namespace
}  // namespace dynreduce::test

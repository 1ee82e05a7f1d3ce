#include "compat/common/plan_cache.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "compat/common/reduce_tensor.hpp"

namespace dynreduce::compat {
namespace {

Problem sum_of_rows(std::int64_t length, std::int64_t stride = 1) {
  return reduce_tensor_problem({}, {Type::f32, {2, length}, {100, stride}},
                               {Type::f32, {2, 1}, {1, 1}});
}

TEST(PlanCache, RemembersTheMostRecentlyUsed) {
  PlanCache cache(Engine({Backend::cpu}), 2);
  for (const int length : {3, 4, 3, 5, 3}) cache.plan_for(sum_of_rows(length));
  EXPECT_EQ(cache.misses(), 3);
  cache.plan_for(sum_of_rows(4));
  EXPECT_EQ(cache.misses(), 4);
}

TEST(PlanCache, TellsLayoutsApart) {
  PlanCache cache(Engine({Backend::cpu}));
  Problem spread_output = sum_of_rows(3);
  spread_output.output_strides = {2};
  Problem other_axis = sum_of_rows(3);
  other_axis.axes = {0};
  for (const Problem& problem : {sum_of_rows(3), sum_of_rows(3, 2), spread_output, other_axis}) {
    cache.plan_for(problem);
  }
  EXPECT_EQ(cache.misses(), 4);
}

TEST(PlanCache, ServesThreadsWhileItEvicts) {
  PlanCache cache(Engine({Backend::cpu}), 2);
  const std::vector<float> ones(200, 1);
  const auto work = [&] {
    for (int i = 0; i < 300; ++i) {
      const int length = 3 + i % 3;
      std::array<float, 2> sums{};
      cache.run({sum_of_rows(length), ones.data(), {.values = sums.data()}}, nullptr);
      ASSERT_EQ(sums[1], length);
    }
  };
  const std::array threads{std::jthread(work), std::jthread(work), std::jthread(work)};
}

}  // namespace
}  // namespace dynreduce::compat

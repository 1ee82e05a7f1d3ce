// Results that fit, though plain arithmetic would overflow, underflow or round on the way to them.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "dynreduce/dynreduce.hpp"

namespace dynreduce {
namespace {

template <class Out, class In>
Out reduced(Type type, const std::vector<In>& elements, const Operation& operation) {
  Out result{};
  Engine({.backend = Backend::cpu})
      .reduce({.type = type, .lengths = {std::ssize(elements)}, .operations = {operation}},
              elements, {.values = &result});
  return result;
}

template <class Number>
std::vector<Number> cycle(std::initializer_list<Number> values, int times) {
  std::vector<Number> all;
  for (int i = 0; i < times; ++i) all.insert(all.end(), values);
  return all;
}

TEST(Range, HoldsSumsOfFloats) {
  constexpr float most = std::numeric_limits<float>::max();
  EXPECT_NEAR(reduced<float>(Type::f32, cycle({1e36F, -1e36F}, 5000), {Op::sum}), 0, 1e35);
  EXPECT_EQ(reduced<float>(Type::f32, cycle({most}, 2), {Op::sum}), INFINITY);
  for (const int count : {1, 3, 1000, 77777}) {
    EXPECT_NEAR(reduced<float>(Type::f32, cycle({most}, count), {Op::mean}), most, 1e-6 * most);
  }
  std::vector<float> one_left = cycle({most, -most}, 5000);
  one_left.push_back(most);
  EXPECT_NEAR(reduced<float>(Type::f32, one_left, {Op::sum}), most, 0.1 * most);
  EXPECT_FLOAT_EQ(reduced<float>(Type::f32, cycle({3e38F}, 2), {Op::logsum}), std::log(6e38));
  EXPECT_DOUBLE_EQ(reduced<double>(Type::f64, std::vector{1e308, 1.2e308, 1.4e308}, {Op::mean}),
                   1.2e308);
}

TEST(Range, HoldsSpreads) {
  for (const float size : {4e17F, 1e-25F, 3e38F, 1e-44F}) {
    EXPECT_NEAR(reduced<float>(Type::f32, cycle({size, -size}, 2048), {Op::std}), size,
                1e-6 * size);
  }
  EXPECT_DOUBLE_EQ(reduced<double>(Type::f64, std::vector{1e200, -1e200}, {Op::std}), 1e200);
}

TEST(Range, KeepsTheDigitsOfALogSumExpNearZero) {
  for (const float other : {-15.0F, -80.0F}) {
    const double right = std::log1p(std::exp(double{other}));
    EXPECT_NEAR(reduced<float>(Type::f32, std::vector{other, 0.0F}, {Op::logsumexp}), right,
                1e-5 * right);
  }
  std::vector<float> many(1'000'000, -95);
  many[777] = 0;
  const double right = 999'999 * std::exp(-95.0);
  EXPECT_NEAR(reduced<float>(Type::f32, many, {Op::logsumexp}), right, 1e-5 * right);
}

TEST(Range, TakesLongIntegersAsTheyAre) {
  constexpr std::int64_t stamp = 1'790'000'000'000'000'000;
  const std::vector<std::int64_t> stamps{stamp, stamp + 10, stamp + 20, stamp + 30, stamp + 41};
  EXPECT_NEAR(reduced<double>(Type::i64, stamps, {Op::std}), std::sqrt(208.16), 1e-12);
  EXPECT_EQ(reduced<std::int64_t>(Type::i64, stamps, {Op::mean, Type::i64}), stamp + 20);
  EXPECT_EQ(reduced<double>(Type::i64, std::vector{stamp + 1, -stamp}, {Op::mean}), 0.5);
}

TEST(Range, GivesAnIntegerOutputTheTrueResultOrSaturates) {
  const auto large = cycle({std::int64_t{1} << 62}, 3);
  EXPECT_EQ(reduced<std::uint64_t>(Type::i64, large, {Op::sum, Type::u64}), 3ULL << 62);
  EXPECT_EQ(reduced<std::int64_t>(Type::i64, large, {Op::sum}), -(1LL << 62));
  std::vector<std::int64_t> factors;
  for (int i = 1; i <= 21; ++i) factors.push_back(i);
  EXPECT_EQ(reduced<std::int32_t>(Type::i64, factors, {Op::prod, Type::i32}), INT32_MAX);
  EXPECT_EQ(reduced<std::int64_t>(Type::f32, std::vector{0x1p24F, 1.0F}, {Op::sum, Type::i64}),
            (1 << 24) + 1);
}

TEST(Range, RoundsToAnIntegerOnRequest) {
  const Operation nearest{.op = Op::mean, .output_type = Type::i8, .round_to_nearest = true};
  EXPECT_EQ(reduced<std::int8_t>(Type::f32, std::vector{2.0F, 3.0F}, nearest), 2);
  EXPECT_EQ(reduced<std::int8_t>(Type::f32, std::vector{-3.0F, -4.0F}, nearest), -4);
  EXPECT_EQ(reduced<std::int8_t>(Type::f32, std::vector{0.75F}, nearest), 1);
}

TEST(Range, KeepsEveryDigitOfAWholeParameter) {
  constexpr std::int64_t stamp = 1'700'000'000'000'000'001;
  const std::array stamps{stamp, stamp + 1, stamp + 2};
  Problem later{.type = Type::i64,
                .lengths = {3},
                .operations = {{.op = Op::sum,
                                .expression = "x > k ? scale : 0",
                                .parameters = {"scale"},
                                .value_type = Type::i64,
                                .whole_parameters = {"k"}}}};
  const Engine engine({.backend = Backend::cpu});
  const std::array scale{10.0};
  std::int64_t result = 0;
  const Output output{.values = &result, .parameters = scale, .whole_parameters = {&stamp, 1}};
  engine.reduce(later, stamps, output);
  EXPECT_EQ(result, 20);
  EXPECT_THROW(engine.reduce(later, stamps, {.values = &result, .parameters = scale}), Error);

  const ShardPlan plan = engine.prepare(later, {});
  std::vector<std::byte> states(plan.states_bytes());
  plan.reduce(stamps, states, {}, nullptr, scale, {&stamp, 1});
  result = 0;
  plan.finish(states, output);
  EXPECT_EQ(result, 20);

  later.operations[0].value_type.reset();
  EXPECT_THROW((void)engine.prepare(later), Error);
}

}  // namespace
}  // namespace dynreduce

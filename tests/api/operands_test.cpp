// Operands through the C++ and C APIs: known values, and every refusal.
#include <algorithm>
#include <cmath>

#include "api/api_test.hpp"

namespace dynreduce::test {
namespace {

class OperandsApi : public testing::Test {
 protected:
  [[nodiscard]] std::string refusal() const {
    return refusal_of([&] { static_cast<void>(engine.prepare(problem)); });
  }

  Engine engine = cpu_engine();
  std::array<float, 6> x{1, NAN, 3, 8, 2, 8};
  std::array<bool, 3> mask{true, false, true};
  std::array<double, 2> weights{2, 0.5};
  Problem problem{
      .lengths = {2, 3},
      .axes = {1},
      .operations = {{Op::sum}},
      .operands = {{Role::where, Type::boolean, {3}}, {Role::weights, Type::f64, {2, 1}}}};
};

TEST_F(OperandsApi, MaskAndWeightsBroadcast) {
  std::array<double, 2> sums{};
  const std::array<ConstBuffer, 2> operands{mask, weights};
  engine.reduce(problem, x, {.values = sums}, nullptr, operands);
  EXPECT_EQ(sums, (std::array{8.0, 8.0}));
}

TEST_F(OperandsApi, NoProductLeavesTheRangeOnTheWay) {
  const Problem dot{.type = Type::f64,
                    .lengths = {3, 2},
                    .axes = {1},
                    .operations = {{Op::sum}},
                    .operands = {{Role::factor, Type::f64, {3, 2}}}};
  const std::array a{0x1p-1000, 1.0, 0x1p1000, 0x1p1000, 0.0, 0x1p-537};
  const std::array b{HUGE_VAL, 1.0, 0x1p24, -0x1p23, 0x1p1000, 0x1p-537};
  std::array<double, 3> sums{};
  engine.reduce(dot, a, {.values = sums}, nullptr, std::array{ConstBuffer(b)});
  EXPECT_EQ(sums, (std::array{HUGE_VAL, 0x1p1023, 0x1p-1074}));
}

/// Of vectors with one operand.
template <class Result, class Value, class Other>
Result result_of(const Operation& operation, Operand operand, const std::vector<Value>& values,
                 const std::vector<Other>& others) {
  operand.type = *ConstBuffer(others).type;
  operand.lengths = {std::ssize(others)};
  const Problem problem{.type = *ConstBuffer(values).type,
                        .lengths = {std::ssize(values)},
                        .operations = {operation},
                        .operands = {operand}};
  std::array<Result, 1> result{};
  cpu_engine().reduce(problem, values, {.values = result}, nullptr,
                      std::array{ConstBuffer(others)});
  return result[0];
}

TEST_F(OperandsApi, WeightedMeansAreThoseOfLongIntegersThemselves) {
  using Longs = std::vector<std::int64_t>;
  const Operand by{Role::weights};
  const Operation whole{Op::mean, Type::i64};
  const Operation nearest{.op = Op::mean, .output_type = Type::i64, .round_to_nearest = true};
  const Longs times{1700000000000000001, 1700000000000000003};
  EXPECT_EQ(result_of<std::int64_t>(whole, by, times, Longs{1, 1}), 1700000000000000002);
  EXPECT_EQ(result_of<std::int64_t>(whole, by, times, Longs{3, 1}), 1700000000000000001);
  EXPECT_EQ(result_of<std::int64_t>(nearest, by, times, Longs{3, 1}), 1700000000000000002);
  EXPECT_EQ(result_of<std::int64_t>(nearest, by, times, Longs{-1, -3}), 1700000000000000002);
  EXPECT_EQ(result_of<std::int64_t>(whole, by, times, Longs{INT64_MAX, 1 - INT64_MAX}), INT64_MIN);

  const Longs opposites{(1LL << 60) + 1, -(1LL << 60)};
  EXPECT_EQ(result_of<double>({Op::mean}, by, opposites, std::vector{1, 1}), 0.5);
  EXPECT_EQ(result_of<double>({Op::mean}, by, opposites, std::vector{0.25, 0.25}), 0.5);
  EXPECT_EQ(result_of<double>({Op::mean}, by, opposites, std::vector{3.0F, 3.0F}), 0.5);
}

TEST_F(OperandsApi, ANearlyWeightlessOutlierCostsAVarianceNoDigits) {
  const auto variance = [](const std::vector<double>& values, const std::vector<double>& by,
                           double correction = 0) {
    return result_of<double>({.op = Op::var, .correction = correction}, {Role::weights}, values,
                             by);
  };
  EXPECT_DOUBLE_EQ(variance({1e200, 1, 2}, {1e-300, 1e300, 1e300}), 0.25);
  EXPECT_DOUBLE_EQ(variance({1e170, 1, 2}, {1e-300, 1e20, 1e20}), 5e19);
  EXPECT_DOUBLE_EQ(variance({0x1p1023, 0}, {0x1p-1074, 0x1p1023}), 0x1p-51);
  EXPECT_DOUBLE_EQ(variance({0x1p600, -0x1p600}, {0x1p-1070, 0x1p-1070}, -4), 0x1p129);
}

TEST_F(OperandsApi, ATextSeesAllArraysInOneType) {
  const std::vector<std::uint64_t> five{5};
  const auto whole = [&](const char* text, std::int64_t y) {
    return result_of<std::int64_t>({.op = Op::min, .expression = text, .value_type = Type::i64},
                                   {.name = "y"}, five, std::vector{y});
  };
  EXPECT_EQ(whole("x - y", 7), -2);
  EXPECT_EQ(whole("x > y", -7), 1);

  const auto square = result_of<double>({.expression = "x * x"}, {Role::weights},
                                        std::vector{0x1p100F}, std::vector{1.0});
  EXPECT_EQ(square, 0x1p200);
  const auto odd = result_of<double>({.expression = "x & 1", .value_type = Type::i64},
                                     {Role::weights}, five, std::vector{0.5});
  EXPECT_EQ(odd, 0.5);
}

TEST_F(OperandsApi, TheOrderOfTheArraysDoesNotChangeTheType) {
  std::array types{Type::f32, Type::i8, Type::u8};
  do {
    const Problem mixed{
        .type = types[0],
        .operations = {{.expression = "(x - a) * b"}},
        .operands = {{.type = types[1], .name = "a"}, {.type = types[2], .name = "b"}}};
    EXPECT_EQ(output_type(mixed), Type::f32);
  } while (std::ranges::next_permutation(types).found);
}

TEST_F(OperandsApi, DecideTheShapeAndTheTypeOfTheResult) {
  problem.lengths = {3};
  EXPECT_EQ(output_lengths(problem), std::vector<std::int64_t>{2});
  const auto type_of_product = [](Type a, Type b) {
    return output_type({.type = a, .operations = {{Op::sum}}, .operands = {{Role::factor, b}}});
  };
  EXPECT_EQ(type_of_product(Type::f16, Type::bf16), Type::f32);
  EXPECT_EQ(type_of_product(Type::f16, Type::f8e4m3), Type::f16);
  EXPECT_EQ(type_of_product(Type::bf16, Type::boolean), Type::bf16);
  EXPECT_EQ(type_of_product(Type::f32, Type::i32), Type::f64);
  EXPECT_EQ(type_of_product(Type::u8, Type::u64), Type::u64);
  EXPECT_EQ(type_of_product(Type::u8, Type::i8), Type::i64);
}

TEST_F(OperandsApi, RefusalsOfProblemsNameTheArrays) {
  const Problem good = problem;
  problem.operands[0].lengths = {2};
  EXPECT_EQ(
      refusal(),
      "the arrays do not broadcast: the input has the shape [2, 3], the mask [2], the array of "
      "weights [2, 1]; counted from the last axis, their lengths must be equal or 1");
  problem = good;
  problem.operands[0].type = Type::u8;
  EXPECT_EQ(refusal(), "the mask has elements of u8; it must be of bool");
  problem = good;
  problem.operations = {{Op::max}};
  EXPECT_EQ(refusal(), "max takes no weights; only sum, mean, var and std do");
  problem.operations = {{Op::std}};
  problem.reproducible = true;
  EXPECT_EQ(refusal(), "std has no reproducible mode with weights; only sum and mean have");
  problem = good;
  problem.operands[1] = {Role::unless, Type::boolean};
  EXPECT_EQ(refusal(), "the problem has 2 masks; it may have one");
  problem.operands = {{.name = "y"}};
  EXPECT_EQ(refusal(),
            "no operation can use the input 'y'; only an expression or a definition can");
  problem.operations[0].expression = "x";
  problem.operands = {{.name = "y; exit(1)"}};
  EXPECT_TRUE(refusal().starts_with("'y; exit(1)' cannot name an input")) << refusal();
  problem.operands = {{.name = "a"}, {.name = "b"}, {.name = "c"}, {.name = "d"}};
  EXPECT_EQ(refusal(), "the problem reads 5 arrays; at most 4 are allowed, and a mask besides");
}

TEST_F(OperandsApi, RefusalsOfBuffersNameTheArrays) {
  const Plan plan = engine.prepare(problem);
  std::array<double, 2> sums{};
  const auto refusal_with = [&](Buffer values, const std::vector<ConstBuffer>& operands) {
    return refusal_of([&] { plan.run(x, {.values = values}, {}, nullptr, operands); });
  };
  EXPECT_EQ(refusal_with(sums, {mask}), "1 buffers were given for 2 operands; give one for each");
  EXPECT_TRUE(
      refusal_with(sums, {mask, x}).starts_with("the array of weights has elements of f32"));
  const std::string overlap = refusal_with(weights, {mask, weights});
  EXPECT_TRUE(overlap.starts_with("the output of shape [2] at ")) << overlap;
  EXPECT_NE(overlap.find("overlaps the array of weights of shape [2, 1] at "), std::string::npos)
      << overlap;
  EXPECT_EQ(weights, (std::array{2.0, 0.5}));
}

using COperands = CRowSums;

TEST_F(COperands, AnOperandMayGiveTheOutputMoreAxesThanTheInputHas) {
  const std::array<std::int64_t, 4> wider{7, 5, 2, 3};
  const dynreduce_operand mask{sizeof mask, DYNREDUCE_ROLE_WHERE, DYNREDUCE_TYPE_BOOL, 4,
                               wider.data()};
  problem.operands = &mask;
  problem.operand_count = 1;
  std::array<std::int64_t, 4> kept{};
  std::int32_t rank = 0;
  ASSERT_EQ(dynreduce_output_lengths(&problem, kept.data(), &rank), DYNREDUCE_SUCCESS);
  EXPECT_EQ(rank, 3);
  EXPECT_EQ(kept, (std::array<std::int64_t, 4>{7, 2, 3, 0}));
}

TEST_F(COperands, ADotProductMayReadOneArrayTwice) {
  const dynreduce_operand factor{sizeof factor, DYNREDUCE_ROLE_FACTOR, DYNREDUCE_TYPE_F32, 1,
                                 &lengths[1]};
  problem.operands = &factor;
  problem.operand_count = 1;
  const std::array<dynreduce_array, 2> arrays{
      {{matrix.data(), sizeof matrix}, {matrix.data(), 3 * sizeof(float)}}};
  EXPECT_EQ(refusal_of(reduce()), "0 buffers were given for 1 operands; give one for each");
  ASSERT_EQ(
      refusal_of(dynreduce_reduce_with(engine, &problem, arrays.data(), 2, &output, 1, nullptr)),
      "accepted");
  EXPECT_EQ(results, (Pair{35, 42}));

  dynreduce_plan* plan = nullptr;
  ASSERT_EQ(dynreduce_plan_create(engine, &problem, &plan), DYNREDUCE_SUCCESS);
  matrix[5] = 0;
  EXPECT_EQ(dynreduce_plan_run_with(plan, arrays.data(), 2, &output, 1, nullptr, 0, nullptr),
            DYNREDUCE_SUCCESS);
  EXPECT_EQ(results, (Pair{35, 18}));
  dynreduce_plan_destroy(plan);
}

}  // namespace
}  // namespace dynreduce::test

// Each function of a transform, with results worked out by hand, from C++ and from C.
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "api/api_test.hpp"

namespace dynreduce::test {
namespace {

using RowValues = std::vector<float>;

testing::AssertionResult are_close(std::span<const float> actual, const RowValues& expected) {
  const auto close = [](float a, float b) {
    return a == b || std::abs(a - b) <= 1e-5 * std::abs(b) + 1e-6;
  };
  if (std::ranges::equal(actual, expected, close)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(actual);
}

class Transforms : public testing::Test {
 protected:
  void run(std::initializer_list<Output> outputs,
           std::initializer_list<ConstBuffer> operands = {}) {
    problem.transform = transform;
    engine.reduce(problem, x, std::span(outputs), nullptr, std::span(operands));
  }

  Engine engine = cpu_engine();
  Problem problem{.lengths = {2, 2}, .axes = {1}};
  Transform transform;
  /// The shares of its softmax are 1/4 and 3/4, and 1/2 twice.
  RowValues x{0, std::log(3.0F), 7, 7};
  RowValues y = RowValues(4, -1);
  RowValues statistic = RowValues(2, -1);
};

TEST_F(Transforms, SoftmaxGivesSharesAndTheLogSumExp) {
  transform.function = Function::softmax;
  run({{y}, {statistic}});
  EXPECT_TRUE(are_close(y, {0.25, 0.75, 0.5, 0.5}));
  EXPECT_TRUE(are_close(statistic, {std::log(4.0F), 7 + std::log(2.0F)}));
}

TEST_F(Transforms, TheResultMayHaveItsOwnStridesOrBeTheInput) {
  transform = {.function = Function::softmax, .strides = {1, 2}};
  run({{y}});
  EXPECT_TRUE(are_close(y, {0.25, 0.5, 0.75, 0.5}));
  transform.strides = {};
  run({{x}});
  EXPECT_TRUE(are_close(x, {0.25, 0.75, 0.5, 0.5}));
}

TEST_F(Transforms, TakeStaticGeometry) {
  transform.function = Function::softmax;
  problem.static_geometry = true;
  run({{y}});
  EXPECT_TRUE(are_close(y, {0.25, 0.75, 0.5, 0.5}));
}

TEST_F(Transforms, LogSoftmaxGivesMinusInfinityWhereTheMaskIsFalse) {
  transform.function = Function::log_softmax;
  problem.operands = {{Role::where, Type::boolean, {2, 2}}};
  x[2] = NAN;
  const std::array mask{true, true, false, true};
  run({{y}}, {mask});
  EXPECT_TRUE(are_close(y, {std::log(0.25F), std::log(0.75F), -INFINITY, 0}));
}

TEST_F(Transforms, ReproducibleLogSoftmaxKeepsASubnormalResult) {
  transform.function = Function::log_softmax;
  problem.reproducible = true;
  x = {0, -92, 0, 0};
  run({{y}});
  EXPECT_NEAR(y[0], -std::exp(-92.0), 1e-44);
}

TEST_F(Transforms, RmsNormTakesAWeightAndHasADefaultEps) {
  transform.function = Function::rms_norm;
  problem.operands = {{.lengths = {2}, .name = "weight"}};
  x = {1e30F, -7e30F, 0, 0};
  const RowValues weight{1, 10};
  run({{y}, {statistic}}, {weight});
  EXPECT_TRUE(are_close(y, {0.2F, -14, 0, 0}));
  EXPECT_FLOAT_EQ(statistic[0], 2e-31F);
  EXPECT_FLOAT_EQ(statistic[1], 1000);
}

TEST_F(Transforms, LayerNormWritesOnlyTheStatisticsThatAreAskedFor) {
  transform = {.function = Function::layer_norm, .eps = 16};
  x = {7, 13, 5, 5};
  RowValues variances(2);
  run({{y}, {statistic}, {}, {variances}});
  EXPECT_TRUE(are_close(y, {-0.6F, 0.6F, 0, 0}));
  EXPECT_TRUE(are_close(statistic, {10, 5}));
  EXPECT_TRUE(are_close(variances, {9, 0}));
  transform.eps = {};
  run({{y}, {}, {statistic}});
  EXPECT_TRUE(are_close(statistic, {1.0F / 3, 1 / std::sqrt(1e-5F)}));
}

TEST_F(Transforms, QuantizeRoundsToEvenAndScalesZerosByOne) {
  transform = {.function = Function::quantize, .output_type = Type::i8};
  x = {-254, 5, 0, 0};
  std::vector<std::int8_t> q(4, -1);
  run({{q}, {statistic}});
  EXPECT_EQ(q, (std::vector<std::int8_t>{-127, 2, 0, 0}));
  EXPECT_EQ(statistic, (RowValues{2, 1}));
}

TEST_F(Transforms, CrossEntropyIgnoresOneTargetAndRefusesThoseThatAreNoClass) {
  transform = {.function = Function::cross_entropy, .ignore_index = 9};
  problem.operands = {{.type = Type::u8, .lengths = {2}, .name = "target"}};
  std::array<std::uint8_t, 2> targets{1, 9};
  RowValues losses(2, -1);
  run({{losses}, {statistic}}, {targets});
  EXPECT_TRUE(are_close(losses, {-std::log(0.75F), 0}));
  EXPECT_TRUE(are_close(statistic, {std::log(4.0F), 7 + std::log(2.0F)}));
  targets = {0, 2};
  EXPECT_EQ(refusal_of([&] { run({{losses}}, {targets}); }),
            "the target at [1] is 2; it must be from 0 to 1, or the ignore_index 9");
  EXPECT_TRUE(are_close(losses, {-std::log(0.75F), 0}));
}

/// The states of an integer sum and of a count have other sizes in other kernels.
TEST_F(Transforms, AnExpressionSeesIntegerSumsAndCounts) {
  problem.type = Type::i16;
  problem.operations = {{Op::sum}, {Op::count_nonzero}};
  problem.transform = {.expression = "total * step + many + x",
                       .results = {"total", "many"},
                       .whole_parameters = {"step"}};
  std::vector<std::int16_t> numbers{-1, -2, 0, 4};
  std::vector<std::int64_t> totals(2);
  const std::array<std::int64_t, 1> step{100};
  const std::array<Output, 2> outputs{{{.values = numbers, .whole_parameters = step}, {totals}}};
  engine.reduce(problem, numbers, outputs);
  EXPECT_EQ(numbers, (std::vector<std::int16_t>{-299, -300, 401, 405}));
  EXPECT_EQ(totals, (std::vector<std::int64_t>{-3, 4}));
}

TEST(TransformTypes, FollowTheInputAndThePrecision) {
  const auto type_of = [](Function function, Type input, std::size_t output) {
    Problem problem{.type = input, .transform = Transform{function}};
    if (function == Function::cross_entropy)
      problem.operands = {{.type = Type::i64, .name = "target"}};
    return output_type(problem, output);
  };
  EXPECT_EQ(type_of(Function::softmax, Type::bf16, 0), Type::bf16);
  EXPECT_EQ(type_of(Function::softmax, Type::bf16, 1), Type::f32);
  EXPECT_EQ(type_of(Function::layer_norm, Type::i32, 0), Type::f64);
  EXPECT_EQ(type_of(Function::layer_norm, Type::f64, 3), Type::f64);
  EXPECT_EQ(type_of(Function::cross_entropy, Type::f16, 0), Type::f32);
  EXPECT_EQ(refusal_of([&] { type_of(Function::softmax, Type::f32, 2); }),
            "there is no output 2; the problem has 2, counted from 0");
}

/// Its matrix is 1 5 3, 8 2 8.
class CTransforms : public CRowSums {
 protected:
  CTransforms() {
    problem.transform = &transform;
    problem.operations = nullptr;
    problem.operation_count = 0;
  }

  std::string run(std::initializer_list<dynreduce_output> outputs, dynreduce_array operand = {}) {
    const std::array<dynreduce_array, 2> arrays{{{matrix.data(), sizeof matrix}, operand}};
    return refusal_of(dynreduce_reduce_with(engine, &problem, arrays.data(),
                                            1 + problem.operand_count, outputs.begin(),
                                            static_cast<std::int32_t>(outputs.size()), nullptr));
  }

  dynreduce_transform transform{sizeof transform};
  std::array<float, 6> mapped{};
};

TEST_F(CTransforms, TakeEpsStridesAndNullStatistics) {
  const double eps = 1;
  const std::array<std::int64_t, 2> strides{1, 2};
  transform = {sizeof transform, DYNREDUCE_FUNCTION_LAYER_NORM, DYNREDUCE_TYPE_F32, strides.data(),
               &eps};
  ASSERT_EQ(run({output_to(mapped), {sizeof output}, {sizeof output}, output}), "accepted");
  const float first = 2 / std::sqrt(11.0F / 3);
  EXPECT_TRUE(are_close(mapped, {-first, 2.0F / 3, first, -4.0F / 3, 0, 2.0F / 3}));
  EXPECT_TRUE(are_close(results, {8.0F / 3, 8}));
}

TEST_F(CTransforms, TakeTargetsAndTheIndexToIgnore) {
  const std::int64_t ignored = 2;
  transform.function = DYNREDUCE_FUNCTION_CROSS_ENTROPY;
  transform.ignore_index = &ignored;
  const dynreduce_operand target{
      sizeof target, DYNREDUCE_ROLE_INPUT, DYNREDUCE_TYPE_U8, 1, lengths.data(), nullptr, "target"};
  problem.operands = &target;
  problem.operand_count = 1;
  const std::array<std::uint8_t, 2> targets{2, 0};
  ASSERT_EQ(run({output}, {targets.data(), sizeof targets}), "accepted");
  EXPECT_TRUE(are_close(results, {0, std::log(2 + std::exp(-6.0F))}));
}

TEST_F(CTransforms, TakeAnExpressionWithResultsAndParameters) {
  const char* result = "total";
  const char* const parameter = "gain";
  const double gain = 18;
  transform.expression = "gain * x / total";
  transform.results = &result;
  transform.parameters = &parameter;
  transform.parameter_count = 1;
  problem.operations = &operation;
  problem.operation_count = 1;
  dynreduce_output first = output_to(mapped);
  first.parameters = &gain;
  first.parameter_count = 1;
  ASSERT_EQ(run({first, output}), "accepted");
  EXPECT_TRUE(are_close(mapped, {2, 10, 6, 8, 2, 8}));
  EXPECT_EQ(results, (Pair{9, 18}));
  result = nullptr;
  EXPECT_EQ(run({first}), "result 0 has a null name; each needs one");
}

TEST_F(CTransforms, RefuseAnUnknownFunctionAndAnUnsetSize) {
  transform.function = 99;
  EXPECT_EQ(run({output}), "99 is not the code of any function; codes run from 0 to 10");
  transform.struct_size = 0;
  EXPECT_EQ(run({output}),
            "a dynreduce_transform has struct_size 0; set it to sizeof(dynreduce_transform)");
}

TEST_F(CTransforms, AreNotReadFromAProblemOfAnEarlierRelease) {
  transform.function = DYNREDUCE_FUNCTION_SOFTMAX;
  problem.struct_size = offsetof(dynreduce_problem, transform);
  problem.operations = &operation;
  problem.operation_count = 1;
  ASSERT_EQ(run({output}), "accepted");
  EXPECT_EQ(results, (Pair{9, 18}));
}

}  // namespace
}  // namespace dynreduce::test

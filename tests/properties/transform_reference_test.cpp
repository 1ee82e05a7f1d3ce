// The reference for transforms accepts answers worked out by hand, and refuses those just beyond
// its rules.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "host/reference/elements.hpp"
#include "host/reference/transforms.hpp"

namespace dynreduce::test {
namespace {

using Numbers = std::vector<double>;
constexpr double inf = INFINITY;
constexpr double no_number = NAN;

/// One reduction, with each array and output given as doubles.
struct Example {
  Problem problem;
  Numbers x;
  std::vector<Numbers> operands{};
  reference::MapExpression expression{};

  [[nodiscard]] std::string faults(const std::vector<Numbers>& outputs) const {
    Problem shaped = problem;
    shaped.lengths = {std::ssize(x)};
    std::vector<std::vector<std::uint64_t>> memory;
    const auto stored = [&](Type type, const Numbers& numbers) {
      void* const data = memory.emplace_back(numbers.size()).data();
      reference::convert(Type::f64, numbers.data(), type, data, numbers.size());
      return data;
    };
    std::vector<const void*> arrays;
    for (Operand& operand : shaped.operands) {
      if (operand.name != "target") operand.lengths = shaped.lengths;
      arrays.push_back(stored(operand.type, operands[arrays.size()]));
    }
    reference::TransformOutcome outcome{.expression = expression};
    for (const Numbers& output : outputs)
      outcome.outputs.push_back(stored(output_type(shaped, outcome.outputs.size()), output));
    return reference::verify_transform(shaped, stored(problem.type, x), outcome, arrays);
  }

  [[nodiscard]] bool accepts(const std::vector<Numbers>& outputs) const {
    return faults(outputs).empty();
  }
};

Problem problem_of(Function function, std::vector<Operand> operands = {}) {
  return {.operands = std::move(operands), .transform = Transform{function}};
}

TEST(TransformReference, HoldsSoftmaxToItsRelativeErrorHoweverSmallTheShare) {
  const Example example{problem_of(Function::softmax), {0, 0, -64, -inf}};
  const double tiny = std::exp(-64.0) / 2;
  EXPECT_EQ(example.faults({{0.5 * (1 + 1.9e-5), 0.5, tiny * (1 - 3.9e-5), 0}, {std::log(2.0)}}),
            "");
  EXPECT_EQ(example.faults({{0.5, 0.500011, tiny, 0}}),
            "result: 1 wrong, the first at element 1 of reduction 0 (expected 0.5, got 0.500011)");
  EXPECT_FALSE(example.accepts({{0.5, 0.5, tiny * (1 + 4.1e-5), 0}}));
  EXPECT_FALSE(example.accepts({{0.5, 0.5, tiny, 1e-45}}));
  EXPECT_EQ(example.faults({{0.5, 0.5, tiny, 0}, {0.7}}),
            "output 1: 1 wrong, the first at reduction 0 (expected 0.6931472, got 0.7)");
  EXPECT_FALSE((Example{problem_of(Function::softmax), {0, -95}}.accepts({{1, 0}})));
}

TEST(TransformReference, WantsNaNForASoftmaxWithoutAFiniteLargestElement) {
  for (const Numbers& x :
       {Numbers{-inf, -inf, 1}, {inf, 0, 1}, {no_number, 0, 1}, {0, no_number, 1}}) {
    const Example example{
        problem_of(Function::softmax, {{Role::where, Type::boolean}}), x, {{1, 1, 0}}};
    EXPECT_TRUE(example.accepts({{no_number, no_number, 0}}));
    EXPECT_FALSE(example.accepts({{no_number, 0, 0}}));
    EXPECT_FALSE(example.accepts({{no_number, no_number, no_number}}));
  }
}

TEST(TransformReference, WantsTheDigitsOfALogarithmNearZero) {
  const double rest = std::exp(-30.0);
  const Example shares{problem_of(Function::log_softmax, {{Role::unless, Type::boolean}}),
                       {30, 0, no_number},
                       {{0, 0, 1}}};
  EXPECT_TRUE(shares.accepts({{-rest * (1 + 3.9e-5), -30, -inf}}));
  EXPECT_FALSE(shares.accepts({{-rest * (1 + 4.1e-5), -30, -inf}}));
  EXPECT_FALSE(shares.accepts({{-rest, -30, 0}}));
  Example loss{problem_of(Function::cross_entropy, {{.type = Type::i32, .name = "target"}}),
               {30, 0}};
  for (const auto& [target, right] : {std::pair{0.0, rest}, {1, 30}, {-100, 0}, {2, no_number}}) {
    loss.operands = {{target}};
    EXPECT_TRUE(loss.accepts({{right}, {30}})) << target;
    EXPECT_FALSE(loss.accepts({{1e-20}})) << target;
  }
}

TEST(TransformReference, HoldsTheNormsToTheirRules) {
  Example rms{problem_of(Function::rms_norm, {{.name = "weight"}}), {1e30, -7e30}, {{1, 10}}};
  EXPECT_TRUE(rms.accepts({{0.2 * (1 + 1.9e-5), -14}, {2e-31}}));
  EXPECT_FALSE(rms.accepts({{0.2 * (1 + 2.1e-5), -14}}));
  EXPECT_FALSE(rms.accepts({{0.2, -14}, {2.0001e-31}}));

  Example layer{problem_of(Function::layer_norm, {{.name = "bias"}}), {18, 22}, {{0, 5}}};
  layer.problem.transform.value().eps = 0;
  EXPECT_TRUE(layer.accepts({{-1 - 4.9e-5, 6}, {20}, {0.5}, {4}}));
  EXPECT_FALSE(layer.accepts({{-1 - 5.1e-5, 6}}));
  EXPECT_FALSE(layer.accepts({{-1, 6}, {20.001}}));
  EXPECT_FALSE(layer.accepts({{-1, 6}, {20}, {0.5}, {8}}));
  const Example constant{problem_of(Function::layer_norm), {0.1, 0.1}};
  EXPECT_TRUE(constant.accepts({{0, 0}}));
  EXPECT_FALSE(constant.accepts({{0, 1e-45}}));
}

TEST(TransformReference, WantsQuantizingToBeExact) {
  Example example{problem_of(Function::quantize), {-254, 1, 3, 5}};
  example.problem.transform.value().output_type = Type::i8;
  EXPECT_TRUE(example.accepts({{-127, 0, 2, 2}, {2}}));
  EXPECT_FALSE(example.accepts({{-127, 1, 2, 2}, {2}}));
  EXPECT_FALSE(example.accepts({{-127, 0, 1, 2}, {2}}));
  EXPECT_FALSE(example.accepts({{-127, 0, 2, 2}, {2.0000003}}));
  example.problem.transform.value().output_type = Type::f8e4m3;
  example.x = {448, 17, 19};
  EXPECT_TRUE(example.accepts({{448, 16, 20}, {1}}));
  EXPECT_FALSE(example.accepts({{448, 18, 20}, {1}}));
}

TEST(TransformReference, SaturatesOnlyTheFormatsWithoutInfinity) {
  Example example{problem_of(Function::rms_norm, {{.name = "weight"}}), {1}, {{1e6}}};
  example.problem.transform.value().output_type = Type::f8e4m3fnuz;
  EXPECT_TRUE(example.accepts({{240}}));
  EXPECT_FALSE(example.accepts({{no_number}}));
  example.problem.transform.value().output_type = Type::f8e5m2;
  EXPECT_TRUE(example.accepts({{inf}}));
  EXPECT_FALSE(example.accepts({{57344}}));
}

TEST(TransformReference, AllowsAnExpressionTheErrorOfItsResults) {
  const Example example{
      {.operations = {{Op::mean}}, .transform = Transform{.expression = "x - m", .results = {"m"}}},
      {99, 101},
      {},
      [](auto at, auto of) { return at[0] - of[0]; }};
  EXPECT_TRUE(example.accepts({{-1.0009, 1}, {100}}));
  EXPECT_FALSE(example.accepts({{-1.0011, 1}}));
  EXPECT_FALSE(example.accepts({{-1, 1}, {100.01}}));
}

TEST(TransformReference, ChecksOnlyTheSampledReductionsAndAlwaysTheLast) {
  Problem problem = problem_of(Function::softmax);
  problem.lengths = {1000, 1};
  problem.axes = {1};
  const std::vector<float> x(1000);
  std::vector<float> y(1000);
  const auto faults = [&](reference::Sample sample) {
    return reference::verify_transform(problem, x.data(), {{y.data()}}, {}, sample);
  };
  EXPECT_TRUE(faults({}).starts_with("result: 1000 wrong"));
  EXPECT_TRUE(faults({.reductions = 10}).starts_with("result: 10 wrong"));
  std::fill(y.begin(), y.end() - 1, 1);
  EXPECT_EQ(faults({.reductions = 10}),
            "result: 1 wrong, the first at element 0 of reduction 999 (expected 1, got 0)");
}

}  // namespace
}  // namespace dynreduce::test

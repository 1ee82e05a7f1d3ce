#include <fmt/format.h>

#include <cmath>
#include <span>
#include <vector>

#include "api/api_test.hpp"

namespace dynreduce::test {
namespace {

class TransformRefusals : public testing::Test {
 protected:
  /// Of a 2 x 3 matrix, along its rows.
  static std::string refusal(Transform transform, Problem rest = {}) {
    rest.lengths = {2, 3};
    if (!rest.axes.list()) rest.axes = {1};
    rest.transform = std::move(transform);
    return refusal_of([&] { static_cast<void>(cpu_engine().prepare(rest)); });
  }

  const Operand weight{.lengths = {3}, .name = "weight"};
  const Operand mask{Role::where, Type::boolean, {3}};
  const Operand target{.type = Type::i64, .lengths = {2}, .name = "target"};
};

TEST_F(TransformRefusals, OfOperandsThatTheFunctionDoesNotKnow) {
  EXPECT_EQ(refusal({Function::softmax}, {.operands = {weight}}),
            "softmax takes no input 'weight'; it takes a mask");
  EXPECT_EQ(refusal({Function::rms_norm}, {.operands = {{.name = "bias"}}}),
            "rms_norm takes no input 'bias'; it takes the input 'weight'");
  EXPECT_EQ(refusal({Function::layer_norm}, {.operands = {mask}}),
            "layer_norm takes no mask; it takes the input 'weight' and the input 'bias'");
  EXPECT_EQ(refusal({Function::quantize, Type::i8}, {.operands = {mask}}),
            "quantize takes no mask; it takes no operand");
  EXPECT_EQ(refusal({Function::rms_norm}, {.operands = {weight, weight}}),
            "the input 'weight' is repeated; rms_norm takes one");
  EXPECT_EQ(refusal({Function::softmax}, {.operands = {{Role::weights}}}),
            "softmax takes no weights and no factor; its operands are further inputs, and a mask");
}

TEST_F(TransformRefusals, OfSettingsThatBelongToOtherFunctions) {
  EXPECT_EQ(refusal({Function::softmax}, {.operations = {{}, {}}}),
            "softmax is given 2 operations; it has its own, so the list must be empty");
  EXPECT_EQ(refusal({.function = Function::softmax, .expression = "x"}),
            "softmax is given an expression, results or parameters; only the function `expression` "
            "takes them");
  EXPECT_EQ(refusal({Function::softmax}, {.nan = Nan::omit}),
            "softmax cannot omit NaNs; only the operations before an expression can");
  EXPECT_EQ(refusal({.function = Function::softmax, .eps = 1}),
            "softmax takes no eps; only rms_norm and layer_norm do");
}

TEST_F(TransformRefusals, OfAnOperandThatWouldEnlargeTheResult) {
  EXPECT_EQ(refusal({Function::rms_norm}, {.operands = {{.lengths = {3, 1, 1}, .name = "weight"}}}),
            "the operands of rms_norm broadcast the input's shape [2, 3] to [3, 2, 3]; each must "
            "broadcast to the input's");
}

TEST_F(TransformRefusals, OfWhatABackwardFunctionCannotUse) {
  const Operand x{.lengths = {2, 3}, .name = "x"};
  const Operand rstd{.lengths = {2, 1}, .name = "rstd"};
  const Function rms = Function::rms_norm_backward;
  EXPECT_EQ(refusal({Function::layer_norm_backward}, {.operands = {x, rstd}}),
            "layer_norm_backward is not given the input 'mean'; it needs it");
  EXPECT_EQ(
      refusal({rms}, {.operands = {x, {.lengths = {3}, .name = "rstd"}}}),
      "the input 'rstd' has the shape [3]; it must have the length 1 along each reduced axis");
  EXPECT_EQ(refusal({rms}, {.type = Type::i32, .operands = {x, rstd}}),
            "the gradient has elements of i32; rms_norm_backward takes only floats");
  EXPECT_EQ(refusal({.function = rms, .weight_gradient = std::vector<std::int64_t>{2}},
                    {.operands = {x, rstd}}),
            "the weight gradient has the shape [2]; it must broadcast to the input's, [2, 3]");
  EXPECT_EQ(refusal({.function = rms, .bias_gradient = std::vector<std::int64_t>{3}},
                    {.operands = {x, rstd}}),
            "rms_norm_backward gives no bias gradient; only layer_norm_backward does");
  EXPECT_EQ(
      refusal({.function = Function::rms_norm, .weight_gradient = std::vector<std::int64_t>{3}}),
      "rms_norm gives no weight gradient; only rms_norm_backward and layer_norm_backward do");
  EXPECT_EQ(refusal({.function = rms, .gradient_type = Type::i8}, {.operands = {x, rstd}}),
            "the gradients of a weight and a bias cannot be i8; choose a float of 16 bits or more");
}

TEST_F(TransformRefusals, OfAnEpsOutOfRange) {
  EXPECT_EQ(refusal({.function = Function::rms_norm, .eps = -1}),
            "eps is -1; it must be 0, or from 1e-70 to 1e70");
  EXPECT_EQ(refusal({.function = Function::layer_norm, .eps = 1e-80}),
            "eps is 1e-80; it must be 0, or from 1e-70 to 1e70");
  EXPECT_EQ(refusal({.function = Function::rms_norm, .eps = NAN}, {.type = Type::f64}),
            "eps is nan; it must be 0, or positive and finite");
}

TEST_F(TransformRefusals, OfTheResultsTypeAndStrides) {
  EXPECT_EQ(refusal({Function::softmax, Type::i32}),
            "softmax cannot give i32; choose a float type");
  EXPECT_EQ(refusal({Function::quantize}),
            "quantize cannot give the input's type; choose i8 or an 8-bit float");
  EXPECT_EQ(refusal({Function::quantize, Type::u8}),
            "quantize cannot give u8; choose i8 or an 8-bit float");
  EXPECT_EQ(refusal({.function = Function::softmax, .strides = {1, 1}}),
            "the result with lengths [2, 3] and strides [1, 1] overlaps itself; each element needs "
            "its own place");
  EXPECT_EQ(refusal({.function = Function::softmax, .strides = {1}}),
            "the result has 2 axes but 1 strides [1]; give one for each axis, or none");
}

TEST_F(TransformRefusals, OfTargets) {
  const Transform loss{Function::cross_entropy};
  EXPECT_EQ(refusal(loss), "cross_entropy has no operand; it needs the input 'target'");
  EXPECT_EQ(refusal(loss, {.operands = {{.lengths = {2}, .name = "target"}}}),
            "the target has elements of f32; it must be of an integer type");
  EXPECT_EQ(refusal(loss, {.axes = {0, 1}, .operands = {target}}),
            "cross_entropy is given 2 axes; it takes one, that of the classes");
  EXPECT_EQ(
      refusal(loss, {.axes = {0}, .operands = {target}}),
      "the target has the shape [2]; it must be [3], that of the input [2, 3] without axis 0");
  EXPECT_EQ(refusal({.function = Function::cross_entropy, .strides = {1}}, {.operands = {target}}),
            "cross_entropy has no full-size result, and so no strides for one; set output_strides");
}

TEST_F(TransformRefusals, OfExpressions) {
  const Problem sum{.operations = {{Op::sum}}};
  EXPECT_EQ(refusal({}, sum),
            "the transform has no expression; give one, or choose another function");
  EXPECT_EQ(refusal({.expression = "x"}, sum),
            "the transform names 0 results for 1 operations; give one name for each");
  EXPECT_EQ(refusal({.expression = "x"}), "the problem has 0 operations; it must have from 1 to 8");
  EXPECT_EQ(
      refusal({.expression = "x", .results = {"m"}},
              {.operations = {{.op = Op::max, .indices = true}}}),
      "an operation of a transform asks for indices; each has one result, so use argmin or argmax");
  EXPECT_EQ(refusal({.expression = "x", .results = {"x"}}, sum),
            "'x' cannot name a result; x, the keywords of C++, and names that start with DR_ or "
            "hold __ are taken");
  EXPECT_EQ(refusal({.expression = "x", .results = {"m"}, .parameters = {"m"}}, sum),
            "the parameter 'm' is repeated; each needs a name of its own");
}

TEST_F(TransformRefusals, OfShards) {
  const Problem problem{.lengths = {3}, .transform = Transform{Function::softmax}};
  EXPECT_EQ(refusal_of([&] { static_cast<void>(cpu_engine().prepare(problem, {})); }),
            "softmax is a transform, which shards do not take; they take operations alone");
}

/// The input is the first 6 elements of the memory.
class TransformBuffers : public testing::Test {
 protected:
  std::string refusal(std::initializer_list<Output> outputs,
                      std::initializer_list<ConstBuffer> operands = {}) {
    problem.transform = transform;
    return refusal_of([&] {
      cpu_engine().reduce(problem, at(0, 6), std::span(outputs), nullptr, std::span(operands));
    });
  }
  std::span<float> at(std::size_t start, std::size_t count) {
    return std::span(memory).subspan(start, count);
  }
  std::string address(std::size_t start) { return fmt::format("{}", fmt::ptr(&memory[start])); }

  Problem problem{.lengths = {2, 3}, .axes = {1}};
  Transform transform{Function::softmax};
  std::vector<float> memory = std::vector<float>(20);
};

TEST_F(TransformBuffers, AreCountedAndMeasured) {
  EXPECT_EQ(
      refusal({}),
      "0 outputs were given for softmax; give one for the result, and up to 1 for statistics");
  EXPECT_EQ(
      refusal({{at(6, 6)}, {}, {}}),
      "3 outputs were given for softmax; give one for the result, and up to 1 for statistics");
  EXPECT_EQ(refusal({Output{}}), "the result is null; it needs 24 bytes");
  EXPECT_EQ(refusal({{at(6, 5)}}), "the result has 20 bytes; it needs 24");
  EXPECT_EQ(refusal({{at(6, 6)}, {at(12, 1)}}),
            "the statistic in output 1 has 4 bytes; it needs 8");
  EXPECT_EQ(refusal({{.values = at(6, 6), .alpha = 2}}),
            "output 0 has alpha 2 and beta 0; those of a transform must be 1 and 0");
  const std::array<double, 1> parameter{};
  EXPECT_EQ(refusal({{.values = at(6, 6), .parameters = parameter}}),
            "1 values were given for the 0 parameters of output 0; give one for each");
  std::vector<double> doubles(6);
  EXPECT_EQ(refusal({{doubles}}),
            "the result has elements of f64, but the problem writes f32; pass f32, or set "
            "Transform::output_type");
}

TEST_F(TransformBuffers, MayOverlapOnlyWhereTheResultIsExactlyTheInput) {
  const auto overlap = [&](std::size_t start) {
    return "the result at " + address(start) + " overlaps the input at " + address(0) +
           "; it needs memory of its own, or to be the input itself";
  };
  EXPECT_EQ(refusal({{at(0, 6)}, {at(6, 2)}}), "accepted");
  EXPECT_EQ(refusal({{at(1, 6)}}), overlap(1));
  EXPECT_EQ(refusal({{at(6, 6)}, {at(11, 2)}}), "the statistic in output 1 at " + address(11) +
                                                    " overlaps the result at " + address(6) +
                                                    "; it needs memory of its own");
  EXPECT_EQ(refusal({{at(0, 6)}, {at(4, 2)}}), "the statistic in output 1 at " + address(4) +
                                                   " overlaps the input at " + address(0) +
                                                   "; it needs memory of its own");
  transform.strides = {1, 2};
  EXPECT_EQ(refusal({{at(0, 6)}}), overlap(0));
  transform = {Function::quantize, Type::i8};
  EXPECT_EQ(refusal({{Buffer(static_cast<void*>(memory.data()), 6)}}), overlap(0));
}

TEST_F(TransformBuffers, InPlaceMayNotOverwriteAnOperand) {
  transform.function = Function::rms_norm;
  problem.operands = {{.lengths = {3}, .name = "weight"}};
  EXPECT_EQ(refusal({{at(6, 6)}}, {at(0, 3)}), "accepted");
  EXPECT_EQ(refusal({{at(0, 6)}}, {at(0, 3)}),
            "the result of shape [2, 3] at " + address(0) +
                " overlaps the input 'weight' of shape [3] at " + address(0) +
                "; it needs memory of its own, or to be the input itself");
}

}  // namespace
}  // namespace dynreduce::test

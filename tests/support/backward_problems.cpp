#include "support/backward_problems.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "core/function_table.hpp"
#include "core/type_table.hpp"
#include "host/reference/elements.hpp"
#include "support/problems.hpp"
#include "support/values.hpp"

namespace dynreduce::test {
namespace {

using Lengths = std::vector<i64>;

Problem of_softmax(Function function, Type gradient, Type y, std::optional<Type> output = {}) {
  return {.type = gradient,
          .operands = {{.type = y, .name = "y"}},
          .transform = Transform{function, output}};
}

/// It asks for the gradients of all its parameters.
Problem of_norm(Function function, Type gradient, Type x, Type statistics,
                std::optional<Operand> weight) {
  Problem problem{.type = gradient,
                  .operands = {{.type = x, .name = "x"}},
                  .transform = Transform{.function = function, .weight_gradient = Lengths()}};
  if (function == Function::layer_norm_backward) {
    problem.operands.push_back({.type = statistics, .name = "mean"});
    problem.transform->bias_gradient = Lengths();
  }
  problem.operands.push_back({.type = statistics, .name = "rstd"});
  if (weight) problem.operands.push_back(*weight);
  return problem;
}

/// Those of the input along the reduced axes, or along the kept ones, and 1 elsewhere.
Lengths lengths_along(const Problem& problem, bool reduced) {
  const auto rank = static_cast<int>(problem.lengths.size());
  const auto& list = problem.axes.list();
  Lengths lengths = problem.lengths;
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_reduced =
        !list || std::ranges::count(*list, axis) + std::ranges::count(*list, axis - rank) > 0;
    if (is_reduced != reduced) lengths[axis] = 1;
  }
  return lengths;
}

/// As in a layer norm or a batch norm, or at times broadcast along further axes.
Lengths parameter_lengths(Random& random, const Problem& problem, bool is_steady) {
  if (!random.one_in(4)) return lengths_along(problem, !is_steady);
  Lengths lengths = is_steady ? lengths_along(problem, false) : problem.lengths;
  Lengths no_strides;
  broadcast_randomly(random, lengths, no_strides);
  return lengths;
}

void fill_evenly(Random& random, HostTensor& tensor, double low, double high) {
  for (const i64 offset : tensor.offsets)
    reference::store_real(tensor.type, low + (high - low) * random.fraction(), tensor.data(),
                          offset);
}

void sprinkle(Random& random, HostTensor& tensor, double special) {
  for (int i = 0; i < 2 && !tensor.offsets.empty(); ++i)
    reference::store_real(tensor.type, special, tensor.data(), random.among(tensor.offsets));
}

}  // namespace

std::vector<Problem> backward_computations() {
  using enum Function;
  using enum Type;
  const auto varying = [](Type type) {
    return Operand{.type = type, .lengths = {2}, .name = "weight"};
  };
  const auto steady = [](Type type) { return Operand{.type = type, .name = "weight"}; };
  std::vector<Problem> problems{of_norm(layer_norm_backward, bf16, bf16, f32, varying(bf16)),
                                of_norm(layer_norm_backward, bf16, bf16, f32, steady(f32)),
                                of_softmax(log_softmax_backward, f32, f32),
                                of_norm(rms_norm_backward, bf16, f32, f32, varying(f32)),
                                of_softmax(softmax_backward, f32, f16, bf16),
                                of_norm(layer_norm_backward, f32, f32, f32, std::nullopt),
                                of_softmax(softmax_backward, bf16, bf16),
                                of_norm(layer_norm_backward, f16, f16, f16, steady(f16)),
                                of_norm(rms_norm_backward, f64, f64, f64, varying(f32)),
                                of_softmax(log_softmax_backward, f64, f16)};
  problems[4].operands.push_back({Role::where, boolean});
  problems[7].reproducible = problems[9].reproducible = true;
  return problems;
}

void shape_saved_arrays(Random& random, Problem& problem) {
  const auto weight = std::ranges::find(problem.operands, "weight", &Operand::name);
  const bool is_steady =
      weight == problem.operands.end() ? random.one_in(2) : weight->lengths.empty();
  const Lengths of_parameters = parameter_lengths(random, problem, is_steady);
  for (Operand& operand : problem.operands) {
    const bool is_statistic = operand.name == "mean" || operand.name == "rstd";
    if (is_statistic || operand.name == "weight") {
      operand.lengths = is_statistic ? lengths_along(problem, false) : of_parameters;
    } else {
      operand.lengths = problem.lengths;
      operand.strides = problem.strides;
    }
    if (random.one_in(12)) broadcast_randomly(random, operand.lengths, operand.strides);
    if (random.one_in(12)) operand.strides = random_strides(random, operand.lengths, true);
  }
  Transform& transform = problem.transform.value();
  for (std::optional<Lengths>* gradient : {&transform.weight_gradient, &transform.bias_gradient}) {
    if (!*gradient) continue;
    *gradient =
        random.one_in(10) ? parameter_lengths(random, problem, random.one_in(2)) : of_parameters;
    if (random.one_in(5)) gradient->reset();
  }
}

void fill_backward_trial(Random& random, Trial& trial) {
  const Problem& problem = trial.problem;
  const bool has_halves = std::ranges::count(problem.operands, Type::f16, &Operand::type) > 0;
  const double size = has_halves ? 1 : random.among({1.0, 1.0, 0x1p-100, 0x1p100});
  const double centre = size * random.among({0, 0, 100});
  fill_evenly(random, trial.input, random.among({-2, 1}), 2);
  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    const std::string& name = problem.operands[i].name;
    HostTensor& operand = trial.operands[i];
    if (name == "x" || name == "mean") {
      fill_evenly(random, operand, centre - size, centre + size);
    } else if (name == "rstd") {
      fill_evenly(random, operand, 0.5 / size, 2 / size);
    } else if (name == "weight") {
      fill_evenly(random, operand, -3, 3);
      if (random.one_in(3)) sprinkle(random, operand, 0);
    } else if (name.empty()) {
      fill_operand(random, problem.operands[i].role, operand, 1);
    } else if (problem.transform.value().function == Function::softmax_backward) {
      fill_evenly(random, operand, 0, random.among({1.0, 1e-3}));
    } else {
      fill_evenly(random, operand, random.among({-3, -80}), 0);
      if (random.one_in(3)) sprinkle(random, operand, -INFINITY);
    }
  }
  trial.data_kind = "x of the size 2^" + std::to_string(std::ilogb(size));
  if (random.one_in(4)) {
    sprinkle(random, trial.input, random.among({NAN, INFINITY, -INFINITY}));
    trial.data_kind += ", and special gradients";
  }
}

}  // namespace dynreduce::test

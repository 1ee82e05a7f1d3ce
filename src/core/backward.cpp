#include "core/backward.hpp"

#include <algorithm>
#include <span>

#include "core/errors.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

const OperandSpec* operand_named(const std::vector<OperandSpec>& operands, std::string_view name) {
  const auto found = std::ranges::find(operands, name, &OperandSpec::name);
  return found == operands.end() ? nullptr : &*found;
}

void check_saved_inputs(const FunctionRow& row, Type input,
                        const std::vector<OperandSpec>& operands) {
  for (const std::string_view name : std::span(row.inputs).first(row.saved_inputs)) {
    if (operand_named(operands, name) == nullptr)
      refuse("{} is not given the input '{}'; it needs it", row.name, name);
  }
  if (!is_float(input))
    refuse("the gradient has elements of {}; {} takes only floats", name_of(input), row.name);
  for (const OperandSpec& operand : operands) {
    if (is_float(operand.type) || operand.masks()) continue;
    refuse("the {} has elements of {}; {} takes only floats", operand.noun(), name_of(operand.type),
           row.name);
  }
}

/// The array's lengths count from the last axis.
bool varies_along_reductions(const Reduction& reduction, std::span<const i64> lengths) {
  const auto axes = std::span(reduction.axes).last(lengths.size());
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    if (axes[i].reduced && lengths[i] != 1) return true;
  }
  return false;
}

/// Whether the sums of each reduction are the gradient's elements.
bool has_kept_axes(const Reduction& reduction, std::span<const i64> lengths) {
  return std::ranges::equal(reduction.axes, lengths, {},
                            [](const LogicalAxis& axis) { return axis.reduced ? 1 : axis.length; });
}

ParameterGradient gradient_of(const Problem& problem, Summand summand,
                              const std::vector<i64>& given) {
  std::vector<i64> lengths = given;
  if (lengths.size() < problem.lengths.size())
    lengths.insert(lengths.begin(), problem.lengths.size() - lengths.size(), 1);
  const auto broadcasts = [](i64 own, i64 whole) { return own == 1 || own == whole; };
  if (!std::ranges::equal(lengths, problem.lengths, broadcasts)) {
    refuse("the {} gradient has the shape {}; it must broadcast to the input's, {}",
           summand == Summand::product ? "weight" : "bias", listed(given), listed(problem.lengths));
  }
  i64 elements = 1;
  for (const i64 length : lengths) elements *= length;
  Footprint footprint{
      .lengths = lengths, .steps = {}, .highest = elements - 1, .empty = elements == 0};
  if (elements > 1) footprint.steps.push_back({1, elements - 1});
  return {summand, footprint};
}

}  // namespace

void check_wanted_gradients(const Transform& transform) {
  const FunctionRow& row = row_of(transform.function);
  const auto has_gradient = [&](std::size_t number) {
    return row.is_backward() && !row.statistics.at(number).empty();
  };
  if ((transform.weight_gradient || transform.gradient_type) && !has_gradient(0)) {
    refuse("{} gives no weight gradient; only rms_norm_backward and layer_norm_backward do",
           row.name);
  }
  if (transform.bias_gradient && !has_gradient(1))
    refuse("{} gives no bias gradient; only layer_norm_backward does", row.name);
}

MapSpec backward_map(const Problem& problem, const std::vector<OperandSpec>& operands, Type real) {
  const Transform& transform = problem.transform.value();
  const FunctionRow& row = row_of(transform.function);
  check_saved_inputs(row, problem.type, operands);
  const Type output = transform.output_type.value_or(operand_named(operands, row.inputs[0])->type);
  if (!is_float(output))
    refuse("{} cannot give {}; choose a float type", row.name, name_of(output));
  if (output == Type::f64 || transform.gradient_type == Type::f64) real = Type::f64;

  const OperandSpec* const weight = operand_named(operands, "weight");
  const Type of_gradients = transform.gradient_type.value_or(
      weight == nullptr || is_fp8(weight->type) ? real : weight->type);
  if (!is_float(of_gradients) || is_fp8(of_gradients)) {
    refuse("the gradients of a weight and a bias cannot be {}; choose a float of 16 bits or more",
           name_of(of_gradients));
  }
  MapSpec map{.function = transform.function, .output = output, .real = real};
  for (const std::string_view name : row.statistics) {
    if (!name.empty()) map.statistics.push_back(of_gradients);
  }
  return map;
}

OperationSpec sum_of(Summand summand, Type real, Type output) {
  return {.accumulator = real, .recorded = real, .output = output, .summand = summand};
}

std::vector<OperationSpec> backward_sums(const FunctionRow& row, Type real) {
  std::vector<OperationSpec> sums;
  if (row.sums_products) sums.push_back(sum_of(Summand::product, real, real));
  if (row.sums_gradients) sums.push_back(sum_of(Summand::gradient, real, real));
  return sums;
}

void place_gradients(Reduction& reduction, const Problem& problem) {
  const Transform& transform = problem.transform.value();
  if (!problem.output_strides.empty()) {
    refuse("{} has no statistics, and so no output_strides; its parameters' gradients are packed",
           name_of(transform.function));
  }
  bool weight_is_in_sums = false;
  for (const Operand& operand : problem.operands) {
    const bool varies = varies_along_reductions(reduction, operand.lengths);
    if (operand.name == "weight") {
      // Reproducible bits must not tell a broadcast weight from one with the same values in full.
      weight_is_in_sums = varies || problem.reproducible;
      reduction.computation.map.value().has_steady_weight = !weight_is_in_sums;
    } else if (varies && (operand.name == "mean" || operand.name == "rstd")) {
      refuse("the input '{}' has the shape {}; it must have the length 1 along each reduced axis",
             operand.name, listed(operand.lengths));
    }
  }
  const auto want = [&](Summand summand, const std::optional<std::vector<i64>>& lengths) {
    if (!lengths) return;
    ParameterGradient gradient = gradient_of(problem, summand, *lengths);
    gradient.is_statistic = !weight_is_in_sums && has_kept_axes(reduction, gradient.place.lengths);
    reduction.parameter_gradients.push_back(gradient);
  };
  want(Summand::product, transform.weight_gradient);
  want(Summand::gradient, transform.bias_gradient);
}

std::size_t saved_array(const Computation& computation) {
  return computation.has_summands() ? computation.array_named("x") + computation.array_named("y")
                                    : 0;
}

bool is_full_size(const Computation& computation, std::size_t array) {
  return array == 0 || array == saved_array(computation);
}

bool is_steady(const Computation& computation, std::size_t array) {
  if (array == 0 || !computation.has_summands()) return false;
  const std::string& name = computation.operands[array - 1].name;
  return name == "weight" ? computation.map.value().has_steady_weight
                          : name == "mean" || name == "rstd";
}

}  // namespace dynreduce

#include "core/transform.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/backward.hpp"
#include "core/errors.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

void check_operands(const FunctionRow& row, const std::vector<OperandSpec>& operands) {
  for (const OperandSpec& operand : operands) {
    const bool known = operand.masks() ? row.takes_mask
                                       : operand.role == Role::input && !operand.name.empty() &&
                                             std::ranges::count(row.inputs, operand.name) > 0;
    if (!known) {
      std::string allowed = row.takes_mask ? "a mask" : "no operand";
      if (!row.inputs[0].empty())
        allowed =
            fmt::format("{}the input '{}'", row.takes_mask ? "a mask and " : "", row.inputs[0]);
      for (const std::string_view name : std::span(row.inputs).subspan(1)) {
        if (!name.empty()) allowed += fmt::format(" and the input '{}'", name);
      }
      refuse("{} takes no {}; it takes {}", row.name, operand.noun(), allowed);
    }
    if (std::ranges::count(operands, operand.name, &OperandSpec::name) > 1) {
      refuse("the {} is repeated; {} takes one", operand.noun(), row.name);
    }
  }
}

void check_built_in(const FunctionRow& row, const Problem& problem, const Transform& transform) {
  if (!problem.operations.empty()) {
    refuse("{} is given {} operations; it has its own, so the list must be empty", row.name,
           problem.operations.size());
  }
  if (!transform.expression.empty() || !transform.results.empty() ||
      !transform.parameters.empty() || !transform.whole_parameters.empty()) {
    refuse(
        "{} is given an expression, results or parameters; only the function `expression` takes "
        "them",
        row.name);
  }
  if (problem.nan == Nan::omit) {
    refuse("{} cannot omit NaNs; only the operations before an expression can", row.name);
  }
}

void check_target(const Transform& transform, const std::vector<OperandSpec>& operands) {
  if (operands.empty()) refuse("cross_entropy has no operand; it needs the input 'target'");
  if (!is_signed_integer(operands[0].type) && !is_unsigned_integer(operands[0].type)) {
    refuse("the target has elements of {}; it must be of an integer type",
           name_of(operands[0].type));
  }
  if (!transform.strides.empty()) {
    refuse("cross_entropy has no full-size result, and so no strides for one; set output_strides");
  }
}

Type output_of_quantize(const Transform& transform) {
  const std::optional<Type>& type = transform.output_type;
  if (!type || (*type != Type::i8 && !is_fp8(*type))) {
    refuse("quantize cannot give {}; choose i8 or an 8-bit float",
           type ? name_of(*type) : "the input's type");
  }
  return *type;
}

Type real_for(Type common) {
  return is_float(common) && common != Type::f64 ? Type::f32 : Type::f64;
}

MapSpec built_in_map(const Problem& problem, const Transform& transform,
                     const std::vector<OperandSpec>& operands) {
  const FunctionRow& row = row_of(transform.function);
  check_built_in(row, problem, transform);
  check_operands(row, operands);
  std::vector<Type> types{problem.type};
  if (takes_targets(problem)) {
    check_target(transform, operands);
  } else {
    for (const OperandSpec& operand : operands) {
      if (!operand.masks()) types.push_back(operand.type);
    }
  }
  MapSpec map{.function = transform.function, .real = real_for(common_type(types))};
  if (row.is_backward()) return backward_map(problem, operands, map.real);
  const bool quantizes = row.quantizes;
  const bool keeps_type = row.maps_elements && is_float(problem.type);
  map.output = quantizes ? output_of_quantize(transform)
                         : transform.output_type.value_or(keeps_type ? problem.type : map.real);
  if (!quantizes && !is_float(map.output)) {
    refuse("{} cannot give {}; choose a float type", row.name, name_of(map.output));
  }
  if (map.output == Type::f64) map.real = Type::f64;
  for (const std::string_view name : row.statistics) {
    if (!name.empty()) map.statistics.push_back(quantizes ? Type::f32 : map.real);
  }
  if (!row.maps_elements) map.statistics[0] = map.output;
  return map;
}

MapSpec expression_map(Problem problem, const Transform& transform) {
  if (transform.expression.empty()) {
    refuse("the transform has no expression; give one, or choose another function");
  }
  if (transform.results.size() != problem.operations.size()) {
    refuse("the transform names {} results for {} operations; give one name for each",
           transform.results.size(), problem.operations.size());
  }
  if (std::ranges::any_of(problem.operations, &Operation::indices)) {
    refuse(
        "an operation of a transform asks for indices; each has one result, so use argmin or "
        "argmax");
  }
  const Type output = transform.output_type.value_or(problem.type);
  Operation text{.expression = transform.expression,
                 .parameters = transform.parameters,
                 .whole_parameters = transform.whole_parameters};
  if (!is_float(output) || output == Type::f64) text.value_type = output;
  // The map sees every element, also those that the operations omit.
  problem.nan = Nan::propagate;
  std::optional<UserCode> user = user_code_of(problem, text, transform.results);
  const Type real = user.value().real;
  return {
      .function = Function::expression, .output = output, .real = real, .user = std::move(user)};
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): the problem that it passes on has no transform.
Computation computation_of_transform(const Problem& problem) {
  const Transform& transform = problem.transform.value();
  const FunctionRow& row = row_of(transform.function);
  std::vector<OperandSpec> operands = operand_specs(problem);
  if (std::ranges::any_of(operands, &OperandSpec::weighs)) {
    refuse("{} takes no weights and no factor; its operands are further inputs, and a mask",
           row.name);
  }
  check_wanted_gradients(transform);
  const bool built_in = transform.function != Function::expression;
  MapSpec map =
      built_in ? built_in_map(problem, transform, operands) : expression_map(problem, transform);

  Problem reducing = problem;
  reducing.transform.reset();
  if (built_in) reducing.operations = {{.op = row.op, .accumulator = map.real}};
  bool has_text = false;
  for (Operation& operation : reducing.operations) {
    has_text |= !operation.expression.empty() || !operation.definition.empty();
    if (map.real == Type::f64 && is_float(problem.type)) operation.accumulator = Type::f64;
  }
  if (!has_text) {
    std::erase_if(reducing.operands, [](const Operand& each) { return each.role == Role::input; });
  }
  Computation computation = computation_of(reducing);
  for (std::size_t i = 0; i < reducing.operations.size(); ++i) {
    OperationSpec& spec = computation.operations[i];
    // Only the map's result is rounded to a narrow type.
    if (!reducing.operations[i].output_type && is_float(spec.output) && spec.output != Type::f64) {
      spec.output = map.real;
    }
    if (!built_in) map.statistics.push_back(spec.output);
  }
  if (row.is_backward()) computation.operations = backward_sums(row, map.real);
  computation.operands = std::move(operands);
  computation.map = std::move(map);
  return computation;
}

bool reduction_reads(const Computation& computation, std::size_t array) {
  if (array == 0 || computation.operands[array - 1].masks() || computation.has_user_text())
    return true;
  const MapSpec& map = computation.map.value();
  return row_of(map.function).sums_products &&
         !(map.has_steady_weight && array == computation.array_named("weight"));
}

Computation reducing_part(const Computation& computation) {
  Computation part = computation;
  part.map.reset();
  part.operands.clear();
  for (std::size_t array = 1; array < computation.arrays(); ++array) {
    if (reduction_reads(computation, array))
      part.operands.push_back(computation.operands[array - 1]);
  }
  return part;
}

std::uint64_t setting_of(const Transform& transform, const Computation& computation) {
  const FunctionRow& row = row_of(transform.function);
  if (!row.eps) {
    if (transform.eps) refuse("{} takes no eps; only rms_norm and layer_norm do", row.name);
    return row.maps_elements ? 0 : static_cast<std::uint64_t>(transform.ignore_index);
  }
  const double eps = transform.eps.value_or(*row.eps);
  // Its root must be a normal number in the kernel's precision.
  const bool single = computation.map.value().real == Type::f32;
  if (eps != 0 && !(single ? eps >= 1e-70 && eps <= 1e70 : eps > 0 && std::isfinite(eps))) {
    refuse("eps is {}; it must be 0, or {}", eps,
           single ? "from 1e-70 to 1e70" : "positive and finite");
  }
  return std::bit_cast<std::uint64_t>(std::sqrt(std::abs(eps)));
}

}  // namespace dynreduce

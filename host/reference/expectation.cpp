#include "expectation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "formats.hpp"

namespace dynreduce::reference {
namespace {

template <class Real>
constexpr Precision precision_of(Type type, double sum_error) {
  using Limits = std::numeric_limits<Real>;
  // The rule for variances is stated for f32, as 5e-7 beside 1e-5. For f64 it keeps that ratio.
  return {.type = type,
          .sum_error = sum_error,
          .mean_sensitivity = sum_error / 20,
          .rounding = Limits::epsilon() / 2,
          .smallest_normal = Limits::min()};
}

/// `is_long` says whether the elements or their weights have 64 bits.
bool works_on_wholes(Type input, bool is_long, const Operation& operation) {
  if (!holds_wholes(input)) return false;
  switch (operation.op) {
    case Op::sum:
    case Op::prod:
    case Op::prod_nonzero:
    case Op::norm1:
    case Op::sumsq:
      return holds_wholes(operation.accumulator.value_or(Type::i64));
    case Op::min:
    case Op::max:
    case Op::absmax:
    case Op::argmin:
    case Op::argmax:
      return true;
    case Op::mean:
    case Op::var:
    case Op::std:
      return is_long;
    default:
      return false;
  }
}

bool needs_doubles(Type input) { return input == Type::f64 || holds_wholes(input); }

std::size_t array_with(const Problem& problem, Role role) {
  const auto found = std::ranges::find(problem.operands, role, &Operand::role);
  return found == problem.operands.end() ? 0 : 1 + (found - problem.operands.begin());
}

Type type_of_expression(const Problem& problem) {
  std::vector<Type> types{problem.type};
  for (const Operand& operand : problem.operands) {
    if (operand.role != Role::where && operand.role != Role::unless) types.push_back(operand.type);
  }
  return real_for(types);
}

Type type_of_product(Type a, Type b) {
  if (!holds_wholes(a) || !holds_wholes(b)) return real_for({a, b});
  const bool has_sign = as_real(a, -1) < 0 || as_real(b, -1) < 0;
  return has_sign || (a == Type::boolean && b == Type::boolean) ? Type::i64 : Type::u64;
}

}  // namespace

Type real_for(const std::vector<Type>& types) {
  const auto is_long = [](Type type) { return size_of(type) > (holds_wholes(type) ? 2 : 4); };
  return std::ranges::all_of(types, holds_wholes) || std::ranges::any_of(types, is_long)
             ? Type::f64
             : Type::f32;
}

Precision precision_in(Type real) {
  return real == Type::f64 ? precision_of<double>(Type::f64, 1e-13)
                           : precision_of<float>(Type::f32, 1e-5);
}

Rules::Rules(const Problem& problem, const Operation& operation, Type output_type,
             Expression mapping)
    : op(operation.op),
      expression(std::move(mapping)),
      mask(array_with(problem, Role::where) + array_with(problem, Role::unless)),
      weights(array_with(problem, Role::weights) + array_with(problem, Role::factor)),
      mask_is_inverted(array_with(problem, Role::unless) != 0),
      omits_nan_weights(problem.nan == Nan::omit && array_with(problem, Role::factor) != 0),
      value(expression ? type_of_expression(problem) : problem.type),
      input(weights == 0 ? value : type_of_product(value, problem.operands[weights - 1].type)),
      output(output_type),
      rounds_to_nearest(operation.round_to_nearest),
      correction(operation.correction),
      omits_nan(problem.nan == Nan::omit),
      last_of_equals(problem.ties == Ties::last),
      reproducible(problem.reproducible),
      on_wholes(works_on_wholes(
          input,
          size_of(value) == 8 || (weights != 0 && size_of(problem.operands[weights - 1].type) == 8),
          operation)),
      precision(precision_in(needs_doubles(input) || operation.accumulator == Type::f64 ||
                                     (holds_wholes(output) && output != Type::boolean)
                                 ? Type::f64
                                 : Type::f32)),
      binning_error(needs_doubles(input) ? 0x1p-80 : 0x1p-40) {}

Expectation Rules::between(Precise low, Precise best, Precise high) const {
  Expectation expected{.best = static_cast<double>(best),
                       .low = static_cast<double>(low),
                       .high = static_cast<double>(high)};
  if (output == Type::f64) return expected;
  if (std::abs(expected.low) < precision.smallest_normal) {
    expected.low = std::min(expected.low, as_real(precision.type, expected.low));
  }
  if (std::abs(expected.high) < precision.smallest_normal) {
    expected.high = std::max(expected.high, as_real(precision.type, expected.high));
  }
  return expected;
}

}  // namespace dynreduce::reference

#include "core/operands.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/function_table.hpp"
#include "core/reduction.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

static_assert(max_arrays == 2 + max_operands);

OperandSpec spec_of_operand(const Operand& operand) {
  const OperandSpec spec{operand.role, operand.type, operand.name};
  if (operand.role < Role::input || operand.role > Role::unless) {
    refuse(
        "{} is not an operand's role; choose input (0), where (1), weights (2), factor (3) or "
        "unless (4)",
        static_cast<int>(operand.role));
  }
  if (spec.masks() && operand.type != Type::boolean) {
    refuse("the mask has elements of {}; it must be of bool", name_of(operand.type));
  }
  if (operand.role != Role::input && !operand.name.empty()) {
    refuse("the {} has the name '{:.80}'; only a further input has one", spec.noun(), operand.name);
  }
  static_cast<void>(row_of(operand.type));
  return spec;
}

}  // namespace

std::string OperandSpec::noun() const {
  if (role == Role::input) return fmt::format("input '{:.80}'", name);
  return masks() ? "mask" : role == Role::weights ? "array of weights" : "factor";
}

std::vector<OperandSpec> operand_specs(const Problem& problem) {
  std::vector<OperandSpec> specs;
  specs.reserve(problem.operands.size());
  for (const Operand& operand : problem.operands) specs.push_back(spec_of_operand(operand));
  const auto masks = std::ranges::count_if(specs, &OperandSpec::masks);
  if (masks > 1) refuse("the problem has {} masks; it may have one", masks);
  // A norm's backward function takes no mask, and may have a further array in its place.
  const bool is_backward = problem.transform && row_of(problem.transform->function).is_backward();
  if (const auto arrays = 1 + std::ssize(problem.operands) - masks;
      arrays > max_operands && !is_backward) {
    refuse("the problem reads {} arrays; at most {} are allowed, and a mask besides", arrays,
           max_operands);
  }
  if (const auto weighing = std::ranges::count_if(specs, &OperandSpec::weighs); weighing > 1) {
    refuse("the problem has {} weights and factors; it may have one", weighing);
  }
  return specs;
}

std::vector<i64> broadcast_lengths(const Problem& problem) {
  std::vector<i64> lengths = problem.lengths;
  for (const Operand& operand : problem.operands) {
    const std::vector<i64>& own = operand.lengths;
    if (own.size() > lengths.size())
      lengths.insert(lengths.begin(), own.size() - lengths.size(), 1);
    auto length = lengths.end() - std::ssize(own);
    for (const i64 given : own) {
      if (*length == 1) *length = given;
      if (given != 1 && given != *length) {
        std::string shapes = "the input has the shape " + listed(problem.lengths);
        for (const Operand& each : problem.operands) {
          shapes += fmt::format(", the {} {}", spec_of_operand(each).noun(), listed(each.lengths));
        }
        refuse(
            "the arrays do not broadcast: {}; counted from the last axis, their lengths must be "
            "equal or 1",
            shapes);
      }
      ++length;
    }
  }
  return lengths;
}

Type common_type(std::span<const Type> types) {
  const auto holds_all = [&](Type wide) {
    return std::ranges::all_of(types, [&](Type other) {
      if (wide == other) return true;
      return is_float(other) ? size_of(wide) > size_of(other)
                             : exact_bits(wide) >= exact_bits(other);
    });
  };
  if (std::ranges::count(types, types.front()) == std::ssize(types)) return types.front();
  if (std::ranges::none_of(types, is_float)) {
    if (std::ranges::any_of(types, is_signed_integer)) return Type::i64;
    return std::ranges::max(types, {}, exact_bits);
  }
  Type narrowest = holds_all(Type::f32) ? Type::f32 : Type::f64;
  for (const Type type : types) {
    if (is_float(type) && holds_all(type)) narrowest = type;
  }
  return narrowest;
}

}  // namespace dynreduce

#include "core/computation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "core/type_info.hpp"

namespace dynreduce {
namespace {

enum class OpClass {
  wrapping,  // integers stay integers
  real,      // integers become f64
  extreme,
  position,
  truth,
  count,
};

OpClass class_of(Op op) {
  switch (op) {
    case Op::sum:
    case Op::prod:
    case Op::prod_nonzero:
    case Op::norm1:
    case Op::sumsq:
      return OpClass::wrapping;
    case Op::mean:
    case Op::norm2:
    case Op::var:
    case Op::std:
    case Op::logsum:
    case Op::logsumexp:
      return OpClass::real;
    case Op::min:
    case Op::max:
    case Op::absmax:
      return OpClass::extreme;
    case Op::argmin:
    case Op::argmax:
      return OpClass::position;
    case Op::all:
    case Op::any:
      return OpClass::truth;
    case Op::count_nonzero:
      return OpClass::count;
  }
  refuse("{} is not the code of any operation; codes run from 0 to {}", static_cast<int>(op),
         all_ops.size() - 1);
}

bool is_exact(Op op) { return class_of(op) != OpClass::wrapping && class_of(op) != OpClass::real; }

Type wrapping_type(Type input) { return is_unsigned_integer(input) ? Type::u64 : Type::i64; }

Type magnitude_type(Type input) {
  if (!is_signed_integer(input)) return input;
  return *std::ranges::find_if(all_types, [&](Type type) {
    return is_unsigned_integer(type) && size_of(type) == size_of(input);
  });
}

Type default_output(Type input, const Operation& operation) {
  const OpClass op_class = class_of(operation.op);
  if (op_class == OpClass::position) return operation.index_type;
  if (op_class == OpClass::truth) return Type::boolean;
  if (op_class == OpClass::count) return Type::i64;
  if (is_float(input)) return is_fp8(input) ? Type::f32 : input;
  if (op_class == OpClass::wrapping) return wrapping_type(input);
  if (op_class == OpClass::real) return Type::f64;
  return operation.op == Op::absmax ? magnitude_type(input) : input;
}

Type accumulator_for(Type input, const Operation& operation) {
  const std::optional<Type>& asked = operation.accumulator;
  const bool asked_float = asked && is_float(*asked);
  if (is_exact(operation.op)) return input;
  if (!is_float(input)) {
    const bool wraps = class_of(operation.op) == OpClass::wrapping && !asked_float;
    return wraps ? wrapping_type(input) : Type::f64;
  }
  if (asked && !asked_float) {
    refuse("the accumulator {} cannot hold a {} of {} values; choose f32 or f64", name_of(*asked),
           name_of(operation.op), name_of(input));
  }
  return input == Type::f64 || asked == Type::f64 ? Type::f64 : Type::f32;
}

void check_reproducible(Op op) {
  const bool binned =
      op == Op::sum || op == Op::mean || op == Op::norm1 || op == Op::norm2 || op == Op::sumsq;
  if (!binned && !is_exact(op)) {
    refuse(
        "{} has no reproducible mode; sum, mean, norm1, norm2, sumsq, min, max, absmax, argmin, "
        "argmax, all, any and count_nonzero have one",
        name_of(op));
  }
}

OperationSpec spec_of(const Problem& problem, const Operation& operation) {
  std::optional<UserCode> user = user_code_of(problem, operation);
  const Type input = user ? user->value : problem.type;
  const bool defined = user && user->is_definition;
  const OpClass op_class = class_of(operation.op);
  if (operation.index_type != Type::i64 && operation.index_type != Type::i32) {
    refuse("indices cannot be {}; choose i64 or i32", name_of(operation.index_type));
  }
  if (operation.indices && op_class != OpClass::extreme) {
    refuse("{} returns no indices beside its values; only min, max and absmax do",
           name_of(operation.op));
  }
  if (!std::isfinite(operation.correction)) {
    refuse("the correction is {}; it must be finite", operation.correction);
  }
  const Type output =
      operation.output_type.value_or(defined ? input : default_output(input, operation));
  if (size_of(output) == 1 && is_float(output)) {
    refuse("{} is an input type only; the output may have any other type", name_of(output));
  }
  const Type recorded = defined ? user->real : accumulator_for(input, operation);
  const bool whole_output = is_signed_integer(output) || is_unsigned_integer(output);
  // An integer holds more digits than an f32 does.
  const bool widened = !defined && !is_exact(operation.op) && recorded == Type::f32 && whole_output;
  return {.op = operation.op,
          .accumulator = widened ? Type::f64 : recorded,
          .recorded = recorded,
          .output = output,
          .wraps = op_class == OpClass::wrapping && !is_float(recorded) && output == recorded,
          .rounds = operation.round_to_nearest && whole_output,
          .indices = operation.indices,
          .index_type = operation.indices ? operation.index_type : Type::i64,
          .user = std::move(user)};
}

}  // namespace

bool Computation::tracks_positions() const {
  return std::ranges::any_of(operations, &OperationSpec::tracks_positions);
}

Operand Computation::operand_of(const OperationSpec& spec) const {
  if (spec.user) return {spec.user->value, spec.user->omit_nan, reproducible};
  return {input, omit_nan, reproducible};
}

std::size_t Computation::parameter_slots() const {
  std::size_t slots = 0;
  for (const OperationSpec& spec : operations) {
    if (spec.user) slots = std::max({slots, spec.parameter_count(), std::size_t{1}});
  }
  return slots;
}

Computation computation_of(const Problem& problem) {
  if (problem.operations.empty() || problem.operations.size() > max_operations) {
    refuse("the problem has {} operations; it must have from 1 to {}", problem.operations.size(),
           max_operations);
  }
  if (problem.nan != Nan::propagate && problem.nan != Nan::omit) {
    refuse("{} is not a NaN policy; choose propagate (0) or omit (1)",
           static_cast<int>(problem.nan));
  }
  Computation computation{.input = problem.type,
                          .operations = {},
                          .omit_nan = is_float(problem.type) && problem.nan == Nan::omit,
                          .reproducible = problem.reproducible};
  for (const Operation& operation : problem.operations) {
    computation.operations.push_back(spec_of(problem, operation));
    if (problem.reproducible) check_reproducible(operation.op);
  }
  return computation;
}

Computation unfinished(Computation computation) {
  computation.unfinished = true;
  for (OperationSpec& spec : computation.operations) {
    spec.output = spec.recorded = spec.accumulator;
    spec.wraps = spec.rounds = false;
    spec.index_type = Type::i64;
  }
  return computation;
}

std::string text_of(const Computation& computation) {
  std::string text(name_of(computation.input));
  char separator = ':';
  for (const OperationSpec& spec : computation.operations) {
    text.append(1, separator)
        .append(spec.user && spec.user->is_definition ? "defined" : name_of(spec.op));
    if (spec.user) text += fmt::format("({:016x})", spec.user->digest);
    if (!is_exact(spec.op)) text.append("/").append(name_of(spec.accumulator));
    text.append(">").append(computation.unfinished ? "state" : name_of(spec.output));
    if (spec.rounds) text.append("~");
    if (spec.indices) text.append("+").append(name_of(spec.index_type));
    separator = ',';
  }
  if (computation.omit_nan) text += ":omit";
  if (computation.reproducible) text += ":reproducible";
  return text;
}

}  // namespace dynreduce

#include "core/computation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "core/transform.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

Type wrapping_type(Type input) { return is_unsigned_integer(input) ? Type::u64 : Type::i64; }

Type magnitude_type(Type input) {
  if (!is_signed_integer(input)) return input;
  return *std::ranges::find_if(all_types, [&](Type type) {
    return is_unsigned_integer(type) && size_of(type) == size_of(input);
  });
}

Type default_output(Type input, const Operation& operation) {
  const Yield yield = row_of(operation.op).yield;
  if (yield == Yield::index) return operation.index_type;
  if (yield == Yield::truth) return Type::boolean;
  if (yield == Yield::count) return Type::i64;
  if (is_float(input)) return is_fp8(input) ? Type::f32 : input;
  if (yield == Yield::total) return wrapping_type(input);
  if (yield == Yield::real) return Type::f64;
  return row_of(operation.op).term == Term::magnitude ? magnitude_type(input) : input;
}

Type accumulator_for(Type input, const Operation& operation) {
  const std::optional<Type>& asked = operation.accumulator;
  const bool asked_float = asked && is_float(*asked);
  if (row_of(operation.op).is_exact()) return input;
  if (!is_float(input)) {
    const bool wraps = row_of(operation.op).yield == Yield::total && !asked_float;
    return wraps ? wrapping_type(input) : Type::f64;
  }
  if (asked && !asked_float) {
    refuse("the accumulator {} cannot hold a {} of {} values; choose f32 or f64", name_of(*asked),
           name_of(operation.op), name_of(input));
  }
  return input == Type::f64 || asked == Type::f64 ? Type::f64 : Type::f32;
}

void check_reproducible(Op op, bool weighted) {
  constexpr auto has_mode = [](const OperationRow& row) { return row.has_reproducible_mode(); };
  if (!has_mode(row_of(op))) {
    refuse("{} has no reproducible mode; {} have one", name_of(op), names_of_operations(has_mode));
  }
  if (weighted && row_of(op).method == Method::variance) {
    refuse("{} has no reproducible mode with weights; only sum and mean have", name_of(op));
  }
}

void check_weights(const OperandSpec& weights, const Operation& operation) {
  const bool defined = !operation.definition.empty();
  const std::string_view name = defined ? "a definition" : name_of(operation.op);
  if (weights.role == Role::factor && (defined || operation.op != Op::sum)) {
    refuse("{} takes no factor; only sum does, which is then a dot product", name);
  }
  constexpr auto takes_weights = [](const OperationRow& row) { return row.takes_weights; };
  if (defined || !takes_weights(row_of(operation.op))) {
    refuse("{} takes no weights; only {} do", name, names_of_operations(takes_weights));
  }
}

OperationSpec spec_of(const Problem& problem, const Operation& operation,
                      const OperandSpec* weights) {
  std::optional<UserCode> user = user_code_of(problem, operation);
  Type input = user ? user->value : problem.type;
  if (weights != nullptr) {
    check_weights(*weights, operation);
    input = common_type(std::array{input, weights->type});
  }
  const bool defined = user && user->is_definition;
  const Yield yield = row_of(operation.op).yield;
  if (operation.index_type != Type::i64 && operation.index_type != Type::i32) {
    refuse("indices cannot be {}; choose i64 or i32", name_of(operation.index_type));
  }
  if (operation.indices && yield != Yield::extreme) {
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
  const bool widened =
      !defined && !row_of(operation.op).is_exact() && recorded == Type::f32 && whole_output;
  return {.op = operation.op,
          .accumulator = widened ? Type::f64 : recorded,
          .recorded = recorded,
          .output = output,
          .wraps = yield == Yield::total && !is_float(recorded) && output == recorded,
          .rounds = operation.round_to_nearest && whole_output,
          .indices = operation.indices,
          .index_type = operation.indices ? operation.index_type : Type::i64,
          .user = std::move(user)};
}

}  // namespace

std::string_view name_of(Summand summand) {
  constexpr std::array names{"gradient", "product", "saved"};
  return names.at(static_cast<std::size_t>(summand));
}

bool Computation::tracks_positions() const {
  return std::ranges::any_of(operations, &OperationSpec::tracks_positions);
}

Elements Computation::elements_of(const OperationSpec& spec) const {
  Elements elements{spec.user ? spec.user->value : input,
                    spec.user ? spec.user->omit_nan : omit_nan, reproducible, is_masked()};
  if (weights_array() != 0) elements.weights = type_of_array(weights_array());
  return elements;
}

std::size_t Computation::array_that(bool (OperandSpec::*acts)() const) const {
  const auto found = std::ranges::find_if(operands, acts);
  return found == operands.end() ? 0 : 1 + (found - operands.begin());
}

std::size_t Computation::array_named(std::string_view name) const {
  const auto found = std::ranges::find(operands, name, &OperandSpec::name);
  return found == operands.end() ? 0 : 1 + (found - operands.begin());
}

std::size_t Computation::parameter_slots() const {
  std::size_t slots = 0;
  for (const OperationSpec& spec : operations) {
    if (spec.user) slots = std::max({slots, spec.parameter_count(), std::size_t{1}});
  }
  return slots;
}

// NOLINTNEXTLINE(misc-no-recursion): a transform asks once, for its reduction alone.
Computation computation_of(const Problem& problem) {
  if (problem.transform) return computation_of_transform(problem);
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
                          .reproducible = problem.reproducible,
                          .operands = operand_specs(problem),
                          .grouping = problem.list       ? Grouping::list
                                      : problem.segments ? Grouping::segments
                                                         : Grouping::axes,
                          .takes = problem.segments && problem.segments->take};
  computation.notes_selection =
      problem.segments && problem.segments->empty && computation.is_masked();
  const std::size_t weighing = computation.weights_array();
  const OperandSpec* const weights = weighing == 0 ? nullptr : &computation.operands[weighing - 1];
  computation.omits_nan_factors =
      problem.nan == Nan::omit && weights != nullptr && weights->role == Role::factor;
  for (const Operation& operation : problem.operations) {
    computation.operations.push_back(spec_of(problem, operation, weights));
    if (problem.reproducible) check_reproducible(operation.op, weights != nullptr);
  }
  for (const OperandSpec& operand : computation.operands) {
    if (operand.role != Role::input || computation.has_user_text()) continue;
    refuse("no operation can use the {}; only an expression or a definition can", operand.noun());
  }
  return computation;
}

const Computation& computation_of_positions() {
  static const Computation computation{.operations = {{}}, .grouping = Grouping::segments};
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
  for (const OperandSpec& operand : computation.operands) {
    text += fmt::format("+{}={}",
                        operand.role == Role::input
                            ? "'" + operand.name + "'"
                            : std::string(role_names.at(static_cast<std::size_t>(operand.role))),
                        name_of(operand.type));
  }
  char separator = ':';
  for (const OperationSpec& spec : computation.operations) {
    text.append(1, separator)
        .append(spec.user && spec.user->is_definition ? "defined" : name_of(spec.op));
    if (spec.user) text += fmt::format("({:016x})", spec.user->digest);
    if (spec.summand) text += fmt::format("({})", name_of(*spec.summand));
    if (!row_of(spec.op).is_exact()) text.append("/").append(name_of(spec.accumulator));
    text.append(">").append(computation.unfinished ? "state" : name_of(spec.output));
    if (spec.rounds) text.append("~");
    if (spec.indices) text.append("+").append(name_of(spec.index_type));
    separator = ',';
  }
  if (const std::optional<MapSpec>& map = computation.map) {
    text.append(":").append(name_of(map->function));
    if (map->user) text += fmt::format("({:016x})", map->user->digest);
    text += fmt::format("/{}>{}", name_of(map->real), name_of(map->output));
    if (computation.has_summands() && !map->statistics.empty())
      text.append("+").append(name_of(map->statistics[0]));
    if (map->has_steady_weight) text += ":steady";
  }
  if (computation.omit_nan || computation.omits_nan_factors) text += ":omit";
  if (computation.reproducible) text += ":reproducible";
  if (computation.grouping != Grouping::axes)
    text += computation.grouping == Grouping::list ? ":list" : ":segments";
  if (computation.takes) text += ":take";
  if (computation.notes_selection) text += ":empty";
  return text;
}

}  // namespace dynreduce

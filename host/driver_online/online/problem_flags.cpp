#include "host/driver_online/online/problem_flags.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {
namespace {

bool is_extreme_op(Op op) { return row_of(op).yield == Yield::extreme; }

/// Whether the result is a value like the input's, rather than a position, a count or a truth.
bool gives_values(Op op) { return !row_of(op).is_exact() || is_extreme_op(op); }

Axes axes_from(const CommandLine& flags) {
  const auto given = flags.find("-R");
  if (!given) return Axes::all();
  if (given->text == "none") return Axes::none();
  if (given->text.empty()) given->refuse_as_not("a list of axes, or none");
  std::vector<int> axes;
  for (const FlagValue& item : given->items()) {
    if (!item.is_integer() || !std::in_range<int>(item.integer())) {
      item.refuse_as_not("an axis; give whole numbers within the rank, or none");
    }
    axes.push_back(static_cast<int>(item.integer()));
  }
  return axes;
}

Op op_from(const FlagValue& value) {
  if (!value.is_integer()) return op_named(value.text);
  if (value.integer() < 0 || value.integer() > static_cast<int>(Op::prod_nonzero)) {
    value.refuse_as_not("an operation; give a code from 0 to 8, or a name");
  }
  return static_cast<Op>(value.integer());
}

Type accumulator_from(const FlagValue& value) {
  constexpr auto codes = std::to_array<std::pair<std::string_view, Type>>({{"0", Type::f16},
                                                                           {"1", Type::f32},
                                                                           {"2", Type::i32},
                                                                           {"3", Type::i8},
                                                                           {"5", Type::bf16},
                                                                           {"6", Type::f64},
                                                                           {"9", Type::i64}});
  for (const auto& [code, type] : codes) {
    if (value.text == code || value.text == name_of(type)) return type;
  }
  value.refuse_as_not("an accumulator type: 0 f16, 1 f32, 2 i32, 3 i8, 5 bf16, 6 f64 or 9 i64");
}

std::optional<Type> accumulator_for(Op op, Type input, const CommandLine& flags) {
  const auto given = flags.find("-C");
  if (!given) return std::nullopt;
  const Type type = accumulator_from(*given);
  if (input == Type::f64 || (input == Type::f16 && is_extreme_op(op))) return std::nullopt;
  if (is_float(input) && !is_float(type)) {
    given->refuse_as_not(
        fmt::format("an accumulator for {}; choose 1 (f32) or 6 (f64)", name_of(input)));
  }
  return type;
}

std::optional<Type> output_type_for(Op op, Type input, const CommandLine& flags) {
  std::optional<Type> named;
  if (const auto given = flags.find("--out-dtype")) named = type_named(given->text);
  if (const auto code = flags.find("-W")) {
    const Type coded = code->integer() == 0 ? Type::f16 : Type::f32;
    if (input == Type::f16 && gives_values(op) && !is_extreme_op(op)) {
      if (named && *named != coded) {
        refuse("-W {} and --out-dtype {} disagree; give one output type", code->text,
               name_of(*named));
      }
      return coded;
    }
  }
  return !named && flags.has("--int8") && gives_values(op) ? Type::i8 : named;
}

bool wants_indices(const CommandLine& flags) {
  const bool writes = flags.has("--output-indices");
  const bool wanted = flags.get("-I", writes ? "1" : "0").choice();
  if (writes && !wanted) refuse("-I 0 and --output-indices disagree; leave one of them out");
  return wanted;
}

Operation operation_for(Op op, Type input, const CommandLine& flags) {
  return {
      .op = op,
      .output_type = output_type_for(op, input, flags),
      .accumulator = accumulator_for(op, input, flags),
      .indices = wants_indices(flags) && is_extreme_op(op),
      .index_type = flags.get("--index-dtype", "i64").choice("i64", "i32") ? Type::i32 : Type::i64,
      .correction = flags.get("--correction", "0").real()};
}

Nan nan_from(const CommandLine& flags, const Problem& problem) {
  const bool omit = flags.get("--nan", "propagate").choice("propagate", "omit");
  const Nan named = omit ? Nan::omit : Nan::propagate;
  const auto code = flags.find("-N");
  if (!code) return named;
  if (code->choice()) {
    if (omit) refuse("-N 1 and --nan omit disagree; leave one of them out");
    return Nan::propagate;
  }
  if (omit || std::ranges::none_of(problem.operations, is_extreme_op, &Operation::op)) return named;
  if (flags.has("--nan")) refuse("-N 0 and --nan propagate disagree; leave one of them out");
  if (is_float(problem.type) &&
      !std::ranges::all_of(problem.operations, is_extreme_op, &Operation::op)) {
    refuse(
        "-N 0 omits NaN for min, max and absmax alone, but operations that share a read share one "
        "policy; give --nan omit or --nan propagate instead");
  }
  return Nan::omit;
}

}  // namespace

std::optional<Type> input_type_from(const CommandLine& flags) {
  std::vector<std::pair<std::string, Type>> named;
  for (const auto& [flag, type] : {std::pair{"--half", Type::f16},
                                   {"--double", Type::f64},
                                   {"--bf16", Type::bf16},
                                   {"--int8", Type::i8}}) {
    if (flags.has(flag)) named.emplace_back(flag, type);
  }
  if (const auto dtype = flags.find("--dtype")) {
    named.emplace_back("--dtype " + dtype->text, type_named(dtype->text));
  }
  for (const auto& [flag, type] : named) {
    if (type != named.front().second) {
      refuse("{} and {} disagree; give one input type", named.front().first, flag);
    }
  }
  return named.empty() ? std::nullopt : std::optional(named.front().second);
}

Problem problem_from(const CommandLine& flags, Type default_type) {
  Problem problem;
  problem.type = input_type_from(flags).value_or(default_type);
  problem.axes = axes_from(flags);
  for (const FlagValue& item : flags.get("-O", "sum").items()) {
    problem.operations.push_back(operation_for(op_from(item), problem.type, flags));
  }
  problem.nan = nan_from(flags, problem);
  problem.ties = flags.get("--ties", "first").choice("first", "last") ? Ties::last : Ties::first;
  problem.reproducible = flags.has("--reproducible");
  problem.static_geometry = flags.has("--static");
  return problem;
}

}  // namespace dynreduce::driver

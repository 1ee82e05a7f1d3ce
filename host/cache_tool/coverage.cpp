#include "host/cache_tool/coverage.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <string_view>
#include <type_traits>

#include "dynreduce/error.hpp"

namespace dynreduce::cache {
namespace {

using Setting = std::function<void(Problem&)>;

std::vector<Operation> operations_named(std::string_view joined) {
  std::vector<Operation> operations;
  for (std::size_t start = 0; start <= joined.size();) {
    const std::size_t end = std::min(joined.find('+', start), joined.size());
    operations.push_back({op_named(joined.substr(start, end - start))});
    start = end + 1;
  }
  return operations;
}

/// The name is that of a transform's built-in function, or of operations.
Problem problem_named(std::string_view name, Type type) {
  for (const Function function : forward_functions) {
    if (function == Function::expression || name != name_of(function)) continue;
    Problem problem{.type = type, .transform = Transform{function}};
    if (function == Function::quantize) problem.transform->output_type = Type::f8e4m3;
    if (function == Function::cross_entropy)
      problem.operands = {{.type = Type::i64, .name = "target"}};
    return problem;
  }
  return {.type = type, .operations = operations_named(name)};
}

/// One setting for each name, which gives that type to a field of every operation.
template <class Field>
std::vector<Setting> type_settings(const std::vector<std::string>& names,
                                   Field Operation::* field) {
  std::vector<Setting> settings;
  settings.reserve(names.size());
  for (const std::string& name : names) {
    settings.emplace_back([field, type = type_named(name)](Problem& problem) {
      for (Operation& operation : problem.operations) operation.*field = type;
      if constexpr (std::is_same_v<Field, std::optional<Type>>) {
        if (problem.transform && field == &Operation::output_type)
          problem.transform->output_type = type;
      }
    });
  }
  return settings;
}

/// One setting for each type of weights or of a factor. A problem has only one of them.
std::vector<Setting> weighing_settings(const Coverage& coverage) {
  std::vector<Setting> settings;
  const auto add = [&](Role role, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      settings.emplace_back([role, type = type_named(name)](Problem& problem) {
        const bool is_norm_weight = problem.transform && role == Role::weights;
        problem.operands.push_back(is_norm_weight ? Operand{.type = type, .name = "weight"}
                                                  : Operand{role, type});
      });
    }
  };
  add(Role::weights, coverage.weight_types);
  add(Role::factor, coverage.factor_types);
  return settings;
}

/// A layer_norm's bias has the type of its weight.
void add_bias(Problem& problem) {
  if (problem.transform && problem.transform->function == Function::layer_norm &&
      !problem.operands.empty()) {
    problem.operands.push_back({.type = problem.operands[0].type, .name = "bias"});
  }
}

void add_mask(Problem& problem) { problem.operands.push_back({Role::where, Type::boolean}); }

void ask_for_indices(Problem& problem) {
  for (Operation& operation : problem.operations) {
    const Op op = operation.op;
    operation.indices = row_of(op).yield == Yield::extreme;
  }
}

/// Adds each problem with one of the settings, wherever the engine accepts that.
void widen(std::vector<Problem>& problems, const std::vector<Setting>& alternatives) {
  const std::size_t present = problems.size();
  for (const Setting& apply : alternatives) {
    bool suits_any = false;
    std::string refusal;
    for (std::size_t i = 0; i < present; ++i) {
      Problem problem = problems[i];
      apply(problem);
      try {
        computation_of(problem);
        problems.push_back(problem);
        suits_any = true;
      } catch (const Error& error) {
        refusal = error.what();
      }
    }
    if (!suits_any) throw Error(Error::Kind::invalid_argument, refusal);
  }
}

}  // namespace

std::vector<Computation> computations_in(const Coverage& coverage) {
  std::vector<Problem> problems;
  for (const std::string& type : coverage.types) {
    for (const std::string& ops : coverage.ops) {
      problems.push_back(problem_named(ops, type_named(type)));
    }
  }
  // The order of operands is part of a kernel. Python and the driver put the mask last.
  widen(problems, weighing_settings(coverage));
  widen(problems, {add_bias});
  if (coverage.masked) widen(problems, {add_mask});
  if (coverage.omit_nan) widen(problems, {[](Problem& problem) { problem.nan = Nan::omit; }});
  if (coverage.reproducible)
    widen(problems, {[](Problem& problem) { problem.reproducible = true; }});
  if (coverage.indices) widen(problems, {ask_for_indices});
  widen(problems, type_settings(coverage.index_types, &Operation::index_type));
  widen(problems, type_settings(coverage.output_types, &Operation::output_type));
  widen(problems, type_settings(coverage.accumulators, &Operation::accumulator));

  std::vector<Computation> computations;
  for (const Problem& problem : problems) {
    const Computation computation = computation_of(problem);
    if (std::ranges::count(computations, computation) == 0) computations.push_back(computation);
  }
  return computations;
}

}  // namespace dynreduce::cache

#include "tooling/coverage.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <string_view>
#include <type_traits>

#include "plan/ahead.hpp"
#include "shards/steps.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce {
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

/// With the arrays that the function cannot do without.
Problem transform_problem(Function function, Type type) {
  const FunctionRow& row = row_of(function);
  Problem problem{.type = type, .transform = Transform{function}};
  if (function == Function::quantize) problem.transform->output_type = Type::f8e4m3;
  if (function == Function::cross_entropy)
    problem.operands = {{.type = Type::i64, .name = "target"}};
  const Type of_statistics = type == Type::f64 ? Type::f64 : Type::f32;
  for (std::size_t i = 0; i < row.saved_inputs; ++i) {
    problem.operands.push_back(
        {.type = i == 0 ? type : of_statistics, .name = std::string(row.inputs.at(i))});
  }
  return problem;
}

/// The step with which python/dynreduce/torch/_batch_norms.py updates the running statistics, for
/// few and for many channels. tests/python/test_warm.py fails if the two part.
std::vector<Problem> running_statistics(Type input, bool reproducible) {
  const Type real = input == Type::f64 ? Type::f64 : Type::f32;
  const auto copy_of = [&](const char* name) {
    return Operation{.op = Op::max, .output_type = real, .expression = name};
  };
  std::vector<Problem> problems;
  for (const i64 channels : {1, 3, 16, 100, 1024, 1 << 14}) {
    problems.push_back({.type = real,
                        .lengths = {channels},
                        .axes = Axes::none(),
                        .operations = {copy_of("x"), copy_of("variance")},
                        .reproducible = reproducible,
                        .operands = {{.type = real, .lengths = {channels}, .name = "variance"}}});
  }
  return problems;
}

constexpr std::string_view batch_norm = "batch_norm";

Problem problem_named(std::string_view name, Type type) {
  if (name == "dot") return {.type = type, .operations = {{}}, .operands = {{Role::factor, type}}};
  if (name == batch_norm) return transform_problem(Function::layer_norm, type);
  std::string others = fmt::format("dot, {}", batch_norm);
  for (const Function function : all_functions) {
    if (function == Function::expression) continue;
    if (name == name_of(function)) return transform_problem(function, type);
    others.append(", ").append(name_of(function));
  }
  try {
    return {.type = type, .operations = operations_named(name)};
  } catch (const Error& error) {
    refuse("{}, or by itself one of {}; a group norm is a layer_norm", error.what(), others);
  }
}

bool is_norm(const Problem& problem) {
  return problem.transform &&
         std::ranges::count(row_of(problem.transform->function).inputs, "weight") > 0;
}

/// Adds the norm with a weight, and if it takes a bias, with both. A backward function then gives
/// their gradients.
void add_with_parameters(std::vector<Problem>& problems, const Problem& norm, Type type) {
  const Function function = norm.transform.value().function;
  const auto with = [&](Problem problem, const std::string& name) {
    const bool is_backward = row_of(function).is_backward();
    if (!is_backward || name == "weight") problem.operands.push_back({.type = type, .name = name});
    Transform& transform = problem.transform.value();
    if (is_backward)
      (name == "weight" ? transform.weight_gradient : transform.bias_gradient).emplace();
    return problem;
  };
  problems.push_back(with(norm, "weight"));
  if (function == Function::rms_norm || function == Function::rms_norm_backward) return;
  problems.push_back(with(with(norm, "weight"), "bias"));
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
        // A norm has been given its weights already.
        if (role != Role::weights || !is_norm(problem)) problem.operands.push_back({role, type});
      });
    }
  };
  add(Role::weights, coverage.weight_types);
  add(Role::factor, coverage.factor_types);
  return settings;
}

/// One setting for each way to group elements but by axes.
std::vector<Setting> grouping_settings(const Coverage& coverage) {
  std::vector<Setting> settings;
  if (coverage.lists) {
    settings.emplace_back([](Problem& problem) {
      if (problem.transform || !problem.operands.empty())
        refuse("a list takes only operations, with no mask and no weights");
      problem.list.emplace();
    });
  }
  for (const bool takes : {false, true}) {
    if (!coverage.segments) break;
    settings.emplace_back([takes](Problem& problem) {
      if (problem.transform) refuse("segments take only operations, and no transform");
      problem.segments = {.offsets = Positions{}};
      if (takes) problem.segments->take.emplace();
    });
  }
  return settings;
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
      try {
        apply(problem);
        computation_of(problem);
        problems.push_back(problem);
        suits_any = true;
      } catch (const Error& error) {
        refusal = error.what();
      }
    }
    if (!suits_any && present > 0) throw Error(Error::Kind::invalid_argument, refusal);
  }
}

}  // namespace

std::vector<Problem> problems_in(const Coverage& coverage) {
  std::vector<Problem> problems = coverage.others;
  for (const std::string& type : coverage.types) {
    for (const std::string& ops : coverage.ops) {
      const Problem problem = problem_named(ops, type_named(type));
      problems.push_back(problem);
      if (!is_norm(problem)) continue;
      add_with_parameters(problems, problem, problem.type);
      for (const std::string& weight : coverage.weight_types)
        add_with_parameters(problems, problem, type_named(weight));
    }
  }
  // The order of operands is part of a kernel. Python and the driver put the mask last.
  widen(problems, weighing_settings(coverage));
  if (coverage.masked) widen(problems, {add_mask});
  if (coverage.omit_nan) widen(problems, {[](Problem& problem) { problem.nan = Nan::omit; }});
  if (coverage.reproducible)
    widen(problems, {[](Problem& problem) { problem.reproducible = true; }});
  if (coverage.indices) widen(problems, {ask_for_indices});
  widen(problems, type_settings(coverage.index_types, &Operation::index_type));
  widen(problems, type_settings(coverage.output_types, &Operation::output_type));
  widen(problems, type_settings(coverage.accumulators, &Operation::accumulator));
  widen(problems, grouping_settings(coverage));
  return problems;
}

std::vector<Signature> kernels_in(const Coverage& coverage, const DeviceInfo& device) {
  const std::vector<Problem> problems = problems_in(coverage);
  std::vector<Signature> signatures =
      kernels_ahead(problems, device, coverage.usual ? Reach::usual : Reach::every_size);
  const auto add = [&](std::vector<Signature> more) {
    std::ranges::move(more, std::back_inserter(signatures));
  };
  for (const Problem& problem : problems) {
    if (coverage.shards && !problem.transform && !problem.list && !problem.segments)
      add(detail::all_shard_signatures(computation_of(problem), device));
  }
  for (const std::string& type : coverage.types) {
    if (std::ranges::count(coverage.ops, batch_norm) == 0) break;
    add(kernels_like(running_statistics(type_named(type), false), device));
    if (coverage.reproducible)
      add(kernels_like(running_statistics(type_named(type), true), device));
  }
  return without_repeats(std::move(signatures));
}

}  // namespace dynreduce

#include "host/cache_tool/coverage.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <string_view>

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

/// One setting for each name, which gives that type to a field of every operation.
template <class Field>
std::vector<Setting> type_settings(const std::vector<std::string>& names,
                                   Field Operation::* field) {
  std::vector<Setting> settings;
  settings.reserve(names.size());
  for (const std::string& name : names) {
    settings.emplace_back([field, type = type_named(name)](Problem& problem) {
      for (Operation& operation : problem.operations) operation.*field = type;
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
        problem.operands.push_back({role, type});
      });
    }
  };
  add(Role::weights, coverage.weight_types);
  add(Role::factor, coverage.factor_types);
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
      problems.push_back({.type = type_named(type), .operations = operations_named(ops)});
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

  std::vector<Computation> computations;
  for (const Problem& problem : problems) {
    const Computation computation = computation_of(problem);
    if (std::ranges::count(computations, computation) == 0) computations.push_back(computation);
  }
  return computations;
}

}  // namespace dynreduce::cache

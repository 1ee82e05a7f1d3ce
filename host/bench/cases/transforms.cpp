#include "host/bench/cases/transforms.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "host/bench/csv.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

/// Every result is verified, so a case may only use an expression that the host can work out too.
constexpr std::string_view unit_length = "x/max(n,1e-12)";
constexpr std::string_view result_binding = ",n=";

std::string_view before_brackets(std::string_view text) { return text.substr(0, text.find('(')); }

bool is_function(std::string_view name) {
  return std::ranges::any_of(all_functions, [&](Function each) { return name_of(each) == name; });
}

std::vector<i64> dense_strides_like(const Problem& problem) {
  // No strides mean row-major order for both, and a wrong number of them is refused later.
  if (problem.strides.size() != problem.lengths.size()) return {};
  // This refuses lengths and strides that would overflow below.
  checked({.lengths = problem.lengths, .strides = problem.strides, .operations = {{}}});
  std::vector<std::size_t> inner_first(problem.lengths.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  std::ranges::stable_sort(inner_first, {},
                           [&](std::size_t axis) { return std::abs(problem.strides[axis]); });
  std::vector<i64> strides(inner_first.size());
  i64 stride = 1;
  for (const std::size_t axis : inner_first) {
    strides[axis] = stride;
    stride *= problem.lengths[axis];
  }
  return strides;
}

}  // namespace

bool names_transform(std::string_view text) {
  if (is_function(before_brackets(text))) return true;
  for (const std::string_view item : split(text, ',')) {
    const std::string_view name = before_brackets(item);
    if (is_function(name)) refuse("the transform {} must stand alone in the column op", name);
    try {
      op_named(name);
    } catch (const Error& error) {
      std::vector<std::string_view> names(all_functions.size());
      std::ranges::transform(all_functions, names.begin(),
                             [](Function each) { return name_of(each); });
      refuse("{}; the functions are {}", error.what(), joined(names, ", "));
    }
  }
  return false;
}

void set_transform(Problem& problem, std::string_view text) {
  const std::string_view name = before_brackets(text);
  const bool has_brackets = name.size() < text.size();
  if (has_brackets && !text.ends_with(')')) refuse("'{}' must end with its closing bracket", text);
  std::string argument(has_brackets ? text.substr(name.size() + 1, text.size() - name.size() - 2)
                                    : "");
  std::erase(argument, ' ');

  Transform transform{function_named(name)};
  if (transform.function == Function::expression) {
    const std::string start = fmt::format("{}{}", unit_length, result_binding);
    if (!argument.starts_with(start)) {
      refuse("the benchmark cannot verify '{}'; it knows transform({}OPERATION)", text, start);
    }
    transform.expression = unit_length;
    transform.results = {"n"};
    problem.operations = {{op_named(argument.substr(start.size()))}};
  } else if (!argument.empty()) {
    transform.output_type = type_named(argument);
  }
  if (row_of(transform.function).maps_elements) transform.strides = dense_strides_like(problem);
  problem.transform = std::move(transform);
}

void want_parameter_gradients(Problem& problem) {
  const auto weight = std::ranges::find(problem.operands, "weight", &Operand::name);
  if (!problem.transform || weight == problem.operands.end()) return;
  const FunctionRow& row = row_of(problem.transform->function);
  if (row.sums_products) problem.transform->weight_gradient = weight->lengths;
  if (row.sums_gradients) problem.transform->bias_gradient = weight->lengths;
}

std::string transform_text(const Problem& problem) {
  const Transform& transform = problem.transform.value();
  const std::string_view name = name_of(transform.function);
  if (transform.function == Function::expression) {
    return fmt::format("{}({}{}{})", name, transform.expression, result_binding,
                       name_of(problem.operations.front().op));
  }
  if (transform.output_type) return fmt::format("{}({})", name, name_of(*transform.output_type));
  return std::string(name);
}

reference::MapExpression host_map(const Transform& transform) {
  if (transform.expression.empty()) return {};
  return [](std::span<const double> arrays, std::span<const double> results) {
    return arrays[0] / std::max(results[0], 1e-12);
  };
}

}  // namespace dynreduce::bench

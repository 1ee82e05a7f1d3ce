#include "host/bench/cases/operands.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "host/bench/csv.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

const std::map<std::string_view, Role> roles{
    {"where", Role::where}, {"weights", Role::weights}, {"factor", Role::factor},
    {"y", Role::input},     {"z", Role::input},         {"weight", Role::input},
    {"bias", Role::input},  {"target", Role::input},    {"x", Role::input},
    {"mean", Role::input},  {"rstd", Role::input}};

/// Every result is verified, so a case may only use those that the host can work out too.
const std::map<std::string_view, double (*)(double, double, double)> expressions{
    {"x*x", [](double x, double, double) { return x * x; }},
    {"x*y", [](double x, double y, double) { return x * y; }},
    {"y*y", [](double, double y, double) { return y * y; }},
    {"x-y", [](double x, double y, double) { return x - y; }},
    {"(x-y)*(x-y)", [](double x, double y, double) { return (x - y) * (x - y); }},
    {"x*(y-z)", [](double x, double y, double z) { return x * (y - z); }}};

std::string keys_of(const auto& table) {
  std::vector<std::string_view> keys;
  keys.reserve(table.size());
  for (const auto& entry : table) keys.push_back(entry.first);
  return joined(keys, ", ");
}

Operand operand_named(std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::size_t colon = text.find(':');
  const auto role = roles.find(text.substr(0, equals));
  if (role == roles.end() || colon == std::string_view::npos || colon < equals) {
    refuse(
        "'{}' is not an operand; write NAME=TYPE:LENGTHS as in y=f32:64x1, with one of the names "
        "{}",
        text, keys_of(roles));
  }
  Operand operand{role->second, type_named(text.substr(equals + 1, colon - equals - 1))};
  if (operand.role == Role::input) operand.name = role->first;
  for (const std::string_view length : split(text.substr(colon + 1), 'x')) {
    operand.lengths.push_back(whole_number<std::int64_t>(length, "operands"));
  }
  return operand;
}

Operation operation_named(std::string_view text) {
  const std::size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')')) return {op_named(text)};
  std::string expression(text.substr(open + 1, text.size() - open - 2));
  std::erase(expression, ' ');
  if (!expressions.contains(expression)) {
    refuse("the benchmark cannot verify the expression '{}'; it knows {}", expression,
           keys_of(expressions));
  }
  return {.op = op_named(text.substr(0, open)), .expression = expression};
}

std::size_t array_named(const Problem& problem, std::string_view name) {
  const auto found = std::ranges::find(problem.operands, name, &Operand::name);
  return found == problem.operands.end() ? 0 : 1 + (found - problem.operands.begin());
}

}  // namespace

std::vector<Operand> operands_named(std::string_view text) {
  std::vector<Operand> operands;
  for (const std::string_view item : split(text, ' ')) {
    if (!item.empty()) operands.push_back(operand_named(item));
  }
  return operands;
}

std::string text_of(const std::vector<Operand>& operands) {
  std::vector<std::string> items;
  for (const Operand& operand : operands) {
    const auto has_role = [&](const auto& entry) { return entry.second == operand.role; };
    const std::string_view name =
        operand.name.empty() ? std::ranges::find_if(roles, has_role)->first : operand.name;
    items.push_back(
        fmt::format("{}={}:{}", name, name_of(operand.type), joined(operand.lengths, "x")));
  }
  return joined(items, " ");
}

std::vector<Operation> operations_named(std::string_view names) {
  std::vector<Operation> operations;
  for (const std::string_view name : split(names, ',')) operations.push_back(operation_named(name));
  return operations;
}

std::string text_of(const std::vector<Operation>& operations) {
  std::vector<std::string> items;
  for (const Operation& operation : operations) {
    std::string& item = items.emplace_back(name_of(operation.op));
    if (!operation.expression.empty()) item += "(" + operation.expression + ")";
  }
  return joined(items);
}

reference::Expression host_expression(const Problem& problem, const Operation& operation) {
  if (operation.expression.empty()) return {};
  return [function = expressions.at(operation.expression), y = array_named(problem, "y"),
          z = array_named(problem, "z")](std::span<const double> arrays) {
    return function(arrays[0], arrays[y], arrays[z]);
  };
}

}  // namespace dynreduce::bench

// A user's map may give whatever it gives for results that the reductions' rules allow.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "formats.hpp"
#include "function_rules.hpp"
#include "ledger.hpp"

namespace dynreduce::reference {
namespace {

/// A result as the map sees it, which is as its output would hold it.
double as_seen(const Rules& rules, const Expectation& expected, double value) {
  std::uint64_t element = 0;
  const bool is_integer = holds_wholes(rules.output) && rules.output != Type::boolean;
  if (expected.whole || (is_integer && expected.whole_part)) {
    store_whole(rules.output, expected.whole.value_or(expected.whole_part.value_or(0)), &element);
  } else {
    const bool rounds = is_integer && rules.rounds_to_nearest;
    store_real(rules.output, rounds ? std::nearbyint(value) : value, &element);
  }
  return load_real(rules.output, &element);
}

class ExpressionRule final : public FunctionRule {
 public:
  ExpressionRule(const Problem& problem, const TransformOutcome& outcome)
      : outcome_(outcome),
        precision_(arithmetic_of(problem)),
        gives_wholes_(holds_wholes(output_type(problem))),
        arrays_(1 + problem.operands.size()) {
    if (!outcome.expression) throw std::invalid_argument("the map's host function is missing");
    for (std::size_t i = 0; i < problem.operations.size(); ++i) {
      Operation operation = problem.operations[i];
      const auto& own = outcome.operation_expressions;
      const Expression expression = i < own.size() ? own[i] : Expression();
      if (!operation.definition.empty() || operation.expression.empty() != !expression) {
        throw std::invalid_argument("an operation's text lacks its equivalent on the host");
      }
      const bool widens = precision_.type == Type::f64 && !holds_wholes(problem.type);
      if (widens) operation.accumulator = Type::f64;
      Rules& rules =
          rules_.emplace_back(problem, operation, output_type(problem, i + 1), expression);
      if (widens && expression) rules.value = Type::f64;
      ledgers_.push_back(make_ledger(rules));
    }
  }

  void study(Row& row) override {
    for (const auto& ledger : ledgers_) ledger->reset(1);
    row.each_tile([&](const Tile& tile) {
      for (const auto& ledger : ledgers_) ledger->add(tile);
    });
    corners_.assign(1, {});
    for (std::size_t i = 0; i < ledgers_.size(); ++i) {
      const Expectation expected = statistic(i);
      corners_[0].push_back(as_seen(rules_[i], expected, expected.best));
    }
    for (std::size_t i = 0; i < ledgers_.size(); ++i) {
      const Expectation expected = statistic(i);
      if (!(expected.low < expected.high)) continue;
      for (std::size_t corner = 0, known = corners_.size(); corner < known; ++corner) {
        for (const double end : {expected.low, expected.high}) {
          corners_.push_back(corners_[corner]);
          corners_.back()[i] = as_seen(rules_[i], expected, end);
        }
      }
    }
  }

  [[nodiscard]] Expectation result(const RowElement& element) const override {
    if (!element.present) return Expectation::exactly(0);
    std::array<double, 1 + max_operands> values{};
    std::ranges::copy(element.values, values.begin());
    const std::span<const double> arrays(values.data(), arrays_);
    Expectation expected{.best = outcome_.expression(arrays, corners_[0]),
                         .low = not_a_number,
                         .high = not_a_number};
    for (const std::vector<double>& results : corners_) {
      const double value = outcome_.expression(arrays, results);
      const double error = error_of(value);
      expected.or_nan |= std::isnan(value);
      expected.low = std::fmin(expected.low, value - error);
      expected.high = std::fmax(expected.high, value + error);
    }
    return expected;
  }

  [[nodiscard]] Expectation statistic(std::size_t number) const override {
    return ledgers_.at(number)->result(0);
  }

 private:
  [[nodiscard]] double error_of(double value) const {
    // With any error, a truncated whole number could pass for its neighbour.
    if (!std::isfinite(value) || (gives_wholes_ && value == std::trunc(value))) return 0;
    return precision_.sum_error * std::abs(value) + outcome_.cancellation +
           static_cast<double>(underflow_error(precision_));
  }

  const TransformOutcome& outcome_;
  Precision precision_;
  bool gives_wholes_;
  std::size_t arrays_;
  std::vector<Rules> rules_;
  std::vector<std::unique_ptr<Ledger>> ledgers_;
  /// Every choice of each result's best value or an end of its interval. The first has the best.
  std::vector<std::vector<double>> corners_;
};

}  // namespace

std::unique_ptr<FunctionRule> make_expression_rule(const Problem& problem,
                                                   const TransformOutcome& outcome) {
  return std::make_unique<ExpressionRule>(problem, outcome);
}

}  // namespace dynreduce::reference

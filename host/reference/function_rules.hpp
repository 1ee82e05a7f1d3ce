// The results that the accuracy rules allow for each function of a transform.
#pragma once

#include <cmath>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "expectation.hpp"
#include "rows.hpp"
#include "transforms.hpp"

namespace dynreduce::reference {

class FunctionRule {
 public:
  virtual ~FunctionRule() = default;

  /// The other two then answer for this row.
  virtual void study(Row& row) = 0;
  [[nodiscard]] virtual Expectation result(const RowElement& element) const = 0;
  /// They are counted from 0. The first of cross_entropy is its loss.
  [[nodiscard]] virtual Expectation statistic(std::size_t number) const = 0;
};

/// The precision in which a transform computes.
Precision arithmetic_of(const Problem& problem);

/// What may be lost to underflow: four of the smallest subnormal.
inline Precise underflow_error(const Precision& precision) {
  return Precise{precision.smallest_normal} * precision.rounding * 8;
}

/// What the rules of all built-in functions need.
class BuiltInRule : public FunctionRule {
 public:
  explicit BuiltInRule(Rules rules) : rules_(std::move(rules)) {}

 protected:
  [[nodiscard]] const Rules& rules() const { return rules_; }
  [[nodiscard]] Precise accuracy() const { return rules_.precision.sum_error; }
  [[nodiscard]] Precise underflow() const { return underflow_error(rules_.precision); }

  [[nodiscard]] Expectation around(Precise best, Precise error) const {
    if (!std::isfinite(best)) return Expectation::exactly(static_cast<double>(best));
    return rules_.between(best - error, best, best + error);
  }

 private:
  Rules rules_;
};

/// Its number among the arrays, or 0 where there is none.
std::size_t array_named(const Problem& problem, std::string_view name);

/// `rules` are those of the problem's first output.
std::unique_ptr<FunctionRule> make_function_rule(const Problem& problem, const Rules& rules);

/// With `for_parameters`, the problem's axes are those along which a weight or a bias is broadcast,
/// and the statistics are their gradients.
std::unique_ptr<FunctionRule> make_backward_rule(const Problem& problem, const Rules& rules,
                                                 bool for_parameters);

std::unique_ptr<FunctionRule> make_expression_rule(const Problem& problem,
                                                   const TransformOutcome& outcome);

}  // namespace dynreduce::reference

// The results that the accuracy rules allow for each function of a transform.
#pragma once

#include <cstddef>
#include <memory>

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

/// `rules` are those of the problem's first output.
std::unique_ptr<FunctionRule> make_function_rule(const Problem& problem, const Rules& rules);

std::unique_ptr<FunctionRule> make_expression_rule(const Problem& problem,
                                                   const TransformOutcome& outcome);

}  // namespace dynreduce::reference

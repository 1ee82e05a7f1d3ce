// Checks the outputs of any problem against a plain reduction in higher precision, which shares no
// code with the kernels or the planner.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dynreduce/problem.hpp"

namespace dynreduce::reference {

/// What an operation's expression gives for one element of the input and of each operand.
using Expression = std::function<double(std::span<const double>)>;

/// What one operation wrote, in host memory. Each pointer is to the element whose indices are all
/// zero, in a tensor with the problem's output strides or index strides.
struct Outcome {
  const void* values = nullptr;
  /// Only for an operation that asks for indices.
  const void* indices = nullptr;
  double alpha = 1;
  double beta = 0;
  /// What the values were before the run. Needed unless beta is 0.
  const void* earlier_values = nullptr;

  /// Optional. They receive the reference's own results, in the types and strides of the above.
  void* expected_values = nullptr;
  void* expected_indices = nullptr;

  /// Needed if the operation has an expression, whose value must be a float.
  Expression expression{};
};

struct Mismatch {
  /// The row-major position among the outputs.
  std::int64_t position = 0;
  std::string expected;
  std::string actual;
};

/// On one operation. Differences are from the reference's result in the output's type; equal
/// infinities, and two NaNs, differ by 0.
struct Verdict {
  double total_difference = 0;
  double largest_difference = 0;
  double expected_at_largest = 0;
  double actual_at_largest = 0;

  /// The values that the accuracy rules do not allow. Those of argmin and argmax count as values.
  std::int64_t wrong_values = 0;
  std::int64_t wrong_indices = 0;
  std::optional<Mismatch> first_wrong_value;
  std::optional<Mismatch> first_wrong_index;

  [[nodiscard]] bool passed() const { return wrong_values == 0 && wrong_indices == 0; }
};

/// Takes one Outcome for each operation of a problem that the library accepts, and gives a Verdict
/// for each. `input` and `operands` are the elements whose indices are all zero. It uses all
/// hardware threads, and no memory that grows with the problem.
///
/// With segments, `operands` ends with the offsets and `take`. With a list, it has the tensors.
std::vector<Verdict> verify(const Problem& problem, const void* input,
                            std::span<const Outcome> outcomes,
                            std::span<const void* const> operands = {});

/// Such as "2 wrong values, the first at output 7 (expected 1.5, got 3)". Empty if it passed.
std::string failure_text(const Verdict& verdict);

}  // namespace dynreduce::reference

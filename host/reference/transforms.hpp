// Checks a transform's result and statistics against plain loops in higher precision, which share
// no code with the kernels or the planner.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "dynreduce/problem.hpp"
#include "verify.hpp"

namespace dynreduce::reference {

/// What a transform's expression gives for one element of the input and of each operand, and the
/// results of that element's reduction.
using MapExpression =
    std::function<double(std::span<const double> arrays, std::span<const double> results)>;

/// What a run wrote, in host memory.
struct TransformOutcome {
  /// As in the run: the result, and then any statistics, of which null ones are passed over. Each
  /// pointer is to the element whose indices are all zero.
  std::vector<const void*> outputs{};

  // The rest is for Function::expression. For a definition, describe an operation that equals it.

  /// It is tried with each result at both ends of what the rules allow for that.
  MapExpression expression{};
  /// For each operation that has an expression of its own, at that operation's number.
  std::vector<Expression> operation_expressions{};
  /// An absolute error to allow besides, where the expression subtracts numbers that it has
  /// rounded.
  double cancellation = 0;
};

/// Which reductions to check. A sample has the first, the last, and others spread between them.
struct Sample {
  std::int64_t reductions = std::numeric_limits<std::int64_t>::max();
  std::uint64_t seed = 0;
};

/// Says what is wrong with the outcome of a transform that the library accepts, such as "result: 2
/// wrong, the first at element 7 of reduction 0 (expected 0.5, got 1)". Empty if nothing is.
/// `input` and `operands` are the elements whose indices are all zero, as they were before the run.
/// It uses all hardware threads, and no memory that grows with the problem.
std::string verify_transform(const Problem& problem, const void* input,
                             const TransformOutcome& outcome,
                             std::span<const void* const> operands = {}, Sample sample = {});

}  // namespace dynreduce::reference

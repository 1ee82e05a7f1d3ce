// How a case file names operands and expressions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dynreduce/problem.hpp"
#include "host/reference/verify.hpp"

namespace dynreduce::bench {

/// Such as "y=f32:128 where=bool:512x1". The other names are z, weights and factor, and for
/// transforms weight, bias, target, x, mean and rstd.
std::vector<Operand> operands_named(std::string_view text);
std::string text_of(const std::vector<Operand>& operands);

/// Such as "min,max" or "norm2(x-y)".
std::vector<Operation> operations_named(std::string_view names);
std::string text_of(const std::vector<Operation>& operations);

/// The operation's expression as the reference takes it, or nothing if it has none.
reference::Expression host_expression(const Problem& problem, const Operation& operation);

}  // namespace dynreduce::bench

// What the backward functions add to a transform: saved arrays, sums of their own, and the
// gradients of a weight and a bias.
#pragma once

#include <vector>

#include "core/function_table.hpp"
#include "core/reduction.hpp"

namespace dynreduce {

/// Refuses the gradient of a parameter that the function does not have.
void check_wanted_gradients(const Transform& transform);

/// `real` follows from the arrays that are read.
MapSpec backward_map(const Problem& problem, const std::vector<OperandSpec>& operands, Type real);

/// The operations of a backward function's reduction.
std::vector<OperationSpec> backward_sums(const FunctionRow& row, Type real);

OperationSpec sum_of(Summand summand, Type real, Type output);

/// Checks the shapes of the saved statistics and of the wanted gradients, and notes the latter. The
/// reduction's axes must be complete.
void place_gradients(Reduction& reduction, const Problem& problem);

/// The number of a backward function's `x` or `y`, or else 0.
std::size_t saved_array(const Computation& computation);

/// Whether it is that array or the input, which are expected to be as large as the result.
bool is_full_size(const Computation& computation, std::size_t array);

/// Whether a backward function's array has one value for each reduction.
bool is_steady(const Computation& computation, std::size_t array);

}  // namespace dynreduce

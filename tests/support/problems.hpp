// Random problems. What is computed is drawn apart from the shape, since only it costs a compile.
#pragma once

#include <string>
#include <vector>

#include "dynreduce/problem.hpp"
#include "support/random.hpp"

namespace dynreduce::test {

/// This many neighbouring numbers give every operation with every input type.
inline constexpr int computations_per_cycle = 51;

/// A problem without a shape: up to `most_operations` operations, with random output types,
/// accumulators and NaN policy.
Problem numbered_computation(int number, std::size_t most_operations = max_operations);

/// Their product is about `elements`. They favour the lengths at which kernels change course.
std::vector<i64> random_lengths(Random& random, std::size_t rank, i64 elements);

/// Any subset, in any order, some counted from the end.
Axes random_axes(Random& random, std::size_t rank);

/// Transposed, sliced and flipped. With `may_overlap`, also broadcast and overlapping.
std::vector<i64> random_strides(Random& random, const std::vector<i64>& lengths, bool may_overlap);

/// Drops some axes to a length of 1, and perhaps those at the front altogether.
void broadcast_randomly(Random& random, std::vector<i64>& lengths, std::vector<i64>& strides);

/// The computation with a random shape, layout, tie rule and correction. Each operand
/// is broadcast along some axes or none, and often lies like the input.
Problem with_random_shape(Random& random, Problem computation, i64 most_elements);

std::string text_of(const Problem& problem);

}  // namespace dynreduce::test

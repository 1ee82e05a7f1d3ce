// Random transforms. As for reductions, what is computed is drawn apart from the shape.
#pragma once

#include <vector>

#include "dynreduce/problem.hpp"
#include "support/random.hpp"

namespace dynreduce::test {

/// Problems without a shape. Between them they have every function, every size of element in each
/// array, and every kind of user's text. The commonest come first.
std::vector<Problem> transform_computations();

/// Of random types, in either mode. Odd numbers give an expression after three random operations.
Problem numbered_transform(int number);

/// With random lengths, axes, strides of each array, eps and ignored target. The result and the
/// operands mostly lie like the input, since the tuned kernels need that.
Problem with_random_transform_shape(Random& random, Problem computation, i64 most_elements);

/// Gives a problem that has its lengths, strides and axes all the rest of a shape.
void shape_other_arrays(Random& random, Problem& problem, bool input_may_overlap);

}  // namespace dynreduce::test

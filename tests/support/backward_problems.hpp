// Random backward functions. Their saved arrays must suit each other, and so are drawn apart.
#pragma once

#include <vector>

#include "support/trial.hpp"

namespace dynreduce::test {

/// Between them they have every function, size of element and way to a parameter's gradient. A
/// weight without axes is the same all along a reduction, and one with an axis is not. The
/// commonest come first.
std::vector<Problem> backward_computations();

/// For one of those, once it has its lengths, strides and axes, and the result its strides.
void shape_saved_arrays(Random& random, Problem& problem);

/// For a blank trial. No sum overflows, whatever the size of x.
void fill_backward_trial(Random& random, Trial& trial);

}  // namespace dynreduce::test

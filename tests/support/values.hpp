#pragma once

#include <string>

#include "dynreduce/problem.hpp"
#include "support/host_tensor.hpp"
#include "support/random.hpp"

namespace dynreduce::test {

/// Fills the elements with one random kind of data, and returns the kind's name. Special values are
/// often so few that only some of the `outputs` meet one.
std::string fill_randomly(Random& random, HostTensor& tensor, i64 outputs);

/// Likewise, but only with the kinds that strain the range or the digits of the type.
std::string fill_from_the_ends(Random& random, HostTensor& tensor);

/// Masks of every density. Weights are seldom negative, which would hide all else of a variance.
std::string fill_operand(Random& random, Role role, HostTensor& tensor, i64 outputs);

}  // namespace dynreduce::test

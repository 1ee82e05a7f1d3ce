#pragma once

#include <string>

#include "support/host_tensor.hpp"
#include "support/random.hpp"

namespace dynreduce::test {

/// Fills the elements with one random kind of data, and returns the kind's name. Special values are
/// often so few that only some of the `outputs` meet one.
std::string fill_randomly(Random& random, HostTensor& tensor, i64 outputs);

}  // namespace dynreduce::test

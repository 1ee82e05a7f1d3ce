// Hands a timed call's arrays to the reference.
#pragma once

#include <span>
#include <string>

#include "dynreduce/problem.hpp"

namespace dynreduce::bench {

/// What is wrong with the outputs, or nothing. All arrays are in host memory. Of a large transform,
/// only a sample of the reductions is checked, each with all its elements.
std::string faults_in(const Problem& problem, const void* input,
                      std::span<const void* const> operands, std::span<const void* const> outputs);

}  // namespace dynreduce::bench

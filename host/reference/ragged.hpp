// What verify() does for problems with segments or a list. Each output is checked as the plain
// reduction of its own elements.
#pragma once

#include <span>
#include <vector>

#include "verify.hpp"

namespace dynreduce::reference {

/// `operands` ends with the offsets and `take`. Entries beyond their range are clamped, and offsets
/// must not fall.
std::vector<Verdict> verify_segments(const Problem& problem, const void* input,
                                     std::span<const Outcome> outcomes,
                                     std::span<const void* const> operands);

std::vector<Verdict> verify_list(const Problem& problem, std::span<const Outcome> outcomes,
                                 std::span<const void* const> tensors);

}  // namespace dynreduce::reference

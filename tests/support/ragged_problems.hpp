// Random problems with segments or a list, and the contents of their offsets and `take`.
#pragma once

#include <string>
#include <vector>

#include "support/trial.hpp"

namespace dynreduce::test {

/// A computation has segments with `take` or without, or a list. The types of that list's tensors
/// are those to draw from.
Problem with_random_ragged_shape(Random& random, Problem computation, i64 most_elements);

/// Those that follow the operands in a run: the offsets and `take`, or a list's tensors.
std::vector<Operand> ragged_arrays_of(const Problem& problem);

/// Fills those with valid contents, and returns the name of the mix of lengths.
std::string fill_ragged_arrays(Random& random, Trial& trial);

HostTensor& offsets_in(Trial& trial);
HostTensor& take_in(Trial& trial);
i64 entry_of(const HostTensor& positions, i64 number);
void set_entry(HostTensor& positions, i64 number, i64 value);

std::string ragged_text(const Problem& problem);

}  // namespace dynreduce::test

// The parts of a Trial that only a transform has.
#pragma once

#include <string>
#include <vector>

#include "core/reduction.hpp"
#include "support/trial.hpp"

namespace dynreduce::test {

/// Where one element of a transform lies. Offsets count elements.
struct ElementPlace {
  /// In the input and each operand, and then in the result.
  PerArray<i64> offsets{};
  /// The offset of its reduction's statistics.
  i64 statistics = 0;
  /// Among the elements of its reduction.
  i64 position = 0;
};

std::vector<ElementPlace> element_places(const Problem& problem);

/// With random alignments and data. Some are in place, and some leave statistics out.
Trial random_transform_trial(Random& random, const Problem& problem);

/// Makes a filled trial run in place, if its problem allows that.
void try_in_place(Trial& trial);

/// Empty if the reference accepts the values, and equal elements of a softmax have equal results.
std::string faults_of_transform(const Trial& trial, const std::vector<HostOutput>& results);

}  // namespace dynreduce::test

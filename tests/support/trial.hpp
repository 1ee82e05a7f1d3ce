// A problem with its data, and the check of what a run did to the outputs.
#pragma once

#include <string>
#include <vector>

#include "dynreduce/problem.hpp"
#include "support/host_tensor.hpp"
#include "support/random.hpp"

namespace dynreduce::test {

struct HostOutput {
  HostTensor values;
  HostTensor indices;
  double alpha = 1;
  double beta = 0;
  std::vector<double> parameters;
  std::vector<i64> whole_parameters;
};

struct Trial {
  Problem problem;
  /// It ends where its allocation does.
  HostTensor input;
  /// As they are before the run, with guard bytes around them. One without bytes is passed as null.
  std::vector<HostOutput> outputs;
  std::string data_kind;
  /// They end with any offsets and `take`. For a list, they are its tensors.
  std::vector<HostTensor> operands{};
  /// Whether the run reads the input from the first output, which starts with the same elements.
  bool in_place = false;
};

/// With random alignments and no scales. The caller fills the arrays.
Trial blank_trial(Random& random, const Problem& problem);

/// With random alignments, data and scales.
Trial random_trial(Random& random, const Problem& problem);

/// Empty if every result is right and no other byte has changed.
std::string faults_of(const Trial& trial, const std::vector<HostOutput>& results);

/// Empty if no byte outside the results has changed.
std::string stray_writes_of(const Trial& trial, const std::vector<HostOutput>& results);

std::string text_of(const Trial& trial);

}  // namespace dynreduce::test

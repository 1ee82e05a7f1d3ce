#pragma once

#include <string>
#include <vector>

#include "tooling/vocabulary.hpp"

namespace dynreduce::cache {

/// What a built database is to serve, as the command line names it.
struct Coverage {
  /// Operations joined by '+' share one read of the input.
  std::vector<std::string> ops;
  std::vector<std::string> types;

  // Each of these adds to the defaults, in every combination, for the operations that it suits.
  std::vector<std::string> output_types;
  std::vector<std::string> accumulators;
  std::vector<std::string> index_types;
  std::vector<std::string> weight_types;
  std::vector<std::string> factor_types;
  bool masked = false;
  bool omit_nan = false;
  bool indices = false;
  bool reproducible = false;
  /// Adds the three steps of sharded reductions.
  bool shards = false;
};

/// Refuses an unknown name, and a setting that suits none of the operations and types.
std::vector<Computation> computations_in(const Coverage& coverage);

}  // namespace dynreduce::cache

// Choosing kernels by the names of operations and types, for `dynreduce-cache build`, the wheel and
// Python's `warm`.
#pragma once

#include <string>
#include <vector>

#include "core/device_info.hpp"
#include "core/signature.hpp"
#include "dynreduce/problem.hpp"

namespace dynreduce {

struct Coverage {
  /// Operations, a transform's built-in functions, dot or batch_norm. Operations joined by '+'
  /// share one read of the input.
  std::vector<std::string> ops{};
  std::vector<std::string> types{};
  /// Further problems, for what has no name, such as a user's text.
  std::vector<Problem> others{};

  // Each of these adds to the defaults, in every combination, for the operations that it suits.
  std::vector<std::string> output_types{};
  std::vector<std::string> accumulators{};
  std::vector<std::string> index_types{};
  std::vector<std::string> weight_types{};
  std::vector<std::string> factor_types{};
  bool masked = false;
  bool omit_nan = false;
  bool indices = false;
  bool reproducible = false;
  bool lists = false;
  /// With offsets, with `take`, and with both.
  bool segments = false;
  /// Adds the three steps of sharded reductions.
  bool shards = false;

  /// Leaves out what Reach::usual does.
  bool usual = false;
};

/// They have no shapes. Refuses an unknown name, and a setting that suits none of them.
std::vector<Problem> problems_in(const Coverage& coverage);

/// Every kernel that those can need on the device, at any shape, and none twice.
std::vector<Signature> kernels_in(const Coverage& coverage, const DeviceInfo& device);

}  // namespace dynreduce

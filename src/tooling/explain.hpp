// Why the planner chose what it did. None of it needs a device.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.hpp"
#include "core/reduction.hpp"

namespace dynreduce {

struct SolverStanding {
  std::string_view solver;
  /// Its best choice and whether that won, or why it has none.
  std::string text;
};

/// One for each solver of the device; none if the output is empty.
std::vector<SolverStanding> standings_of(const Reduction& reduction, const DeviceInfo& device);

/// The layout, the standings and the launches, as lines of text. It compiles a GPU's kernels to
/// show their resources, and says so where it cannot.
std::string explain(const Reduction& reduction, const DeviceInfo& device, const Compiler& compiler);

}  // namespace dynreduce

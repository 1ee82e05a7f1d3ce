// Which of the solvers' choices for a case are worth timing, and their rows in a CSV file.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "host/bench/cases/cases.hpp"
#include "tooling/candidates.hpp"

namespace dynreduce::bench {

struct ChoiceOptions {
  bool exhaustive = false;
  /// Beside the planner's own, a case gets this many choices with the lowest estimates,
  int best = std::numeric_limits<int>::max();
  /// and this many of the others, drawn with the seed.
  int others = 0;
  std::uint64_t seed = 1;
};

/// The planner's own comes first.
std::vector<Candidate> candidates_to_time(const Case& bench_case, const DeviceInfo& device,
                                          const ChoiceOptions& options);

bool are_same(const Candidate& a, const Candidate& b);

/// Without its times.
Row choice_row(const Case& bench_case, const DeviceInfo& device, const Candidate& candidate,
               bool planned);

}  // namespace dynreduce::bench

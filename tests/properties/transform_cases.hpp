// Pairs the kernels of transforms with computations. Each pair costs a compile, so they are dealt
// out and not crossed.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "support/rig.hpp"

namespace dynreduce::test {

struct TransformCase {
  Problem computation;
  Focus focus;
};

/// Goes round the kernels that the solvers list, and gives each the least used computation that
/// has it. It returns `count` cases, or one for each kernel if that is more.
std::vector<TransformCase> deal_cases(const std::vector<Problem>& computations,
                                      const DeviceInfo& device, int count);

/// The planner chooses a first stage by the shape, so random shapes would compile dozens of kernels
/// that the tests of reductions already cover. This admits the first few that it meets.
class FirstStageBudget {
 public:
  explicit FirstStageBudget(std::size_t kernels) : most_(kernels) {}

  bool admits(const Schedule& schedule);

 private:
  std::size_t most_;
  std::vector<Signature> admitted_;
};

/// Random shapes for one case, each with its seed. They do not depend on DYNREDUCE_TEST_SEED.
std::vector<std::pair<std::uint64_t, Forced>> draw_series(const Rig& rig, const TransformCase& each,
                                                          int series, int rounds,
                                                          std::size_t first_stages);

}  // namespace dynreduce::test

// The frame of the tests that run on every device.
//
//   DYNREDUCE_TEST_FULL=1      gives every target the kernels and rounds of a real GPU
//   DYNREDUCE_TEST_ROUNDS=10   multiplies the number of random rounds; a fraction shortens them
//   DYNREDUCE_TEST_SEED=7003   runs only the round that a failure has named
//   DYNREDUCE_TEST_LARGE=1     adds the tests that need 7 GB
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/full_run.hpp"
#include "support/rig.hpp"
#include "support/trial.hpp"

namespace dynreduce::test {

/// A test's share of the work on one target. Each is a test of its own, so that they run at once.
struct Share {
  std::string target;
  int number = 0;
  int of = 1;
  bool needs_full_run = false;
};
void PrintTo(const Share& share, std::ostream* text);

/// For the CPU, for each simulated GPU, and for each real one. The CPU's general path has one too
/// in a full run, and in any run if the last argument is this constant.
inline constexpr bool with_general_path = true;
std::vector<Share> shares(int on_cpu, int in_simulation, int on_gpu, bool always_general = false);

#define DYNREDUCE_RUN_ON(Suite, ...)                                        \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(shares(__VA_ARGS__)), \
                           testing::PrintToStringParamName())

/// A count of rounds, after DYNREDUCE_TEST_ROUNDS.
int scaled(int count);

std::uint64_t first_seed(int series);

/// Whether DYNREDUCE_TEST_SEED is this seed, or unset.
bool is_wanted(std::uint64_t seed);

/// The seeds of a series of rounds, after DYNREDUCE_TEST_SEED.
std::vector<std::uint64_t> seeds(int series, int count);

class PropertyTest : public testing::TestWithParam<Share> {
 protected:
  /// Skips the test if its GPU is missing, or if it is only for a full run.
  void SetUp() override;

  [[nodiscard]] Rig& rig() { return *rig_; }
  [[nodiscard]] static bool is_mine(std::size_t item);
  /// 0, 1 or 2 for the simulated GPUs, which split some work among them. 0 for the rest.
  [[nodiscard]] static int simulation_number();

  /// Whether this target compiles many kernels. Otherwise it has a share of them.
  [[nodiscard]] bool is_thorough() { return rig().is_real_gpu() || is_full_run(); }
  /// Unless they are thorough, the simulated GPUs and the CPU take turns.
  [[nodiscard]] bool takes_turn(std::size_t item);
  /// Two fifths of them, unless this target is thorough.
  [[nodiscard]] int affordable(int rounds);

  /// Runs the trial and checks it against the reference. Every few seeds also run it again, which
  /// must give the same bits. A failure names the problem, the choice and the seed.
  std::vector<HostOutput> check(const Trial& trial, const Forced& forced, std::uint64_t seed);

  /// Checks random shapes and data through one kernel, until one fails. Returns their schedules.
  std::vector<Schedule> check_series(const Problem& computation, const Focus& focus, int series,
                                     int rounds);

 private:
  std::optional<Rig> rig_;
};

bool have_same_bits(const std::vector<HostOutput>& a, const std::vector<HostOutput>& b);

}  // namespace dynreduce::test

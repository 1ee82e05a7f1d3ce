#include "properties/property_test.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "dynreduce/error.hpp"
#include "support/placed_trial.hpp"
#include "support/sanitizer.hpp"

namespace dynreduce::test {
namespace {

/// Wave widths 64 and 32 on AMD, and clusters on NVIDIA.
constexpr std::array simulated_targets{"gfx90a", "gfx1030", "sm_90"};
constexpr std::uint64_t seeds_per_series = 100'000;

// The sanitizers add only the host code to what a plain build checks, and a few rounds cover that.
double default_rounds() { return has_address_sanitizer() ? 0.25 : 1; }

std::optional<double> number_in(const char* variable) {
  const char* const text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return std::nullopt;
  return std::stod(text);
}

}  // namespace

void PrintTo(const Share& share, std::ostream* text) {
  const bool simulated = std::ranges::count(simulated_targets, share.target) > 0;
  *text << (simulated ? "simulated_" : "") << share.target << "_" << share.number;
}

std::vector<Share> shares(int on_cpu, int in_simulation, int on_gpu, bool always_general) {
  std::vector<Share> all;
  const auto add = [&](const char* target, int count) {
    for (int number = 0; number < count; ++number) all.push_back({target, number, count});
  };
  add("cpu", on_cpu);
  if (always_general || on_cpu > 0) all.push_back({"general", 0, 1, !always_general});
  for (const char* target : simulated_targets) add(target, in_simulation);
  add("cuda", on_gpu);
  add("hip", on_gpu);
  return all;
}

int scaled(int count) {
  return static_cast<int>(
      std::ceil(count * number_in("DYNREDUCE_TEST_ROUNDS").value_or(default_rounds())));
}

std::uint64_t first_seed(int series) { return series * seeds_per_series; }

bool is_wanted(std::uint64_t seed) {
  const std::optional<double> only = number_in("DYNREDUCE_TEST_SEED");
  return !only || *only == static_cast<double>(seed);
}

std::vector<std::uint64_t> seeds(int series, int count) {
  std::vector<std::uint64_t> list;
  for (int round = 0; round < count; ++round) {
    const std::uint64_t seed = first_seed(series) + round;
    if (is_wanted(seed)) list.push_back(seed);
  }
  return list;
}

bool have_same_bits(const std::vector<HostOutput>& a, const std::vector<HostOutput>& b) {
  return std::ranges::equal(a, b, [](const HostOutput& one, const HostOutput& other) {
    return one.values.bytes == other.values.bytes && one.indices.bytes == other.indices.bytes;
  });
}

void PropertyTest::SetUp() {
  if (GetParam().needs_full_run && !is_full_run()) GTEST_SKIP() << "set DYNREDUCE_TEST_FULL=1";
  const std::string& target = GetParam().target;
  try {
    rig_.emplace(target);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::unavailable || (target != "cuda" && target != "hip")) throw;
    GTEST_SKIP() << error.what();
  }
}

bool PropertyTest::is_mine(std::size_t item) {
  return static_cast<int>(item) % GetParam().of == GetParam().number;
}

int PropertyTest::simulation_number() {
  const auto* const found = std::ranges::find(simulated_targets, GetParam().target);
  return static_cast<int>((found - simulated_targets.begin()) % simulated_targets.size());
}

bool PropertyTest::takes_turn(std::size_t item) {
  constexpr std::size_t targets = simulated_targets.size() + 1;
  const std::size_t turn = rig().is_simulated() ? simulation_number() : targets - 1;
  return is_thorough() ? is_mine(item) : item % targets == turn && is_mine(item / targets);
}

int PropertyTest::affordable(int rounds) { return is_thorough() ? rounds : (2 * rounds + 4) / 5; }

std::vector<HostOutput> PropertyTest::check(const Trial& trial, const Forced& forced,
                                            std::uint64_t seed) {
  std::vector<HostOutput> results;
  std::string faults;
  try {
    const Plan plan = rig().load(forced);
    PlacedTrial placed(rig().engine(), trial);
    results = placed.run(plan);
    faults = faults_of(trial, results);
    if (seed % 4 == 0 && !have_same_bits(results, placed.run(plan))) {
      faults += "a second run gave other bits\n";
    }
  } catch (const std::exception& error) {
    faults = error.what() + std::string("\n");
  }
  if (faults.empty()) return results;
  ADD_FAILURE() << faults << "problem: " << text_of(trial) << "\nchoice: " << forced.choice_text
                << "\nDYNREDUCE_TEST_SEED=" << seed;
  return {};
}

std::vector<Schedule> PropertyTest::check_series(const Problem& computation, const Focus& focus,
                                                 int series, int rounds) {
  std::vector<Schedule> schedules;
  for (const std::uint64_t seed : seeds(series, affordable(rounds))) {
    Random random(seed);
    const Forced forced = rig().draw(random, computation, focus);
    schedules.push_back(forced.schedule);
    if (check(random_trial(random, forced.problem), forced, seed).empty()) break;
  }
  return schedules;
}

}  // namespace dynreduce::test

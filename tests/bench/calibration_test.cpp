#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "dynreduce/error.hpp"
#include "host/bench/calibration/calibrate.hpp"
#include "host/bench/calibration/fit.hpp"
#include "host/bench/modes/choices.hpp"
#include "tooling/calibration.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::bench {
namespace {

bool is_plain(const Case& listed) {
  return !listed.problem.transform && listed.problem.operands.empty();
}

std::vector<Case> cases_of(const char* suite, const char* names) {
  Selection selection;
  selection.suites = {suite};
  selection.names = {names};
  return selected_cases(selection);
}

std::vector<Case> every_nth(std::vector<Case> cases, std::size_t step) {
  std::erase_if(cases,
                [&, number = std::size_t{0}](const Case&) mutable { return number++ % step != 0; });
  return cases;
}

std::vector<double> estimates_of(const Sample& sample, const DeviceInfo& device) {
  std::vector<double> estimates(sample.candidates.size());
  Reestimator(sample.problem, sample.candidates).estimate(device, estimates);
  return estimates;
}

TEST(Calibrating, EstimatesAChoiceAsThePlannerDoes) {
  std::vector<Case> cases = every_nth(calibration_cases(1), 7);
  std::ranges::copy(cases_of("normalise", "*"), std::back_inserter(cases));
  for (const char* target : {"sm_90", "gfx942"}) {
    const DeviceInfo device = describe_target(target);
    for (const Case& listed : cases) {
      Sample sample{listed.problem, candidates_of(listed.problem, device)};
      std::vector<double> offered;
      for (Candidate& candidate : sample.candidates)
        offered.push_back(std::exchange(candidate.choice.estimated_us, 0));
      ASSERT_EQ(estimates_of(sample, device), offered) << listed.name;
      EXPECT_GT(std::ranges::min(offered), 0) << listed.name;
    }
  }
}

/// The times are those that the model gives with other constants.
TEST(Calibrating, LearnsAnotherDeviceFromOtherShapes) {
  DeviceInfo device = describe_target("sm_90");
  DeviceInfo hidden = device;
  hidden.calibration.plain.merge_launch_us *= 8;
  hidden.calibration.plain.trip_us *= 3;
  hidden.calibration.plain.processor_instructions_per_us /= 2;
  hidden.calibration.plain.tile.corrections.when_short.front() += 0.5;
  hidden.calibration.plain.rows.corrections.when_long.front() += 0.5;
  const auto samples_of = [&](std::uint64_t seed) {
    std::vector<Sample> samples;
    for (const Case& listed : every_nth(calibration_cases(seed), 13)) {
      if (!is_plain(listed)) continue;
      Sample sample{listed.problem, candidates_to_time(listed, device, {.best = 10, .others = 2})};
      sample.times_us = estimates_of(sample, hidden);
      samples.push_back(sample);
    }
    return samples;
  };
  const std::vector<Sample> fitted_to = samples_of(1);
  const std::vector<Sample> others = samples_of(2);
  EXPECT_GT(slowdown(device, others), 1.04);
  const Calibration before = device.calibration;
  device.calibration = fitted(device, before, "plain", fitted_to);
  EXPECT_LT(slowdown(device, others), 1.01);
  EXPECT_EQ(device.calibration.with_operands.trip_us, before.with_operands.trip_us);
}

class CalibratingOnDevice : public testing::TestWithParam<const char*> {};

TEST_P(CalibratingOnDevice, StoresWhatLaterEnginesUse) {
  const std::string folder =
      testing::TempDir() + "dynreduce-calibration-" + std::to_string(getpid());
  setenv("DYNREDUCE_CALIBRATION", folder.c_str(), 1);
  const EngineOptions options{.backend = backend_named(GetParam())};
  std::optional<Engine> engine;
  try {
    engine.emplace(options);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::unavailable) throw;
    GTEST_SKIP() << error.what();
  }
  CsvWriter no_file("");
  calibrate(*engine, cases_of("sweep", "sum-f32-*"), 200, no_file);
  const DeviceInfo& before = device_of(*engine).info();
  const Calibration after = device_of(Engine(options)).info().calibration;
  EXPECT_NE(after.plain.trip_us, before.calibration.plain.trip_us);
  EXPECT_EQ(text_of(after), text_of(stored_calibration(before).value()));
  EXPECT_THROW(calibrate(*engine, cases_of("small", "loss"), 1e-9, no_file), Error);
  EXPECT_EQ(text_of(after), text_of(stored_calibration(before).value()));
  std::filesystem::remove_all(folder);
}

INSTANTIATE_TEST_SUITE_P(, CalibratingOnDevice, testing::Values("cuda", "hip"),
                         [](const auto& each) { return std::string(each.param); });

}  // namespace
}  // namespace dynreduce::bench

// Finds the constants with which the cost model ranks timed choices best.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tooling/candidates.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {

/// Some ways to run one problem, and their times.
struct Sample {
  Problem problem;
  std::vector<Candidate> candidates{};
  std::vector<double> times_us{};
};

/// The device's calibration, with new values for the constants whose names start with `part`.
/// Those that the samples say little about stay near the ones of `prior`.
Calibration fitted(DeviceInfo device, Calibration prior, std::string_view part,
                   std::span<const Sample> samples);

/// How many times slower the best-estimated choice is than the fastest, by the geometric mean.
double slowdown(const DeviceInfo& device, std::span<const Sample> samples);

}  // namespace dynreduce::bench

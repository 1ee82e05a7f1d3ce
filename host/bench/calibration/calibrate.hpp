// Times the planner's choices on the GPU at hand, fits its constants to them, and stores those.
#pragma once

#include <vector>

#include "dynreduce/engine.hpp"
#include "host/bench/cases/cases.hpp"

namespace dynreduce::bench {

/// It stops timing in time to end within `time_limit_s`. Each timed choice gets a row in `csv`.
void calibrate(const Engine& engine, std::vector<Case> cases, double time_limit_s, CsvWriter& csv);

}  // namespace dynreduce::bench

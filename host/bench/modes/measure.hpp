// The benchmark proper: each case's time over the floor.
#pragma once

#include <string>
#include <vector>

#include "dynreduce/engine.hpp"
#include "host/bench/cases/cases.hpp"
#include "host/bench/timing/rig.hpp"

namespace dynreduce::bench {

/// The other ways in which a case can be timed: static, no-early-start and portable.
std::vector<std::string> mode_names();

/// Prints a line for each case and a summary, and returns how many cases failed.
int measure(const Engine& engine, std::vector<Case> cases,
            const std::vector<std::string>& other_modes, Pace pace, CsvWriter& csv);

}  // namespace dynreduce::bench

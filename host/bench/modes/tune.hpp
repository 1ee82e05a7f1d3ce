// Data for the planner's cost model: the time of each choice, not only of the best.
#pragma once

#include <limits>
#include <vector>

#include "dynreduce/engine.hpp"
#include "host/bench/cases/cases.hpp"
#include "host/bench/modes/choices.hpp"
#include "host/bench/timing/rig.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {

struct TuningOptions {
  ChoiceOptions choices;
  Pace pace = Pace::among_other_kernels;
  double time_limit_s = std::numeric_limits<double>::infinity();
};

/// Writes a row for each choice. The results are not verified. Cases come in a random order, so
/// those within the time limit are a fair sample.
void tune(const Engine& engine, std::vector<Case> cases, const TuningOptions& options,
          CsvWriter& csv);

/// The same rows with no times.
void list_choices(const DeviceInfo& device, const std::vector<Case>& cases,
                  const TuningOptions& options, CsvWriter& csv);

}  // namespace dynreduce::bench

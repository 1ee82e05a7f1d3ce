// Forcing a solver: every way to run a problem, not only the one that the planner prefers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "dynreduce/engine.hpp"
#include "plan/solver.hpp"

namespace dynreduce {

/// For tests and tuning: also the choices that are valid but look too slow to be worth weighing.
/// With the wide kernels, small inputs then take the paths that would otherwise need gigabytes.
const Search& exhaustive_search();

struct Candidate {
  const Solver* solver = nullptr;
  Choice choice;
  /// As it was offered, since that can change the launches too.
  bool exhaustive = false;
};

/// All that the device's solvers offer, in their order. An empty output has no candidates.
/// `exhaustive` adds the choices that are valid but look too slow for the planner to weigh.
std::vector<Candidate> candidates_of(const Problem& problem, const DeviceInfo& device,
                                     bool exhaustive = false);

/// Some candidates of one problem, which can be estimated again and again with other constants.
class Reestimator {
 public:
  Reestimator(const Problem& problem, std::span<const Candidate> candidates);

  /// In the order of the candidates.
  void estimate(const DeviceInfo& device, std::span<double> estimates_us);

 private:
  struct OfSolver {
    const Solver* solver;
    std::vector<Choice> choices;
    std::vector<std::size_t> numbers;
  };

  Reduction reduction_;
  Layout layout_;
  std::vector<OfSolver> solvers_;
};

/// The launches of a candidate that was listed for the same problem and device.
Schedule schedule_of(const Problem& problem, const DeviceInfo& device, const Candidate& candidate);

/// Like Engine::prepare, with that candidate forced.
Plan prepare(const Engine& engine, const Problem& problem, const Candidate& candidate);

/// The solver's name and every number of the choice, for a test's failure message.
std::string text_of(const Candidate& candidate);

}  // namespace dynreduce

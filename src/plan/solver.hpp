#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "core/device_info.hpp"
#include "core/launch.hpp"
#include "core/reduction.hpp"
#include "plan/layout.hpp"
#include "plan/search.hpp"

namespace dynreduce {

/// What a solver is asked.
struct Request {
  const Reduction& reduction;
  const Layout& layout;
  const DeviceInfo& device;
  const Search& search = planners_search;
};

/// One way in which a solver could launch its kernel. Only that solver gives the numbers a meaning.
struct Choice {
  Variant variant;
  i64 threads = 1;
  /// Threads that share one output, or that lie side by side in a tile.
  i64 width = 1;
  /// Steps, items or outputs that one block takes at a time.
  i64 depth = 1;
  /// Blocks that share one output.
  i64 splits = 1;
  /// Whether those blocks join in a cluster and so need no second launch.
  bool cluster = false;
  double estimated_us = 0;
  /// How much a block takes in: for a reduction, the elements within which a span must lie.
  i64 reach = 0;
  /// Whether its launches also give a backward function's parameter gradients. That spares a second
  /// read of the arrays, so such a choice beats any other.
  bool sums_parameters = false;

  /// The planner takes the choice with the least.
  [[nodiscard]] std::pair<bool, double> rank() const { return {!sums_parameters, estimated_us}; }
};

struct Offer {
  std::vector<Choice> choices{};
  /// Why there are no choices.
  std::string_view refusal{};
};

/// A kernel structure and the rules for launching it. It calls no device.
class Solver {
 public:
  virtual ~Solver() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual Offer offer(const Request& request) const = 0;

  /// For calibrating: gives its own choices the estimates that `offer` would, with the request's
  /// constants. A solver that has none to calibrate leaves them as they are.
  virtual void estimate(const Request& /*request*/, std::span<Choice> /*choices*/) const {}

  /// Fills in the launches and the workspace size for one of its own choices.
  [[nodiscard]] virtual Schedule schedule(const Request& request, const Choice& choice) const = 0;

  /// Every variant that its schedules can launch, at any shape.
  [[nodiscard]] virtual std::vector<Variant> variants(const Computation& computation,
                                                      const DeviceInfo& device) const = 0;
};

/// Every way to read the computation's arrays in which at least one is contiguous, and the others
/// are that or one of `others`.
std::vector<Readings> all_readings(const Computation& computation,
                                   std::initializer_list<Reading> others);

/// Each list ends with a solver named "general", which accepts every request.
std::span<const Solver* const> gpu_solvers();
std::span<const Solver* const> cpu_solvers();

/// For transforms. Each list ends with a solver named "two-stage", which accepts every request.
std::span<const Solver* const> gpu_transform_solvers();
std::span<const Solver* const> cpu_transform_solvers();

/// For segments, and for lists. Together, those of one list accept every request.
std::span<const Solver* const> gpu_segment_solvers();
std::span<const Solver* const> cpu_segment_solvers();
std::span<const Solver* const> gpu_list_solvers();
std::span<const Solver* const> cpu_list_solvers();

}  // namespace dynreduce

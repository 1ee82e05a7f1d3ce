// A device under test, and random ways to force a problem through its solvers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dynreduce/engine.hpp"
#include "support/random.hpp"
#include "tooling/candidates.hpp"

namespace dynreduce::test {

/// One kernel of one solver. Staying with it, many shapes share a compile.
struct Focus {
  const Solver* solver = nullptr;
  Variant variant;
  /// Without them, there is no second kernel to compile.
  bool later_launches = true;

  bool operator==(const Focus&) const = default;
};

struct Forced {
  Problem problem;
  Schedule schedule;
  std::string choice_text;
  Choice choice{};
};

class Rig {
 public:
  /// "cpu", "cuda", "hip", or a GPU to simulate, such as "gfx90a". Throws Kind::unavailable.
  /// "general" is the CPU's general path, and "general_least" that of its least instruction set.
  /// These ignore the kernel that a problem is forced through, which then only shapes the problem.
  explicit Rig(const std::string& target);

  [[nodiscard]] const Engine& engine() const { return engine_; }
  [[nodiscard]] const DeviceInfo& info() const;
  [[nodiscard]] bool is_simulated() const { return simulated_; }
  [[nodiscard]] bool is_real_gpu() const { return info().is_gpu() && !simulated_; }

  /// The kernels that the solvers offer for random shapes of the computation.
  [[nodiscard]] std::vector<Focus> survey(const Problem& computation) const;

  /// A random one of those for each solver.
  [[nodiscard]] std::vector<Focus> one_kernel_of_each_solver(const Problem& computation,
                                                             std::uint64_t seed) const;

  /// One of the ways in which the kernel can run this problem, if there is any.
  [[nodiscard]] std::optional<Forced> force(Random& random, const Problem& problem,
                                            const Focus& focus) const;

  /// A random shape of the computation, forced through the kernel.
  [[nodiscard]] Forced draw(Random& random, const Problem& computation, const Focus& focus) const;

  [[nodiscard]] Plan load(const Forced& forced) const;

  /// Of a random shape, and of the threads of a forced launch. They keep a trial to milliseconds.
  i64 most_elements;
  i64 most_threads;

 private:
  [[nodiscard]] DeviceInfo device_to_plan_for(Random& random) const;

  bool simulated_;
  Engine engine_;
};

std::string text_of(const Focus& focus);

}  // namespace dynreduce::test

// What the tests of segments and lists share. Compiles take most of their time, so they keep to a
// few computations.
#pragma once

#include <algorithm>
#include <vector>

#include "plan/planner.hpp"
#include "properties/property_test.hpp"
#include "support/ragged_problems.hpp"

namespace dynreduce::test {

inline Problem over_segments(Problem computation, bool takes = false) {
  computation.segments = Segments{.offsets = Positions{.length = 1}};
  if (takes) computation.segments->take = Positions{};
  return computation;
}

/// A sum shows any element that is missed or met twice, and an index any that is misplaced.
inline Problem telltale_operations(Type type = Type::f32) {
  return {.type = type, .operations = {{Op::sum}, {.op = Op::max, .indices = true}}};
}

inline Problem telltale_segments() { return over_segments(telltale_operations()); }

/// An embedding bag. It shows a row that meets the wrong weight or the wrong part of the mask.
inline Problem telltale_bags() {
  return over_segments({.type = Type::bf16,
                        .operations = {{Op::mean, Type::f32}},
                        .operands = {{Role::weights, Type::f32}, {Role::where, Type::boolean}}},
                       true);
}

inline Problem telltale_list() {
  Problem problem = telltale_operations();
  problem.list = List{{{Type::bf16}}};
  return problem;
}

/// Of `rows` by `width` elements, or a flat one for a width of 1.
inline Problem with_rows(Problem problem, i64 rows, i64 width, i64 segments,
                         Type offsets = Type::i64) {
  problem.lengths = width == 1 ? std::vector{rows} : std::vector{rows, width};
  problem.axes = {0};
  for (Operand& operand : problem.operands) operand.lengths = problem.lengths;
  Segments& own = problem.segments.value();
  own.offsets = Positions{offsets, segments + 1};
  if (own.take) own.take = Positions{offsets, rows};
  return problem;
}

class RaggedTest : public PropertyTest {
 protected:
  [[nodiscard]] Forced planned(const Problem& problem) {
    return {problem, plan(checked(problem), rig().info()), "that of the planner"};
  }

  /// All if this target is thorough, and otherwise one of each solver that the planner uses too.
  [[nodiscard]] std::vector<Focus> kernels_to_test(const Problem& computation) {
    if (is_thorough()) return rig().survey(computation);
    std::vector<Focus> kernels;
    for (const Focus& focus : rig().survey(computation)) {
      if (!focus.variant.wide && std::ranges::count(kernels, focus.solver, &Focus::solver) == 0)
        kernels.push_back(focus);
    }
    return kernels;
  }

  /// The simulated GPUs share their items, unless they are thorough.
  [[nodiscard]] bool takes_item(std::size_t item) {
    if (!rig().is_simulated() || is_thorough()) return is_mine(item);
    return static_cast<int>(item % 3) == simulation_number() && is_mine(item / 3);
  }
};

}  // namespace dynreduce::test

// Bad offsets and positions are refused by name. Unchecked, they touch nothing outside the buffers,
// and no result depends on what the outputs or the workspace held before.
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "dynreduce/error.hpp"
#include "host/reference/elements.hpp"
#include "properties/ragged_cases.hpp"
#include "support/placed_trial.hpp"

namespace dynreduce::test {
namespace {

/// Beyond 0 to `most`. In an i32 it saturates.
i64 entry_beyond(Random& random, i64 most) {
  using Limits = std::numeric_limits<i64>;
  const i64 far = random.up_to(i64{1} << 40);
  return random.among({i64{-1}, most + 1, -far, most + far, (i64{1} << 32) + most / 2,
                       Limits::min(), Limits::max()});
}

/// Spoils a few entries, or all. Returns whether the offsets still never fall, once clamped.
bool spoil_positions(Random& random, Trial& trial) {
  const Reduction reduction = checked(trial.problem);
  const Segmentation& segments = reduction.segments.value();
  const i64 rows = reduction.count;
  const i64 rarity = random.up_to(rows + 1);
  for (i64 i = 0; segments.take && i < rows; ++i) {
    if (random.one_in(rarity))
      set_entry(take_in(trial), i, entry_beyond(random, segments.rows - 1));
  }
  if (!segments.offsets) return true;
  HostTensor& offsets = offsets_in(trial);
  if (random.one_in(3)) {
    const i64 below = -random.up_to(i64{1} << 40);
    const i64 beyond = rows + random.up_to(i64{1} << 40);
    for (i64 i = random.up_to(segments.count + 1) / 3; i >= 0; --i) set_entry(offsets, i, below);
    for (i64 i = random.up_to(segments.count + 1) / 3; i >= 0; --i)
      set_entry(offsets, segments.count - i, beyond);
    return true;
  }
  const bool reverses = random.one_in(5);
  const i64 offsets_rarity = random.up_to(segments.count + 1);
  for (i64 i = 0; i <= segments.count; ++i) {
    if (reverses) {
      set_entry(offsets, i, rows - entry_of(offsets, i));
    } else if (random.one_in(offsets_rarity)) {
      set_entry(offsets, i,
                random.one_in(2) ? random.between(0, rows) : entry_beyond(random, rows));
    }
  }
  return false;
}

class BadPositions : public RaggedTest {
 protected:
  /// The input lies between guard pages, and the outputs and the workspace between guard bytes.
  void run_unchecked(const Problem& computation, const Focus& focus, int series, int rounds) {
    for (const std::uint64_t seed : seeds(series, rounds)) {
      Random random(seed);
      Forced forced = rig().draw(random, computation, focus);
      forced.problem.segments.value().check = false;
      Trial trial = random_trial(random, forced.problem);
      if (spoil_positions(random, trial)) {
        if (check(trial, forced, seed).empty()) return;
        continue;
      }
      SCOPED_TRACE(fmt::format("{}\nchoice: {}\nDYNREDUCE_TEST_SEED={}", text_of(trial),
                               forced.choice_text, seed));
      ASSERT_NO_FATAL_FAILURE(check_falling(trial, rig().load(forced)));
    }
  }

  /// No reference says what the results are, but they must be the same whatever the memory held.
  void check_falling(Trial& trial, const Plan& plan) {
    for (HostOutput& output : trial.outputs) output.beta = 0;
    PlacedTrial placed(rig().engine(), trial);
    const std::vector<HostOutput> first = placed.run(plan);
    ASSERT_EQ(stray_writes_of(trial, first), "");
    for (HostOutput& output : trial.outputs) {
      for (std::byte& byte : output.values.bytes) byte = ~byte;
      for (std::byte& byte : output.indices.bytes) byte = ~byte;
    }
    const std::vector<HostOutput> second = placed.run(plan);
    const i64 rows = checked(trial.problem).count;
    for (std::size_t i = 0; i < first.size(); ++i) {
      const HostTensor& values = first[i].values;
      const HostTensor& indices = first[i].indices;
      for (std::size_t at = 0; at < values.offsets.size(); ++at) {
        ASSERT_TRUE(std::ranges::equal(values.element(at), second[i].values.element(at)))
            << "output " << at << " of operation " << i;
        if (indices.offsets.empty()) continue;
        const i64 index = entry_of(indices, static_cast<i64>(at));
        ASSERT_EQ(index, entry_of(second[i].indices, static_cast<i64>(at))) << "index " << at;
        ASSERT_TRUE(index >= -1 && index < rows) << "index " << at << " is " << index;
      }
    }
  }

  std::string refusal_of(const Trial& trial) {
    try {
      PlacedTrial(rig().engine(), trial).run(rig().engine().prepare(trial.problem));
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Error::Kind::invalid_argument);
      return error.what();
    }
    return "it ran";
  }
};
DYNREDUCE_RUN_ON(BadPositions, 1, 1, 2, with_general_path);

TEST_P(BadPositions, UncheckedTheyWriteEveryOutputAndNothingElse) {
  int item = 0;
  for (const Problem& computation : {telltale_segments(), telltale_bags()}) {
    for (const Focus& focus : kernels_to_test(computation)) {
      if (takes_item(++item)) run_unchecked(computation, focus, 400 + item, affordable(scaled(40)));
    }
  }
}

/// A single sum has a GPU kernel that picks rows from shared memory, and may go back for some.
TEST_P(BadPositions, UncheckedTheyReachNoRowBeyondAShelf) {
  if (!rig().info().is_gpu() || !takes_item(2)) return;
  const Problem computation = over_segments({.operations = {{Op::sum}}});
  int series = 450;
  for (const Focus& focus : rig().survey(computation)) {
    if (focus.solver->name() == "column-segments" && focus.variant.irregular)
      run_unchecked(computation, focus, ++series, affordable(scaled(40)));
  }
  EXPECT_GT(series, 450) << "the solver no longer offers it";
}

/// From about a thousand segments on, the search for a chunk's first one has three levels.
TEST_P(BadPositions, UncheckedTheyMayFallAmongManySegments) {
  if (!is_mine(0)) return;
  constexpr i64 length = 300;
  const i64 count = rig().info().wave_width == 64 ? 4200 : 1100;
  Problem problem = with_rows(
      {.type = Type::f32, .operations = {{Op::max}}, .segments = telltale_segments().segments},
      count * length, 1, count, Type::i64);
  problem.segments.value().check = false;
  Random random(1);
  Trial trial = random_trial(random, problem);
  for (i64 i = 0; i <= count; ++i)
    set_entry(offsets_in(trial), i, i > count - 50 && i % 2 == 0 ? 0 : i * length);
  check_falling(trial, rig().engine().prepare(problem));
}

/// The border after a chunk's last end may then lie before rows that the chunk still has. In the
/// simulation, the expression would end the process if it met the zeros that stand in for them.
TEST_P(BadPositions, AnExpressionSeesOnlyTheCallersElementsWhereTheyFall) {
  if (!rig().is_simulated() || !takes_item(2)) return;
  Problem problem = with_rows(
      over_segments({.operations = {{.op = Op::sum, .expression = "1000 / i32(x)"}}}), 300, 32, 2);
  problem.segments.value().check = false;
  Random random(0);
  Trial trial = blank_trial(random, problem);
  for (const i64 offset : trial.input.offsets)
    reference::store_real(Type::f32, 1000, trial.input.data(), offset);
  for (i64 i = 0; const i64 offset : {180, 259, 230}) set_entry(offsets_in(trial), i++, offset);
  check_falling(trial, rig().engine().prepare(problem));
}

TEST_P(BadPositions, TheMessageNamesTheFirstBadEntry) {
  if (!takes_item(0)) return;
  for (const std::uint64_t seed : seeds(500, affordable(scaled(30)))) {
    Random random(seed);
    const bool takes = seed % 2 == 0;
    const i64 rows = 2 + random.up_to(rig().most_elements);
    const i64 count = 1 + random.up_to(rows);
    Trial trial =
        random_trial(random, with_rows(takes ? telltale_bags() : telltale_segments(), rows, 1,
                                       count, random.among({Type::i32, Type::i64})));
    HostTensor& entries = takes ? take_in(trial) : offsets_in(trial);
    const i64 last = takes ? rows - 1 : count;
    const i64 first_bad = random.among({i64{0}, last, random.between(0, last)});
    set_entry(entries, random.between(first_bad, last), -5);
    const i64 before = takes || first_bad == 0 ? 0 : entry_of(entries, first_bad - 1);
    set_entry(entries, first_bad,
              random.one_in(2) ? before - 1 : entry_beyond(random, takes ? rows - 1 : rows));
    const std::string named = fmt::format("{}[{}] is {};", takes ? "take" : "offsets", first_bad,
                                          entry_of(entries, first_bad));
    EXPECT_EQ(refusal_of(trial).substr(0, named.size()), named) << "DYNREDUCE_TEST_SEED=" << seed;
  }
}

/// Few and small, for a GPU's memory and race checkers, which slow every launch.
using RaggedCheckers = BadPositions;
DYNREDUCE_RUN_ON(RaggedCheckers, 0, 0, 1);

TEST_P(RaggedCheckers, FindNothingInAnyKernel) {
  rig().most_elements = 20'000;
  int series = 600;
  for (const Problem& computation : {telltale_segments(), telltale_bags(), telltale_list()}) {
    for (const Focus& focus : rig().survey(computation)) {
      if (focus.variant.wide) continue;
      check_series(computation, focus, ++series, scaled(4));
      if (computation.segments) run_unchecked(computation, focus, ++series, scaled(8));
    }
  }
}

}  // namespace
}  // namespace dynreduce::test

// The CPU first tries a sum, mean or extreme of floats with no guards (cpu/segments/plain_sums.h).
// Random layouts seldom suit that try, so these tests make packed rows of every width that it has a
// loop for.
#include <algorithm>
#include <cmath>
#include <limits>

#include "host/reference/elements.hpp"
#include "properties/ragged_cases.hpp"
#include "support/placed_trial.hpp"

namespace dynreduce::test {
namespace {

Problem bags(Type type, Op op, bool takes = true) {
  return over_segments({.type = type, .operations = {{op}}}, takes);
}

Problem weighted_bags(Type type) {
  Problem problem = bags(type, Op::sum);
  problem.operands = {{Role::weights, type}};
  return problem;
}

void set_real(HostTensor& tensor, Type type, i64 number, double value) {
  reference::store_real(type, value, tensor.data(), tensor.offsets.at(number));
}

class PlainSums : public RaggedTest {
 protected:
  /// With a weight for each row.
  static Problem shaped(const Problem& computation, i64 rows, i64 width, i64 segments,
                        Type positions = Type::i64) {
    Problem problem = with_rows(computation, rows, width, segments, positions);
    for (Operand& weights : problem.operands) weights.lengths = {rows, 1};
    return problem;
  }

  /// A segment that crosses chunks gets no first try.
  Forced in_chunks(const Problem& problem, i64 chunks) {
    const Solver& solver = *cpu_segment_solvers().back();
    EXPECT_EQ(solver.name(), "segment-columns");
    const Reduction reduction = checked(problem);
    const Layout layout = normalise(reduction);
    const Request request{reduction, layout, rig().info(), {}};
    Choice choice = solver.offer(request).choices.at(0);
    choice.splits = chunks;
    return {problem, schedule_of(solver, request, choice), std::to_string(chunks) + " chunks"};
  }

  /// One segment, whose rows each hold one value in all columns.
  void check_rows(const Problem& computation, const std::vector<double>& values,
                  const std::vector<double>& weights = {}) {
    constexpr i64 width = 32;
    const i64 rows = std::ssize(values);
    const Problem problem = shaped(computation, rows, width, 1);
    Random random(0);
    Trial trial = blank_trial(random, problem);
    for (i64 i = 0; i < rows * width; ++i)
      set_real(trial.input, problem.type, i, values[i / width]);
    for (i64 i = 0; i < std::ssize(weights); ++i)
      set_real(trial.operands[0], problem.type, i, weights[i]);
    for (i64 i = 0; i < rows; ++i) set_entry(take_in(trial), i, i);
    for (const i64 i : {0, 1}) set_entry(offsets_in(trial), i, i * rows);
    check(trial, in_chunks(problem, 1), 0);
  }
};
DYNREDUCE_RUN_ON(PlainSums, 1, 0, 0);

TEST_P(PlainSums, AgreeWithTheReferenceAtAnyWidth) {
  std::vector computations{bags(Type::f32, Op::sum), weighted_bags(Type::bf16),
                           bags(Type::f16, Op::mean, false), bags(Type::f32, Op::max, false)};
  if (is_thorough()) {
    for (const Type type : {Type::f16, Type::bf16, Type::f32, Type::f64, Type::f8e4m3})
      computations.insert(computations.end(), {bags(type, Op::sum, false), bags(type, Op::mean),
                                               weighted_bags(type), bags(type, Op::min)});
  }
  int series = 700;
  for (const Problem& computation : computations) {
    for (const std::uint64_t seed : seeds(++series, scaled(60))) {
      Random random(seed);
      const i64 width = random.between(2, random.among({32, 300, 300}));
      const i64 rows = random.one_in(20) ? 0 : random.between(1, 30'000 / width + 200);
      Problem problem = shaped(computation, rows, width, random.up_to(rows + 3),
                               random.among({Type::i32, Type::i64}));
      if (random.one_in(2)) problem.segments.value().empty = random.among({0.0, -0.0, 7.0});
      const Trial trial = random_trial(random, problem);
      if (check(trial, in_chunks(problem, random.up_to(4)), seed).empty()) return;
    }
  }
}

TEST_P(PlainSums, UncheckedPositionsTouchNothingElse) {
  for (const std::uint64_t seed : seeds(730, scaled(40))) {
    Random random(seed);
    const i64 rows = random.between(1, 400);
    const i64 segments = random.up_to(rows);
    Problem problem = shaped(weighted_bags(Type::bf16), rows, random.between(2, 80), segments);
    problem.segments.value().check = false;
    Trial trial = random_trial(random, problem);
    for (HostTensor* entries : {&offsets_in(trial), &take_in(trial)}) {
      using Limits = std::numeric_limits<i64>;
      for (i64 spoilt = random.up_to(20); spoilt > 0; --spoilt) {
        set_entry(*entries, random.between(0, std::ssize(entries->offsets) - 1),
                  random.among({random.between(-9, rows + 9), Limits::min(), Limits::max()}));
      }
    }
    const Plan plan = rig().load(in_chunks(problem, random.up_to(4)));
    ASSERT_EQ(stray_writes_of(trial, PlacedTrial(rig().engine(), trial).run(plan)), "")
        << "DYNREDUCE_TEST_SEED=" << seed;
  }
}

/// Plain sums leave these to the ways of cpu/segments/columns.h, which serve every operation.
TEST_P(PlainSums, LongSegmentsOfNarrowRowsAgreeWithTheReference) {
  for (const std::uint64_t seed : seeds(740, scaled(60))) {
    Random random(seed);
    const i64 rows = random.between(60, 3000);
    const i64 width = random.between(2, 15);
    Problem problem = shaped(telltale_segments(), rows, width, random.up_to(6));
    problem.strides = {width + random.among({0, 0, 1, 3}), 1};
    problem.ties = random.among({Ties::first, Ties::last});
    if (check(random_trial(random, problem), in_chunks(problem, random.up_to(3)), seed).empty())
      return;
  }
}

/// Each small term is just under half of the sum's last place, so a running sum loses them all.
TEST_P(PlainSums, LoseNoMoreThanTheRuleAllows) {
  for (const i64 rows : {128, 129, 400, 4096, 4097}) {
    std::vector values(rows, 0x0.fffp-24);
    values[0] = 1;
    check_rows(bags(Type::f32, Op::sum), values);
  }
}

TEST_P(PlainSums, NeitherOverflowNorUnderflowOnTheWay) {
  for (const i64 rows : {8, 300}) {
    std::vector values(rows, 0.0);
    std::fill_n(values.begin(), 4, 3e38);
    std::fill_n(values.rbegin(), 4, -2.5e38);
    check_rows(bags(Type::f32, Op::sum), values);
  }
  const Problem weighted = weighted_bags(Type::bf16);
  check_rows(weighted, {0x1p100, -0x1p100, 1}, {0x1p100, 0x1p100, 1});
  // Each product rounds to 0 as a float, but their sum does not.
  check_rows(weighted_bags(Type::f32), std::vector(100, 0x1p-76), std::vector(100, 0x1p-75));
  // As a float, this would lie half way between 0 and the smallest bf16.
  check_rows(weighted, {0x1p-67, 0x1p-75}, {0x1p-67, 0x1p-75});
}

}  // namespace
}  // namespace dynreduce::test

// Masks, weights and further inputs agree with the reference, whichever solver reads them.
#include <algorithm>
#include <cmath>
#include <set>

#include "core/type_table.hpp"
#include "host/reference/elements.hpp"
#include "plan/planner.hpp"
#include "properties/operand_computations.hpp"
#include "properties/property_test.hpp"
#include "properties/sharding.hpp"
#include "support/placed_trial.hpp"
#include "support/problems.hpp"
#include "tooling/candidates.hpp"

namespace dynreduce::test {
namespace {

/// A sum shows any element that is missed, met twice or paired wrongly, and an index any that is
/// misplaced. The arrays' elements have three sizes, and the input's is not always the widest.
Problem telltale_computation(int number) {
  constexpr std::array<std::array<Type, 2>, 4> types{{{Type::f16, Type::f32},
                                                      {Type::f32, Type::bf16},
                                                      {Type::f64, Type::f32},
                                                      {Type::f8e5m2, Type::f16}}};
  const auto [type, other] = types.at(number % types.size());
  return {.type = type,
          .operations = {{.expression = difference_text}, {.op = Op::max, .indices = true}},
          .operands = {input_named("y", other), a_mask}};
}

/// Unsigned outputs cannot hold the index of an output without elements.
Problem masked_computation(int number, std::size_t most_operations) {
  Problem problem = numbered_computation(number, most_operations);
  problem.operands = {{number % 3 == 0 ? Role::unless : Role::where, Type::boolean}};
  for (Operation& operation : problem.operations) {
    if (operation.op == Op::argmin || operation.op == Op::argmax) operation.output_type.reset();
  }
  return problem;
}

std::vector<Problem> formula_computations() {
  std::vector<Problem> computations = weighted_computations();
  std::ranges::move(expression_computations(), back_inserter(computations));
  computations.push_back({.type = Type::f32,
                          .operations = {{Op::mean}, {Op::norm2}, {Op::min}},
                          .reproducible = true,
                          .operands = {a_mask}});
  return computations;
}

/// Dot products whose terms can lie far beyond the range of their output.
std::vector<Problem> far_reaching_computations() {
  const auto dot = [](Type type, Type other, bool reproducible = false) {
    return Problem{.type = type,
                   .operations = {{Op::sum}},
                   .reproducible = reproducible,
                   .operands = {{Role::factor, other}}};
  };
  std::vector<Problem> all{dot(Type::f32, Type::f32),       dot(Type::f64, Type::f64),
                           dot(Type::f32, Type::bf16),      dot(Type::f64, Type::f64, true),
                           dot(Type::f32, Type::f32, true), dot(Type::f64, Type::f32)};
  all[2].operations.push_back({Op::sum, Type::f32, Type::f64});
  return all;
}

/// Each output's products come in threes, a(b + c) - ab - ac, so its true result is 0. They are
/// shuffled and of many sizes, so that their roundings do not cancel.
Trial cancelling_trial(Random& random, Problem problem) {
  const i64 outputs = random.among({1, 3, 40});
  const i64 length = 3 * random.up_to(outputs == 1 ? 3000 : 100);
  const bool by_rows = random.one_in(2);
  problem.lengths = by_rows ? std::vector{outputs, length} : std::vector{length, outputs};
  problem.operands[0].lengths = problem.lengths;
  problem.axes = {by_rows ? 1 : 0};
  Trial trial = blank_trial(random, problem);
  HostTensor& factor = trial.operands[0];
  const auto near_the_end = [&](Type type) {
    const i64 exponent = (type == Type::f64 ? 1020 : 124) - random.between(0, 70);
    return std::ldexp(1, static_cast<int>(exponent));
  };
  const auto digits = [&](Type type) {
    const int bits = exact_bits(type) - 1;
    return std::ldexp(static_cast<double>(random.bits() >> (64 - bits)), -bits);
  };
  for (i64 output = 0; output < outputs; ++output) {
    std::vector<std::array<double, 2>> pairs;
    while (std::ssize(pairs) < length) {
      const double a = random.sign() * digits(problem.type) * near_the_end(problem.type);
      const double size = near_the_end(factor.type);
      const double b = digits(factor.type) * size;
      const double c = digits(factor.type) * size;
      pairs.insert(pairs.end(), {{a, b + c}, {-a, b}, {-a, c}});
    }
    random.shuffle(pairs);
    for (i64 i = 0; i < length; ++i) {
      const i64 at = by_rows ? output * length + i : i * outputs + output;
      reference::store_real(problem.type, pairs[i][0], trial.input.data(), at);
      reference::store_real(factor.type, pairs[i][1], factor.data(), at);
    }
  }
  return trial;
}

/// The reference rounds too, and so cannot tell that these results fit.
bool are_finite(const std::vector<HostOutput>& results) {
  return std::ranges::all_of(results, [](const HostOutput& result) {
    const HostTensor& values = result.values;
    return std::ranges::all_of(values.offsets, [&](i64 offset) {
      return std::isfinite(reference::load_real(values.type, values.data(), offset));
    });
  });
}

/// A long axis over short ones, along some of which the operand is broadcast.
Problem with_short_inner_axes(Random& random, Problem problem) {
  problem.lengths = {random.between(1, 3), random.between(2, 700)};
  for (i64 axes = random.between(1, 2); axes > 0; --axes)
    problem.lengths.push_back(random.among({2, 3, 3, 4, 5, 7, 19}));
  problem.axes = random_axes(random, problem.lengths.size());
  if (random.one_in(3)) problem.axes = {-1};
  Operand& operand = problem.operands.at(0);
  operand.lengths = problem.lengths;
  for (i64& length : operand.lengths) length = random.one_in(2) ? 1 : length;
  if (random.one_in(4)) operand.strides = random_strides(random, operand.lengths, true);
  if (random.one_in(5)) problem.strides = random_strides(random, problem.lengths, false);
  problem.ties = random.among({Ties::first, Ties::last});
  return problem;
}

class Operands : public PropertyTest {
 protected:
  /// The two simulated AMD GPUs have the same solvers, and share them.
  bool takes_solver(int number) {
    const bool shares = !is_thorough() && GetParam().target.starts_with("gfx");
    return is_mine(number) && (!shares || number % 2 == simulation_number());
  }
};
DYNREDUCE_RUN_ON(Operands, 1, 1, 8);

TEST_P(Operands, GoThroughEverySolver) {
  int series = 2000;
  for (int round = 0; round < (is_thorough() ? 4 * scaled(3) : 1); ++round) {
    const Problem computation = telltale_computation(round + simulation_number());
    for (Focus focus : rig().one_kernel_of_each_solver(computation, round + simulation_number())) {
      focus.later_launches = is_thorough() || series % 4 == 0;
      if (takes_solver(++series)) check_series(computation, focus, series, scaled(60));
    }
  }
}

/// One kernel of each solver may gather nothing, and random shapes seldom have short inner axes.
TEST_P(Operands, AreGatheredRightlyAcrossShortAxes) {
  if (rig().info().is_gpu()) GTEST_SKIP() << "these shapes are cut to the CPU's spans";
  // A user's text sees only the caller's elements, and the built-in operations take other paths.
  const std::array computations{
      Problem{.type = Type::f16,
              .operations = {{.expression = difference_text}, {Op::argmax}},
              .operands = {input_named("y", Type::f32)}},
      Problem{.operations = {{Op::sum}, {Op::argmax}}, .operands = {a_mask}}};
  for (int number = 0; number < std::ssize(computations); ++number) {
    if (!is_mine(number)) continue;
    std::set<std::string_view> gathering;
    for (const std::uint64_t seed : seeds(7000 + number, scaled(150))) {
      Random random(seed);
      const Problem problem = with_short_inner_axes(random, computations.at(number));
      const Trial trial = random_trial(random, problem);
      for (const Candidate& candidate : candidates_of(problem, rig().info())) {
        const Variant& variant = candidate.choice.variant;
        if (variant.readings[0] != Reading::contiguous) continue;
        const bool gathers = variant.readings[1] == Reading::gathered;
        if (!gathers && candidate.solver->name() != "columns") continue;
        if (gathers) gathering.insert(candidate.solver->name());
        check(trial, rig().force(random, problem, {candidate.solver, variant}).value(), seed);
      }
    }
    EXPECT_EQ(gathering, (std::set<std::string_view>{"columns", "short-rows", "tiny-rows"}));
  }
}

/// Random shapes seldom have runs long enough for the rows kernel's rounds that test no element.
TEST_P(Operands, AreRightAlongLongUnalignedRuns) {
  if (!rig().info().is_gpu()) GTEST_SKIP() << "only GPUs have such rounds";
  const std::array computations{
      Problem{.type = Type::bf16, .operations = {{Op::mean}, {Op::argmax}}, .operands = {a_mask}},
      Problem{.operations = {{.expression = difference_text}},
              .operands = {input_named("y", Type::f32)}}};
  for (int number = 0; number < std::ssize(computations); ++number) {
    if (!takes_turn(number)) continue;
    int checked_runs = 0;
    for (const std::uint64_t seed : seeds(7100 + number, scaled(8))) {
      Random random(seed);
      Problem problem = computations.at(number);
      problem.lengths = {2, 3, random.between(8192, 9000) | 1};
      problem.axes = random.one_in(2) ? std::vector{2} : std::vector{0, 2};
      problem.operands.at(0).lengths = {2, 3, 1};
      const Trial trial = random_trial(random, problem);
      for (const Candidate& candidate : candidates_of(problem, rig().info())) {
        if (candidate.solver->name() != "rows" || candidate.choice.variant.loads > 4) continue;
        const auto forced =
            rig().force(random, problem, {candidate.solver, candidate.choice.variant, false});
        if (!forced) continue;
        check(trial, *forced, seed);
        ++checked_runs;
        break;
      }
    }
    EXPECT_GT(checked_runs, 0);
  }
}

TEST_P(Operands, WeighAndMapRightly) {
  const std::vector<Problem> computations = formula_computations();
  for (std::size_t number = 0; number < computations.size(); ++number) {
    if (!takes_turn(number)) continue;
    Random random(number);
    const std::vector<Focus> kernels = rig().survey(computations[number]);
    for (int kernel = 0; kernel < (is_thorough() ? 4 : 1); ++kernel) {
      Focus focus = random.among(kernels);
      focus.later_launches = is_thorough();
      check_series(computations[number], focus, 3000 + 10 * static_cast<int>(number) + kernel,
                   scaled(60));
    }
  }
}

TEST_P(Operands, MaskEveryOperationAndType) {
  for (int number = 0; number < (is_thorough() ? computations_per_cycle : 12); ++number) {
    if (!takes_turn(number)) continue;
    const Problem computation = masked_computation(is_thorough() ? number : 4 * number + 1,
                                                   rig().info().is_gpu() ? max_operations : 3);
    Random random(number);
    Focus focus = random.among(rig().survey(computation));
    focus.later_launches = is_thorough();
    check_series(computation, focus, 4000 + number, scaled(40));
  }
}

TEST_P(Operands, GiveTheSameBitsWhateverLiesUnderTheMask) {
  const Problem computation = telltale_computation(simulation_number());
  int series = 5000;
  for (Focus focus : rig().one_kernel_of_each_solver(computation, simulation_number())) {
    focus.later_launches = false;
    if (!takes_solver(++series)) continue;
    for (const std::uint64_t seed : seeds(series, affordable(scaled(15)))) {
      Random random(seed);
      const Forced forced = rig().draw(random, computation, focus);
      Trial trial = random_trial(random, forced.problem);
      const HostTensor& mask = trial.operands[1];
      const std::vector<HostOutput> before = check(trial, forced, seed);
      // Only an element that no selected position shares can change.
      if (forced.problem.lengths != forced.problem.operands[1].lengths ||
          forced.problem.lengths != broadcast_lengths(forced.problem))
        continue;
      Trial spoilt = trial;
      for (const i64 offset : trial.input.offsets)
        reference::store_real(computation.type, NAN, spoilt.input.data(), offset);
      for (std::size_t i = 0; i < mask.offsets.size(); ++i) {
        if (mask.element(i)[0] == std::byte{0}) continue;
        std::ranges::copy(trial.input.element(i),
                          spoilt.input.data() +
                              trial.input.offsets[i] * static_cast<i64>(size_of(computation.type)));
      }
      ASSERT_TRUE(have_same_bits(before, check(spoilt, forced, seed)))
          << "DYNREDUCE_TEST_SEED=" << seed;
    }
  }
}

TEST_P(Operands, StayFiniteWhereProductsBeyondTheRangeCancel) {
  const std::vector<Problem> computations = far_reaching_computations();
  Sharder sharder = Sharder::frugal(rig().engine());
  for (std::size_t number = 0; number < computations.size(); ++number) {
    // A GPU has a path of its own for the first two, so the CPU repeats the first.
    if (!takes_turn(number) && (number > 0 || rig().info().is_gpu())) continue;
    for (const std::uint64_t seed : seeds(7000 + static_cast<int>(number), scaled(6))) {
      Random random(seed);
      const Trial trial = cancelling_trial(random, computations[number]);
      std::vector<StatesBytes> parts;
      for (const Piece& piece : random_tiling(random, trial.problem))
        parts.push_back(sharder.reduce(random, trial, piece));
      for (const std::vector<HostOutput>& results :
           {PlacedTrial(rig().engine(), trial).run(rig().engine().prepare(trial.problem)),
            sharder.finish(trial, sharder.merge_anyhow(random, trial.problem, parts))}) {
        ASSERT_EQ(faults_of(trial, results) + (are_finite(results) ? "" : "not finite"), "")
            << text_of(trial) << "\nDYNREDUCE_TEST_SEED=" << seed;
      }
    }
  }
}

TEST_P(Operands, AreRightInShards) {
  std::vector<Problem> computations = formula_computations();
  std::ranges::rotate(computations, computations.begin() + 1);
  Sharder own = is_thorough() ? Sharder(rig().engine(), {}) : Sharder::frugal(rig().engine());
  for (std::size_t number = 0; number < computations.size(); ++number) {
    if (!takes_turn(number)) continue;
    for (const std::uint64_t seed : seeds(6000 + static_cast<int>(number), scaled(25))) {
      Random random(seed);
      const Trial trial =
          random_trial(random, with_random_shape(random, computations[number], 2000));
      std::vector<StatesBytes> parts;
      for (const Piece& piece : random_tiling(random, trial.problem))
        parts.push_back(own.reduce(random, trial, piece));
      ASSERT_EQ(faults_of(trial, own.finish(trial, own.merge_anyhow(random, trial.problem, parts))),
                "")
          << text_of(trial) << "\nDYNREDUCE_TEST_SEED=" << seed;
    }
  }
}

}  // namespace
}  // namespace dynreduce::test

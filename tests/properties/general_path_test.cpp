// The general path compiles nothing, so here every round draws a computation of its own.
#include <algorithm>
#include <functional>

#include "core/function_table.hpp"
#include "core/type_table.hpp"
#include "dynreduce/error.hpp"
#include "plan/formula.hpp"
#include "properties/property_test.hpp"
#include "properties/ragged_cases.hpp"
#include "properties/sharding.hpp"
#include "support/backward_problems.hpp"
#include "support/placed_trial.hpp"
#include "support/problems.hpp"
#include "support/transform_problems.hpp"
#include "tooling/plans.hpp"

namespace dynreduce::test {
namespace {

Type any_float(Random& random) {
  for (;;) {
    if (const Type type = random.among(all_types); is_float(type)) return type;
  }
}

void add_any_mask(Random& random, Problem& problem) {
  problem.operands.push_back({random.among({Role::where, Role::unless}), Type::boolean});
}

void make_reproducible(Problem& problem) {
  problem.reproducible = true;
  std::erase_if(problem.operations, [&](const Operation& operation) {
    const OperationRow& row = row_of(operation.op);
    const bool is_weighted = !problem.operands.empty() && problem.operands[0].role == Role::weights;
    return !row.has_reproducible_mode() || (is_weighted && row.method == Method::variance);
  });
  if (problem.operations.empty()) problem.operations = {{Op::sum}};
}

void add_weights(Random& random, Problem& problem, Type type) {
  const Role role = random.among({Role::weights, Role::weights, Role::factor});
  problem.operands = {{role, type}};
  for (Operation& operation : problem.operations) {
    operation.op =
        role == Role::factor ? Op::sum : random.among({Op::sum, Op::mean, Op::var, Op::std});
    operation.indices = false;
    if (operation.accumulator) operation.accumulator = Type::f64;
  }
}

Problem any_reduction(Random& random, bool may_have_operands = true) {
  Problem problem = numbered_computation(static_cast<int>(random.between(0, 100'000)), 3);
  if (may_have_operands && random.one_in(3)) add_weights(random, problem, random.among(all_types));
  if (may_have_operands && random.one_in(3)) add_any_mask(random, problem);
  if (random.one_in(3)) make_reproducible(problem);
  for (Operation& operation : problem.operations) {
    operation.round_to_nearest = random.one_in(4);
    // A mask or an empty segment gives the index -1.
    if (row_of(operation.op).yield == Yield::index) operation.output_type.reset();
  }
  return problem;
}

Problem any_ragged_reduction(Random& random) {
  if (!random.one_in(3)) return over_segments(any_reduction(random), random.one_in(2));
  Problem problem = any_reduction(random, false);
  problem.list = List{};
  if (problem.type == Type::f64) problem.list->tensors = {{Type::f32}, {Type::f8e4m3}};
  if (problem.type == Type::f32) problem.list->tensors = {{Type::f16}, {Type::bf16}};
  return problem;
}

Problem any_forward_function(Random& random) {
  return numbered_transform(2 * static_cast<int>(random.between(0, 100'000)));
}

Problem any_backward_function(Random& random) {
  Problem problem = random.among(backward_computations());
  problem.reproducible = random.one_in(3);
  // A narrower type could not hold what the trial saves.
  for (Operand& operand : problem.operands) {
    if (operand.type != Type::boolean && random.one_in(5)) operand.type = Type::f64;
  }
  if (random.one_in(4)) problem.transform.value().output_type = any_float(random);
  return problem;
}

/// Most are small, since the reference takes far longer than the run.
Trial trial_of(Random& random, const Problem& computation) {
  const i64 elements = random.one_in(60) ? 300'000 : random.one_in(4) ? 10'000 : 600;
  return random_trial(random, with_random_shape(random, computation, elements));
}

class GeneralPath : public PropertyTest {
 protected:
  void check_rounds(int series, int rounds, const std::function<Problem(Random&)>& computation) {
    for (const std::uint64_t seed : seeds(2 * series + GetParam().number, rounds_of(rounds))) {
      Random random(seed);
      const Trial trial = trial_of(random, computation(random));
      if (check(trial, {trial.problem, {}, "the general path"}, seed).empty()) return;
    }
  }

  /// Each computation costs a compile or two.
  void compare_bits(const Problem& computation, int series) {
    const Engine compiling({.backend = Backend::cpu});
    std::optional<Focus> focus;
    for (const std::uint64_t seed : seeds(series, 30)) {
      Random random(seed);
      if (!focus) focus = rig().one_kernel_of_each_solver(computation, 0).front();
      focus->later_launches = false;
      const Forced forced = rig().draw(random, computation, *focus);
      const Trial trial = random_trial(random, forced.problem);
      const Plan compiled = prepare(compiling, checked(trial.problem), forced.schedule);
      ASSERT_NE(schedule_of(compiled).solver, schedule_of(rig().load(forced)).solver);
      ASSERT_TRUE(have_same_bits(PlacedTrial(compiling, trial).run(compiled),
                                 PlacedTrial(rig().engine(), trial).run(rig().load(forced))))
          << text_of(trial) << "\nDYNREDUCE_TEST_SEED=" << seed;
    }
  }

  static int rounds_of(int usual) { return scaled(is_full_run() ? 10 * usual : usual); }
};
INSTANTIATE_TEST_SUITE_P(, GeneralPath,
                         testing::Values(Share{"general", 0, 2}, Share{"general_least", 1, 2}),
                         testing::PrintToStringParamName());

TEST_P(GeneralPath, ReducesRightly) {
  check_rounds(1, 1500, [](Random& random) { return any_reduction(random); });
}

TEST_P(GeneralPath, ReducesSegmentsAndListsRightly) { check_rounds(2, 500, any_ragged_reduction); }

TEST_P(GeneralPath, TransformsRightly) { check_rounds(3, 400, any_forward_function); }

TEST_P(GeneralPath, GivesRightGradients) { check_rounds(4, 150, any_backward_function); }

TEST_P(GeneralPath, ReducesShardsRightly) {
  Sharder sharder(rig().engine(), {});
  for (const std::uint64_t seed : seeds(10 + GetParam().number, rounds_of(500))) {
    Random random(seed);
    const Problem computation = any_reduction(random);
    if (first_without_record(computation_of(computation))) continue;
    const Trial trial = trial_of(random, computation);
    std::vector<StatesBytes> parts;
    for (const Piece& piece : random_tiling(random, trial.problem))
      parts.push_back(sharder.reduce(random, trial, piece));
    const StatesBytes whole = sharder.merge_anyhow(random, trial.problem, parts);
    ASSERT_EQ(faults_of(trial, sharder.finish(trial, whole)), "")
        << text_of(trial) << "\nDYNREDUCE_TEST_SEED=" << seed;
  }
}

/// Recorded bits cover the floats. Here the path loads other types than a kernel does.
TEST_P(GeneralPath, HasTheReproducibleBitsOfCompiledKernels) {
  std::vector<Problem> computations{
      {.type = Type::i32,
       .operations = {{Op::mean}, {Op::sum, Type::f64, Type::f64}},
       .operands = {{Role::weights, Type::f32}}},
      {.type = Type::i16, .operations = {{Op::var}, {Op::norm2}, {Op::logsum}}}};
  for (int number = 0; is_full_run() && number < scaled(40); ++number) {
    Random random(number);
    computations.push_back(number % 4 < 2   ? any_reduction(random)
                           : number % 8 < 6 ? any_forward_function(random)
                                            : any_backward_function(random));
  }
  for (int number = 0; number < std::ssize(computations); ++number) {
    Problem& computation = computations[number];
    if (!computation.transform) make_reproducible(computation);
    computation.reproducible = true;
    if (is_mine(number)) compare_bits(computation, 20 + number);
  }
}

}  // namespace
}  // namespace dynreduce::test

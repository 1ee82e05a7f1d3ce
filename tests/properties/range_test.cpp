// A result that fits is right, however near the ends of their type's range the elements lie.
#include <cmath>

#include "core/type_table.hpp"
#include "plan/formula.hpp"
#include "plan/planner.hpp"
#include "properties/property_test.hpp"
#include "properties/sharding.hpp"
#include "support/problems.hpp"
#include "support/values.hpp"

namespace dynreduce::test {
namespace {

/// Every way to finish a result that leaves its accumulator's range or digits.
std::vector<Problem> range_computations() {
  return {{.type = Type::f32,
           .operations = {{Op::sum}, {Op::mean}, {Op::std}, {Op::logsumexp}, {Op::rms}}},
          {.type = Type::f64, .operations = {{Op::mean}, {Op::var}, {Op::sumsq}, {Op::logsumexp}}},
          {.type = Type::i64,
           .operations =
               {{Op::mean, Type::i64}, {Op::std}, {Op::sum, Type::u64}, {Op::prod, Type::i32}}},
          {.type = Type::bf16,
           .operations = {{Op::mean, Type::f64},
                          {Op::var, Type::f64},
                          {Op::logsumexp, Type::f64},
                          {Op::sumsq, Type::f64}},
           .nan = Nan::omit},
          {.type = Type::u64,
           .operations =
               {{Op::mean}, {Op::var}, {Op::sumsq, Type::f32}, {Op::prod_nonzero, Type::f64}}},
          {.type = Type::f32,
           .operations = {{Op::logsum},
                          {Op::norm1},
                          {Op::norm2},
                          {Op::sum, Type::i64},
                          {.op = Op::mean, .output_type = Type::i8, .round_to_nearest = true}}},
          {.type = Type::f64,
           .operations = {{Op::logsum}, {Op::sum}, {Op::std}, {Op::norm1}, {Op::rms}}},
          {.type = Type::i32,
           .operations = {{Op::sum, Type::i32}, {Op::sumsq, Type::u64}, {Op::norm1, Type::f32}}},
          {.type = Type::f64, .operations = {{Op::mean}, {Op::sum}}, .reproducible = true},
          {.type = Type::i64,
           .operations = {{.op = Op::mean, .output_type = Type::i64, .round_to_nearest = true},
                          {Op::sumsq, Type::f64}},
           .reproducible = true},
          {.type = Type::f32,
           .operations = {{Op::std}, {Op::logsumexp}},
           .nan = Nan::omit,
           .reproducible = true},
          {.type = Type::f64, .operations = {{Op::var}, {Op::logsumexp}}, .reproducible = true},
          {.type = Type::i64, .operations = {{Op::var}}, .reproducible = true},
          {.type = Type::f16, .operations = {{Op::sum}}},
          {.type = Type::bf16, .operations = {{Op::var}, {Op::std, Type::f32}}},
          {.type = Type::f16, .operations = {{Op::var, Type::f32}, {Op::sum}}}};
}

Trial trial_at_the_ends(Random& random, const Problem& problem) {
  Trial trial = random_trial(random, problem);
  trial.data_kind = fill_from_the_ends(random, trial.input);
  return trial;
}

using RangeEnds = PropertyTest;
DYNREDUCE_RUN_ON(RangeEnds, 1, 1, 10, with_general_path);

/// Where compiles are dear, each computation gets one solver. The simulated GPUs take turns, and
/// the CPU takes every other computation.
TEST_P(RangeEnds, GiveRightResultsInEverySolver) {
  const std::vector<Problem> computations = range_computations();
  for (int number = 0; number < std::ssize(computations); ++number) {
    const bool its_turn = number % (rig().is_simulated() ? 3 : 2) == simulation_number();
    if (!is_mine(number) || !(is_thorough() || its_turn)) continue;
    std::vector<Focus> kernels = rig().survey(computations[number]);
    Random(number).shuffle(kernels);
    kernels.resize(is_thorough() ? 6 : 1);
    int series = 10 * number;
    for (const Focus& focus : kernels) {
      for (const std::uint64_t seed : seeds(++series, affordable(scaled(80)))) {
        Random random(seed);
        const Forced forced = rig().draw(random, computations[number], focus);
        if (check(trial_at_the_ends(random, forced.problem), forced, seed).empty()) break;
      }
    }
  }
}

using RangeEndsInShards = PropertyTest;
DYNREDUCE_RUN_ON(RangeEndsInShards, 1, 1, 10, with_general_path);

TEST_P(RangeEndsInShards, GiveRightResults) {
  const std::vector<Problem> computations = range_computations();
  Sharder sharder = Sharder::frugal(rig().engine());
  for (int number = 0; number < std::ssize(computations); ++number) {
    if (!takes_turn(number) || first_without_record(computation_of(computations[number]))) continue;
    for (const std::uint64_t seed : seeds(number, affordable(scaled(100)))) {
      Random random(seed);
      const Trial trial =
          trial_at_the_ends(random, with_random_shape(random, computations[number], 2000));
      std::vector<StatesBytes> parts;
      for (const Piece& piece : random_tiling(random, trial.problem)) {
        parts.push_back(sharder.reduce(random, trial, piece));
      }
      const StatesBytes states = sharder.merge_anyhow(random, trial.problem, parts);
      ASSERT_EQ(faults_of(trial, sharder.finish(trial, states)), "")
          << text_of(trial) << "\nDYNREDUCE_TEST_SEED=" << seed;
    }
  }
}

}  // namespace
}  // namespace dynreduce::test

// Segments, `take` and lists agree with the reference, whichever kernel reads them.
#include <algorithm>
#include <tuple>

#include "host/reference/elements.hpp"
#include "properties/operand_computations.hpp"
#include "properties/ragged_cases.hpp"
#include "support/placed_trial.hpp"
#include "support/problems.hpp"

namespace dynreduce::test {
namespace {

/// Unsigned outputs cannot hold the index of an empty segment.
Problem with_signed_indices(Problem problem) {
  for (Operation& operation : problem.operations) {
    if (operation.op == Op::argmin || operation.op == Op::argmax) operation.output_type.reset();
  }
  return problem;
}

/// Every operation meets every type, and each formula with operands has its turn.
std::vector<Problem> ragged_computations() {
  std::vector<Problem> with_operands = weighted_computations();
  std::ranges::move(expression_computations(), back_inserter(with_operands));
  std::vector<Problem> all;
  for (int number = 0; number < computations_per_cycle; ++number) {
    Problem problem = with_signed_indices(numbered_computation(number, is_full_run() ? 8 : 4));
    if (number % 4 == 3) {
      problem.list = List{};
      if (problem.type == Type::f64) problem.list->tensors = {{Type::f32}, {Type::f8e4m3}};
      all.push_back(problem);
    } else {
      if (number % 5 == 1)
        problem.operands = {{number % 2 == 0 ? Role::unless : Role::where, Type::boolean}};
      all.push_back(over_segments(problem, number % 3 == 2));
    }
    if (number < std::ssize(with_operands))
      all.push_back(over_segments(with_operands[number], number % 2 == 0));
  }
  Problem widened{.type = Type::f64, .operations = {{Op::norm2}, {Op::argmin}}};
  widened.list = List{{{Type::f32}, {Type::f16}}};
  all.push_back(widened);
  return all;
}

using EveryRaggedKernel = RaggedTest;
DYNREDUCE_RUN_ON(EveryRaggedKernel, 1, 1, 6);

TEST_P(EveryRaggedKernel, AgreesWithTheReference) {
  int item = 0;
  for (const Problem& computation : {telltale_segments(), telltale_bags(), telltale_list()}) {
    for (const Focus& focus : kernels_to_test(computation)) {
      if (takes_item(++item)) check_series(computation, focus, item, scaled(60));
    }
  }
}

/// One operation on halves has kernels of its own, with longer tiles and more columns in a lane.
TEST_P(EveryRaggedKernel, OfAPlainSumOfHalvesAgreesWithTheReference) {
  if (!rig().info().is_gpu() || !takes_item(5)) return;
  const Problem computation =
      over_segments({.type = Type::bf16, .operations = {{Op::sum, Type::f32}}});
  int series = 50;
  for (const Focus& focus : rig().survey(computation)) {
    const Variant& variant = focus.variant;
    if (!variant.wide && (variant.loads == 16 || variant.vector == 2 || is_thorough()))
      check_series(computation, focus, ++series, scaled(30));
  }
  EXPECT_GE(series, 52) << "the solvers no longer offer them";
}

/// So has one operation on short segments: wide rows go by a shelf, and narrow ones in pairs.
TEST_P(EveryRaggedKernel, ForShortSegmentsAgreesWithTheReference) {
  if (!rig().info().is_gpu() || !takes_item(2)) return;
  int series = 80;
  for (const Op op : {Op::argmax, Op::var}) {
    const Problem computation = over_segments({.operations = {{op}}});
    for (const Focus& focus : rig().survey(computation)) {
      const Variant& variant = focus.variant;
      const bool is_wanted = (op == Op::var) == (focus.solver->name() == "staged-segments");
      if (variant.irregular && !variant.wide &&
          ((is_wanted && variant.vector == 2) || is_thorough()))
        check_series(computation, focus, ++series, scaled(30));
    }
  }
  EXPECT_GE(series, 82) << "the solvers no longer offer them";
}

using AnyRaggedComputation = RaggedTest;
DYNREDUCE_RUN_ON(AnyRaggedComputation, 1, 1, 16);

TEST_P(AnyRaggedComputation, AgreesWithTheReference) {
  const std::vector<Problem> computations = ragged_computations();
  for (int number = 0; number < std::ssize(computations); ++number) {
    if (!is_thorough() && number % 7 != 0) continue;
    if (!takes_turn(is_thorough() ? number : number / 7 + 3)) continue;
    const std::vector<Focus> kernels =
        rig().one_kernel_of_each_solver(computations[number], number);
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      if (is_full_run() || i == number % kernels.size())
        check_series(computations[number], kernels[i], 100 + number, scaled(20));
    }
  }
}

using RaggedUserText = RaggedTest;
DYNREDUCE_RUN_ON(RaggedUserText, 1, 0, 1);

TEST_P(RaggedUserText, ADefinitionGivesWhatItsBuiltInTwinDoes) {
  const Problem own = over_segments({.operations = {{.definition = own_norm1}}});
  for (const Focus& focus : rig().one_kernel_of_each_solver(own, 2)) {
    for (const std::uint64_t seed : seeds(200, affordable(scaled(20)))) {
      Random random(seed);
      const Forced forced = rig().draw(random, own, focus);
      Problem twin = forced.problem;
      twin.operations = {{Op::norm1}};
      Trial trial = random_trial(random, twin);
      // The definition's plain sum has no guard against overflow.
      for (const i64 offset : trial.input.offsets)
        reference::store_real(Type::f32, random.fraction() - 0.5, trial.input.data(), offset);
      if (check(trial, forced, seed).empty()) return;
    }
    if (!is_thorough()) return;
  }
}

using EmptySegments = RaggedTest;
DYNREDUCE_RUN_ON(EmptySegments, 1, 0, 1, with_general_path);

TEST_P(EmptySegments, AWholeValueIsScaledExactly) {
  constexpr i64 beyond_doubles = (i64{1} << 60) + 1;
  Problem problem =
      with_rows(over_segments({.type = Type::i8, .operations = {{Op::sum}}}), 5, 1, 1);
  problem.segments.value().empty = beyond_doubles;
  Random random(0);
  Trial trial = blank_trial(random, problem);
  for (const i64 number : {0, 1}) set_entry(offsets_in(trial), number, 2);
  trial.outputs[0].alpha = 3;
  const std::vector<HostOutput> results = check(trial, planned(problem), 0);
  ASSERT_FALSE(results.empty());
  EXPECT_EQ(entry_of(results[0].values, 0), 3 * beyond_doubles);
}

class ReproducibleSegments : public RaggedTest {
 protected:
  /// The outputs of a plain reduction over some rows of a packed input.
  std::vector<HostOutput> plain_results(const Trial& trial, i64 first, i64 end) {
    Problem problem = trial.problem;
    problem.segments.reset();
    problem.lengths[0] = end - first;
    Random random(0);
    Trial plain = blank_trial(random, problem);
    const i64 row_bytes = static_cast<i64>(trial.input.extent) / trial.problem.lengths[0];
    std::copy_n(trial.input.data() + first * row_bytes, plain.input.extent, plain.input.data());
    if (rig().is_real_gpu())
      return PlacedTrial(rig().engine(), plain).run(rig().engine().prepare(problem));
    // All kernels on all devices give the same bits, so one will do.
    if (!general_) general_ = cpu_.one_kernel_of_each_solver(problem, 0).back();
    general_->later_launches = false;
    return PlacedTrial(cpu_.engine(), plain)
        .run(cpu_.load(cpu_.force(random, problem, *general_).value()));
  }

  void compare_some_segments(Random& random, Trial& trial, const std::vector<HostOutput>& results) {
    const HostTensor& offsets = offsets_in(trial);
    const i64 count = std::ssize(offsets.offsets) - 1;
    for (i64 segment = 0; segment < count; segment += random.between(1, count / 4 + 1)) {
      const auto plain =
          plain_results(trial, entry_of(offsets, segment), entry_of(offsets, segment + 1));
      for (std::size_t i = 0; i < plain.size(); ++i) {
        const std::size_t width = plain[i].values.offsets.size();
        for (std::size_t column = 0; column < width; ++column) {
          ASSERT_TRUE(std::ranges::equal(plain[i].values.element(column),
                                         results[i].values.element(segment * width + column)))
              << "operation " << i << ", segment " << segment << " of " << text_of(trial);
        }
      }
    }
  }

 private:
  Rig cpu_{"cpu"};
  std::optional<Focus> general_;
};
DYNREDUCE_RUN_ON(ReproducibleSegments, 1, 1, 1);

TEST_P(ReproducibleSegments, HaveTheBitsOfTheirPlainReductions) {
  if (rig().is_simulated() && !takes_item(0)) return;
  Problem computation = over_segments({.operations = {{Op::mean}}, .reproducible = true});
  if (is_thorough()) computation.operations = {{Op::sum}, {Op::var}, {Op::logsumexp}};
  for (const std::uint64_t seed : seeds(300, affordable(scaled(30)))) {
    Random random(seed);
    const i64 width = seed % 2 == 0 ? 1 : 24;
    const i64 rows = rig().most_elements / width / random.up_to(8);
    const Problem problem = with_rows(computation, rows, width, random.up_to(rows));
    Trial trial = random_trial(random, problem);
    for (HostOutput& output : trial.outputs) std::tie(output.alpha, output.beta) = std::pair(1, 0);
    const std::vector<HostOutput> results = check(trial, planned(problem), seed);
    if (results.empty()) return;
    compare_some_segments(random, trial, results);
  }
}

}  // namespace
}  // namespace dynreduce::test

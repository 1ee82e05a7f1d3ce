// Random transforms agree with the reference, whichever solver and choice runs them.
#include <algorithm>
#include <set>

#include "core/transform.hpp"
#include "host/reference/elements.hpp"
#include "plan/planner.hpp"
#include "properties/property_test.hpp"
#include "properties/transform_cases.hpp"
#include "support/placed_trial.hpp"
#include "support/problems.hpp"
#include "support/transform_problems.hpp"

namespace dynreduce::test {
namespace {

/// A long reduction takes two.
constexpr std::size_t usual_first_stages = 3;

class TransformTest : public PropertyTest {
 protected:
  /// Each with the number of its series. The simulated GPUs share one deal between them.
  std::vector<std::pair<int, TransformCase>> own_cases() {
    const int usual = rig().is_real_gpu() ? 112 : rig().is_simulated() ? 28 : 8;
    const int count = std::min(scaled(usual), 4 * usual);
    std::vector<std::pair<int, TransformCase>> own;
    int series = 0;
    for (const TransformCase& each : deal_cases(transform_computations(), rig().info(), count)) {
      if (++series % 3 == simulation_number() || !rig().is_simulated())
        own.emplace_back(series, each);
    }
    return own;
  }

  int rounds_of_a_case() { return scaled(rig().is_simulated() ? 60 : 40); }

  void check_case(const TransformCase& each, int series, int rounds,
                  std::size_t first_stages = usual_first_stages) {
    for (const auto& [seed, forced] : draw_series(rig(), each, series, rounds, first_stages)) {
      if (!is_wanted(seed)) continue;
      Random random(~seed);
      Trial trial = random_trial(random, forced.problem);
      if (takes_targets(forced.problem) && rig().info().is_gpu()) spoil_a_target(random, trial);
      if (check(trial, forced, seed).empty()) break;
    }
  }

 private:
  /// The CPU refuses a target that is no class. A GPU gives NaN, and must not read by it.
  static void spoil_a_target(Random& random, Trial& trial) {
    HostTensor& targets = trial.operands[0];
    if (targets.offsets.empty()) return;
    const reference::Whole wrapping = reference::Whole{1} << random.among({32, 63, 64});
    const auto target = random.among<reference::Whole>(
        {-1, checked(trial.problem).count, wrapping, wrapping - 100});
    reference::store_whole(targets.type, target, targets.data(), random.among(targets.offsets));
  }
};

using EveryTransformKernel = TransformTest;
DYNREDUCE_RUN_ON(EveryTransformKernel, 2, 2, 32);

TEST_P(EveryTransformKernel, AgreesWithTheReference) {
  if (!rig().is_simulated()) rig().most_elements = 100'000;
  for (std::size_t number = 0; const auto& [series, each] : own_cases()) {
    if (is_mine(number++)) check_case(each, series, rounds_of_a_case());
  }
}

using AnyTransformAndType = TransformTest;
DYNREDUCE_RUN_ON(AnyTransformAndType, 0, 1, 16);

/// Half go in two stages, whose kernels must agree on the layout of every state.
TEST_P(AnyTransformAndType, AgreesWithTheReference) {
  rig().most_elements = 12'000;
  for (int number = 0; number < scaled(rig().is_real_gpu() ? 40 : 3); ++number) {
    if (!is_mine(number) || (rig().is_simulated() && number % 3 != simulation_number())) continue;
    const Problem computation = numbered_transform(number);
    const std::vector<Focus> kernels = rig().one_kernel_of_each_solver(computation, number);
    Random random(number);
    check_case({computation, random.one_in(2) ? kernels.back() : random.among(kernels)}, number, 40,
               1);
  }
}

using TargetsInTwoStages = TransformTest;
DYNREDUCE_RUN_ON(TargetsInTwoStages, 0, 1, 1);

/// A second stage without a map walks the input in a way of its own.
TEST_P(TargetsInTwoStages, AreFoundInEveryLayout) {
  if (rig().is_simulated() && simulation_number() != 0)
    GTEST_SKIP() << "one simulated GPU is enough";
  const std::vector<Problem> computations = transform_computations();
  const Problem& computation =
      *std::ranges::find_if(computations, [](const Problem& each) { return takes_targets(each); });
  const Solver* const solver = solvers_for(rig().info(), computation_of(computation)).back();
  const Variant variant = solver->variants(computation_of(computation), rig().info()).front();
  check_case({computation, {solver, variant}}, 1, 60, 1);
}

using RandomTransforms = TransformTest;
DYNREDUCE_RUN_ON(RandomTransforms, 1, 1, 1);

/// What a GPU's kernel does with a choice, which the variant alone does not tell.
void note_courses(const Forced& forced, const DeviceInfo& device, std::set<std::string>& met) {
  const Choice& choice = forced.choice;
  const i64 count = checked(forced.problem).count;
  if (forced.schedule.launches.size() > 1) {
    met.insert(choice.splits > 1 ? "a second stage in splits" : "a second stage");
    return;
  }
  if (forced.schedule.launches.empty()) return;
  const i64 team = choice.width * choice.depth;
  if (choice.depth > 1)
    met.insert(team <= device.wave_width ? "a team within a wave" : "a team of waves");
  if (choice.cluster) met.insert("a cluster");
  if (choice.width > 1) met.insert("columns");
  if (count > choice.depth * choice.splits * choice.variant.loads * choice.variant.vector)
    met.insert("rounds");
  const bool is_staged = forced.schedule.solver.starts_with("short-");
  if (!is_staged && choice.reach > 0) met.insert("a shelf");
  if (is_staged && choice.reach > choice.threads / choice.depth)
    met.insert("passes over a stretch");
}

/// It draws the same problems as EveryTransformKernel.
TEST_P(RandomTransforms, TakeEveryCourseThroughAKernel) {
  if (!rig().info().is_gpu() || scaled(100) < 100) GTEST_SKIP() << "it is for GPUs, at full rounds";
  if (!rig().is_simulated()) rig().most_elements = 100'000;
  std::set<std::string> met;
  for (const auto& [series, each] : own_cases()) {
    for (const auto& drawn :
         draw_series(rig(), each, series, rounds_of_a_case(), usual_first_stages))
      note_courses(drawn.second, rig().info(), met);
  }
  std::set<std::string> all{"a second stage",
                            "a second stage in splits",
                            "a team within a wave",
                            "a team of waves",
                            "columns",
                            "rounds",
                            "a shelf"};
  if (rig().info().max_cluster > 1) all.insert("a cluster");
  // A simulated GPU has only some of the kernels.
  const auto can_take_passes = [](const auto& own) {
    return own.second.focus.solver->name() == "short-general";
  };
  if (std::ranges::any_of(own_cases(), can_take_passes)) all.insert("passes over a stretch");
  EXPECT_EQ(met, all);
}

using LongTransforms = TransformTest;
DYNREDUCE_RUN_ON(LongTransforms, 1, 0, 6);

/// The planner's choice and each solver's cheapest, with up to millions in one reduction.
TEST_P(LongTransforms, AgreeWithTheReference) {
  const std::vector<Problem> computations = transform_computations();
  const int count = rig().is_real_gpu() ? 6 : 3;
  for (const std::uint64_t seed : seeds(0, scaled(count))) {
    if (!is_mine(seed)) continue;
    Random random(seed);
    Problem problem = computations[seed % computations.size()];
    const i64 length = std::array<i64, 3>{2'000'003, 1 << 20, 400'008}.at(seed % 3);
    const i64 others = 2'100'000 / length;
    problem.lengths = seed % 3 == 2 ? std::vector{length, others - 1} : std::vector{others, length};
    problem.axes = {seed % 3 == 2 ? 0 : 1};
    shape_other_arrays(random, problem, false);
    const Trial trial = random_trial(random, problem);
    const Schedule planned = plan(checked(problem), rig().info());
    check(trial, {problem, planned, "the planner's"}, seed);

    std::vector<Candidate> candidates = candidates_of(problem, rig().info());
    std::ranges::stable_sort(candidates, {},
                             [](const Candidate& each) { return each.choice.estimated_us; });
    std::set<std::string_view> solvers{planned.solver};
    for (const Candidate& candidate : candidates) {
      if (!solvers.insert(candidate.solver->name()).second) continue;
      check(trial, {problem, schedule_of(problem, rig().info(), candidate), text_of(candidate)},
            seed);
    }
  }
}

using StaticTransforms = TransformTest;
DYNREDUCE_RUN_ON(StaticTransforms, 0, 1, 1);

/// Every shape costs a compile, so each simulated GPU takes one.
TEST_P(StaticTransforms, AgreeWithTheReference) {
  std::vector<std::pair<int, TransformCase>> cases = own_cases();
  Random(simulation_number()).shuffle(cases);
  cases.resize(std::min<std::size_t>(cases.size(), scaled(rig().is_real_gpu() ? 8 : 1)));
  for (auto& [series, each] : cases) {
    each.computation.static_geometry = true;
    check_case(each, series, 1);
  }
}

/// Few and small, for a GPU's memory and race checkers, which slow every launch. The kernels are
/// the first of those above, so they are compiled already if those tests have run.
using Checkers = TransformTest;
DYNREDUCE_RUN_ON(Checkers, 0, 0, 1);

TEST_P(Checkers, FindNothingInAnyKernelOfATransform) {
  rig().most_elements = 20'000;
  rig().most_threads = 8192;
  int series = 0;
  for (const TransformCase& each : deal_cases(transform_computations(), rig().info(), 40))
    check_case(each, ++series, scaled(10));
}

}  // namespace
}  // namespace dynreduce::test

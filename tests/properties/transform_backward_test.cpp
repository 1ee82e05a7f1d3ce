// The backward functions agree with the reference, whichever solver and choice runs them.
#include <algorithm>
#include <optional>
#include <tuple>

#include "host/reference/elements.hpp"
#include "plan/planner.hpp"
#include "properties/property_test.hpp"
#include "properties/transform_cases.hpp"
#include "simulation/simulation.hpp"
#include "support/backward_problems.hpp"
#include "support/placed_trial.hpp"
#include "support/problems.hpp"

namespace dynreduce::test {
namespace {

class BackwardTest : public PropertyTest {
 protected:
  /// Each kind of kernel gets some of the computations that have it, and the least used go first.
  /// With `every_variant`, kernels that differ in their loads or their width are of different
  /// kinds.
  std::vector<TransformCase> dealt_cases(bool every_variant, int turns) {
    const auto kind_of = [&](const Focus& focus) {
      const Variant& own = focus.variant;
      return std::tuple(own.family, own.irregular, every_variant ? own.loads : 0,
                        own.wide && every_variant);
    };
    const std::vector<Problem> computations = backward_computations();
    std::vector<std::vector<Focus>> surveys;
    std::vector<Focus> kinds;
    for (const Problem& computation : computations) {
      for (const Focus& focus : surveys.emplace_back(rig().survey(computation))) {
        if (std::ranges::count(kinds, kind_of(focus), kind_of) == 0) kinds.push_back(focus);
      }
      Random(surveys.size()).shuffle(surveys.back());
    }
    std::vector<int> uses(computations.size());
    std::vector<TransformCase> cases;
    for (int turn = 0; turn < turns; ++turn) {
      for (const Focus& kind : kinds) {
        std::optional<std::size_t> best;
        for (std::size_t i = 0; i < computations.size(); ++i) {
          const bool has_it = std::ranges::count(surveys[i], kind_of(kind), kind_of) > 0;
          if (has_it && (!best || uses[i] < uses[*best])) best = i;
        }
        ++uses[best.value()];
        cases.push_back(
            {computations[*best], *std::ranges::find(surveys[*best], kind_of(kind), kind_of)});
      }
    }
    return cases;
  }

  void check_case(const TransformCase& each, int series, int rounds, std::size_t reductions) {
    for (const auto& [seed, forced] : draw_series(rig(), each, series, rounds, reductions)) {
      if (!is_wanted(seed)) continue;
      Random random(~seed);
      if (check(random_trial(random, forced.problem), forced, seed).empty()) break;
    }
  }
};

using EveryBackwardKernel = BackwardTest;
DYNREDUCE_RUN_ON(EveryBackwardKernel, 1, 1, 16);

TEST_P(EveryBackwardKernel, AgreesWithTheReference) {
  if (!rig().is_simulated()) rig().most_elements = 100'000;
  const bool thorough = is_thorough();
  int series = 0;
  for (const TransformCase& each : dealt_cases(thorough, thorough ? 2 : 1)) {
    ++series;
    if (is_mine(series) && (thorough || !rig().is_simulated() || series % 3 == simulation_number()))
      check_case(each, series, scaled(30), thorough ? 3 : 2);
  }
}

/// Of bf16, with a weight of f32 along the rows.
Problem layer_norm_backward(i64 rows, i64 length) {
  return {.type = Type::bf16,
          .lengths = {rows, length},
          .axes = {1},
          .operands = {{.type = Type::bf16, .lengths = {rows, length}, .name = "x"},
                       {.lengths = {rows, 1}, .name = "mean"},
                       {.lengths = {rows, 1}, .name = "rstd"},
                       {.lengths = {length}, .name = "weight"}},
          .transform = Transform{.function = Function::layer_norm_backward,
                                 .weight_gradient = std::vector{length},
                                 .bias_gradient = std::vector{length}}};
}

using SummingRows = BackwardTest;
DYNREDUCE_RUN_ON(SummingRows, 1, 1, 1);

/// On a device with one processor, each block takes many rows, and the last ones fewer.
TEST_P(SummingRows, AddUpTheRowsOfEveryBlock) {
  if (rig().is_simulated() && simulation_number() != 0 && !is_thorough())
    GTEST_SKIP() << "one simulated GPU serves";
  DeviceInfo device = rig().info();
  device.processors = 1;
  for (const auto& [rows, length] : {std::pair<i64, i64>{1001, 96}, {37, 776}, {21, 2504}}) {
    const Problem problem = layer_norm_backward(rows, length);
    const Schedule schedule = plan(checked(problem), device);
    EXPECT_EQ(schedule.solver, "summing-rows");
    Random random(rows);
    check(random_trial(random, problem), {problem, schedule, "the planner's"}, 0);
  }
}

TEST(BackwardReference, RefusesAnElementOfAnyOutputThatIsSlightlyOff) {
  const Rig cpu("cpu");
  const Problem problem = layer_norm_backward(37, 776);
  Random random(2);
  const Trial trial = random_trial(random, problem);
  const auto right = PlacedTrial(cpu.engine(), trial).run(cpu.engine().prepare(problem));
  EXPECT_EQ(faults_of(trial, right), "");
  for (std::size_t output = 0; output < right.size(); ++output) {
    auto wrong = right;
    HostTensor& values = wrong[output].values;
    const double value = reference::load_real(values.type, values.data(), 5);
    reference::store_real(values.type, value * 1.02, values.data(), 5);
    EXPECT_NE(faults_of(trial, wrong), "") << "output " << output;
  }
}

using ReproducibleBackward = BackwardTest;
DYNREDUCE_RUN_ON(ReproducibleBackward, 0, 1, 1, with_general_path);

/// Of its first elements.
std::uint64_t digest_of(const HostTensor& tensor, std::size_t elements) {
  std::string bits;
  for (std::size_t i = 0; i < elements; ++i) {
    for (const std::byte byte : tensor.element(i)) bits.push_back(static_cast<char>(byte));
  }
  return fnv1a(bits);
}

TEST_P(ReproducibleBackward, HasTheBitsOfTheCpuInAnyBatch) {
  if (rig().is_simulated() && simulation_number() != 1 && !is_thorough())
    GTEST_SKIP() << "one simulated GPU serves";
  constexpr i64 length = 200;
  Problem whole = layer_norm_backward(7, length);
  whole.reproducible = true;
  // A result of floats shows the last bits of the sums.
  whole.transform.value().output_type = Type::f32;
  Random random(1);
  Trial trial = blank_trial(random, whole);
  auto fill = [step = 0](HostTensor& tensor) mutable {
    for (const i64 offset : tensor.offsets)
      reference::store_real(tensor.type, (++step * 37 % 101 - 40) / 30.0, tensor.data(), offset);
  };
  fill(trial.input);
  for (HostTensor& operand : trial.operands) fill(operand);
  const Rig cpu("cpu");
  const auto expected = PlacedTrial(cpu.engine(), trial).run(cpu.engine().prepare(whole));
  const auto own = check(trial, {whole, plan(checked(whole), rig().info()), "the planner's"}, 0);
  EXPECT_TRUE(have_same_bits(own, expected));
  // Users rely on these bits. A change to them breaks a promise, and is never the fix for this
  // test.
  EXPECT_EQ(digest_of(expected[0].values, 7 * length), 0x62159e4a08de6bbbU);
  EXPECT_EQ(digest_of(expected[1].values, length), 0x5de0a72d6e23c16bU);

  // The first two rows alone, through the last solver.
  Problem part = layer_norm_backward(2, length);
  part.reproducible = true;
  part.transform = Transform{Function::layer_norm_backward, Type::f32};
  Trial alone = blank_trial(random, part);
  alone.input = trial.input;
  alone.operands = trial.operands;
  const Candidate other = candidates_of(part, rig().info()).back();
  const auto first =
      check(alone, {part, schedule_of(part, rig().info(), other), text_of(other)}, 0);
  ASSERT_FALSE(first.empty());
  EXPECT_EQ(digest_of(first[0].values, 2 * length), digest_of(expected[0].values, 2 * length));
}

/// For a GPU's memory and race checkers, as in transform_random_test.cpp.
using BackwardCheckers = BackwardTest;
DYNREDUCE_RUN_ON(BackwardCheckers, 0, 0, 1);

TEST_P(BackwardCheckers, FindNothingInAnyKernel) {
  rig().most_elements = 20'000;
  rig().most_threads = 8192;
  int series = 0;
  for (const TransformCase& each : dealt_cases(false, 2)) check_case(each, ++series, scaled(10), 2);
}

TEST(BackwardPlans, OfAnySizeAreLaunchesThatTheDeviceAllows) {
  int series = 0;
  for (const char* target : {"sm_90", "sm_75", "gfx942", "gfx1100"}) {
    const DeviceInfo device = describe_target(target);
    for (const Problem& computation : backward_computations()) {
      for (const std::uint64_t seed : seeds(++series, scaled(30))) {
        Random random(seed);
        const Problem problem = with_random_shape(random, computation, random.up_to(i64{1} << 44));
        for (const Launch& launch : plan(checked(problem), device).launches) {
          ASSERT_NO_THROW(simulation::check_launch_shape(launch.shape, device)) << text_of(problem);
        }
      }
    }
  }
}

}  // namespace
}  // namespace dynreduce::test

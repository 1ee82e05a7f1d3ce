// Random problems agree with the reference, whichever solver and choice runs them.
#include <algorithm>
#include <cstdlib>

#include "core/type_table.hpp"
#include "host/reference/elements.hpp"
#include "plan/planner.hpp"
#include "properties/property_test.hpp"
#include "support/placed_trial.hpp"
#include "support/problems.hpp"

namespace dynreduce::test {
namespace {

/// A sum shows any element that is missed or met twice, and an index any that is misplaced.
Problem telltale_computation(Type type) {
  return {.type = type, .operations = {{Op::sum}, {.op = Op::max, .indices = true}}};
}

/// Kernels differ by the size of an element. Where compiles are dear, the targets share the sizes.
std::vector<Type> telltale_types(const Rig& rig, int simulation_number) {
  std::vector<Type> sizes{Type::f16, Type::i8, Type::f32, Type::f64};
  if (rig.is_real_gpu() || is_full_run()) return sizes;
  return {rig.is_simulated() ? sizes[simulation_number] : Type::f32};
}

using EveryKernel = PropertyTest;
DYNREDUCE_RUN_ON(EveryKernel, 2, 2, 16);

/// Indices of 64 bits double the variants. Of the simulated GPUs, gfx1030 alone runs all of those.
TEST_P(EveryKernel, AgreesWithTheReference) {
  const bool takes_wide = is_thorough() || !rig().is_simulated() || GetParam().target == "gfx1030";
  int series = 0;
  for (const Type type : telltale_types(rig(), simulation_number())) {
    const Problem computation = telltale_computation(type);
    for (const Focus& focus : rig().survey(computation)) {
      if (is_mine(++series) && (takes_wide || !focus.variant.wide))
        check_series(computation, focus, series, scaled(100));
    }
  }
}

using RandomShapes = PropertyTest;
DYNREDUCE_RUN_ON(RandomShapes, 1, 1, 1);

/// It draws the same problems as the test above.
TEST_P(RandomShapes, ReachEveryVariantAndEveryWayToJoin) {
  if (std::getenv("DYNREDUCE_TEST_SEED") != nullptr) GTEST_SKIP() << "one seed reaches little";
  int series = 0;
  for (const Type type : telltale_types(rig(), simulation_number())) {
    const Problem computation = telltale_computation(type);
    std::vector<Signature> unreached = all_signatures(computation_of(computation), rig().info());
    bool split = false;
    bool cluster = false;
    for (const Focus& focus : rig().survey(computation)) {
      for (const std::uint64_t seed : seeds(++series, 40)) {
        Random random(seed);
        const Schedule schedule = rig().draw(random, computation, focus).schedule;
        split |= schedule.workspace_bytes > 0;
        for (const Launch& launch : schedule.launches) {
          std::erase(unreached, launch.signature);
          cluster |= launch.shape.cluster > 1;
        }
      }
    }
    for (const Signature& signature : unreached) ADD_FAILURE() << "missed " << text_of(signature);
    EXPECT_TRUE(split);
    EXPECT_EQ(cluster, rig().info().max_cluster > 1);
  }
}

TEST_P(RandomShapes, AreRightInOneCallAndInAGraph) {
  const Engine& engine = rig().engine();
  const Problem computation = telltale_computation(telltale_types(rig(), simulation_number())[0]);
  for (const std::uint64_t seed : seeds(0, scaled(30))) {
    Random random(seed);
    const Problem problem = with_random_shape(random, computation, rig().most_elements);
    const Trial trial = random_trial(random, problem);
    SCOPED_TRACE(text_of(trial) + "\nDYNREDUCE_TEST_SEED=" + std::to_string(seed));
    PlacedTrial placed(engine, trial);
    const auto results = placed.results_of([&](const DeviceStream& stream) {
      engine.reduce(problem, placed.input(), placed.outputs(), stream.get());
    });
    ASSERT_EQ(faults_of(trial, results), "");
    if (!rig().is_real_gpu() || trial.outputs[0].values.offsets.empty()) continue;

    const Plan plan = engine.prepare(problem);
    const DeviceBuffer workspace(device_of(engine), plan.workspace_bytes());
    const auto replayed = placed.results_of([&](const DeviceStream& stream) {
      const auto graph = stream.capture(
          [&] { plan.run(placed.input(), placed.outputs(), workspace.buffer(), stream.get()); });
      graph();
      stream.synchronize();
    });
    ASSERT_TRUE(have_same_bits(results, replayed));
  }
}

TEST_P(RandomShapes, AreRightWithStaticGeometry) {
  Problem computation = telltale_computation(Type::f32);
  computation.static_geometry = true;
  int series = 0;
  for (const Focus& focus : rig().one_kernel_of_each_solver(computation, 0)) {
    // Every shape costs a compile, so the simulated GPUs take turns.
    if (++series % 3 != simulation_number() && rig().is_simulated()) continue;
    check_series(computation, focus, series, scaled(1));
  }
}

/// These keep to one type, and so to the one simulated GPU that has compiled its kernels above.
std::vector<Share> real_devices_and(const char* simulated) {
  std::vector<Share> all = shares(1, 0, 1);
  all.push_back({simulated});
  return all;
}

using LongChains = PropertyTest;
INSTANTIATE_TEST_SUITE_P(, LongChains, testing::ValuesIn(real_devices_and("sm_90")),
                         testing::PrintToStringParamName());

/// Few threads add many elements. After a first 1, each addition loses all that it can.
TEST_P(LongChains, KeepTheAccuracyOfSums) {
  rig().most_elements *= 10;
  rig().most_threads = 2048;
  const Problem computation = telltale_computation(Type::f32);
  int series = 0;
  for (const Focus& focus : rig().survey(computation)) {
    if (focus.variant.wide) continue;
    for (const std::uint64_t seed : seeds(++series, affordable(scaled(6)))) {
      Random random(seed);
      Forced forced = rig().draw(random, computation, focus);
      for (int attempt = 0; attempt < 30; ++attempt) {
        Forced other = rig().draw(random, computation, focus);
        if (checked(other.problem).count > checked(forced.problem).count) forced = std::move(other);
      }
      Trial trial = blank_trial(random, forced.problem);
      const double absorbed = std::ldexp(0.99, static_cast<int>(random.between(-30, -24)));
      for (const i64 offset : trial.input.offsets) {
        reference::store_real(Type::f32, offset == 0 ? 1 : absorbed, trial.input.data(), offset);
      }
      ASSERT_FALSE(check(trial, forced, seed).empty());
    }
  }
}

using FarStrides = PropertyTest;
INSTANTIATE_TEST_SUITE_P(, FarStrides, testing::ValuesIn(real_devices_and("gfx1030")),
                         testing::PrintToStringParamName());

/// The slices along the first axis are spread out until the input spans about 2^31 or 2^32 bytes.
TEST_P(FarStrides, AreRightOnEitherSideOfWhat32BitsHold) {
  DeviceBuffer memory(device_of(rig().engine()), (i64{1} << 32) + (1 << 21));
  for (const std::uint64_t seed : seeds(0, scaled(60))) {
    Random random(seed);
    Problem problem = telltale_computation(Type::i8);
    problem.lengths = random_lengths(random, random.between(1, 3), random.up_to(3000));
    const i64 slices = random.between(2, 5);
    problem.lengths.insert(problem.lengths.begin(), slices);
    problem.axes = random_axes(random, problem.lengths.size());
    const Trial trial = random_trial(random, problem);

    const auto slice = static_cast<i64>(trial.input.extent) / slices;
    const i64 boundary = i64{1} << random.between(30, 32);
    const i64 extent = boundary + random.up_to(1 << 20) * random.among({-1, 0, 1});
    const i64 stride = (extent - slice) / (slices - 1) * random.among({1, 1, -1});
    const i64 origin = random.between(0, 16) + (stride < 0 ? -stride * (slices - 1) : 0);
    for (i64 i = 0; i < slices; ++i) {
      memory.upload(std::span(trial.input.data() + i * slice, slice), origin + i * stride);
    }
    for (const LogicalAxis& axis : checked(problem).axes) problem.strides.push_back(axis.stride);
    problem.strides[0] = stride;

    const Candidate candidate = random.among(candidates_of(problem, rig().info()));
    PlacedTrial placed(rig().engine(), trial);
    placed.read_from(memory.data() + origin);
    ASSERT_EQ(faults_of(trial, placed.run(prepare(rig().engine(), problem, candidate))), "")
        << text_of(problem) << "\nchoice: " << text_of(candidate)
        << "\nDYNREDUCE_TEST_SEED=" << seed;
  }
}

using EveryOperationAndType = PropertyTest;
DYNREDUCE_RUN_ON(EveryOperationAndType, 1, 1, 16);

/// A real GPU runs each pair of operation and type. The simulated ones share half of the pairs,
/// with every operation and every type. The CPU, which has the slowest compiler, runs a sample.
TEST_P(EveryOperationAndType, AgreesWithTheReference) {
  const bool on_cpu = !rig().info().is_gpu();
  const int step = rig().is_simulated() ? 3 : is_thorough() ? 1 : 2;
  const int on_gpu = is_thorough() ? computations_per_cycle : (computations_per_cycle + 1) / 2;
  const int end = scaled(on_cpu ? static_cast<int>(all_types.size()) : on_gpu);
  for (int number = simulation_number(); number < end; number += step) {
    if (!is_mine(number / step)) continue;
    const Problem computation = numbered_computation(number, on_cpu ? 3 : max_operations);
    Random random(number);
    Focus focus = random.among(rig().survey(computation));
    focus.later_launches = rig().is_real_gpu() || random.one_in(3);
    check_series(computation, focus, number, rig().is_simulated() ? 30 : 60);
  }
}

using Optimiser = PropertyTest;
DYNREDUCE_RUN_ON(Optimiser, 1, 0, 0);

/// With its default options, GCC 12 drops the calls that merge these states.
TEST_P(Optimiser, KeepsTheMergesOfStatesWithFieldsOfTwoSizes) {
  const Problem computation{
      .type = Type::i8,
      .operations = {{.op = Op::absmax, .indices = true}, {Op::mean}, {Op::argmin}}};
  check_series(computation, rig().one_kernel_of_each_solver(computation, 0).back(), 0, scaled(20));
}

/// Few and small, for a GPU's memory and race checkers, which slow every launch.
using Checkers = PropertyTest;
DYNREDUCE_RUN_ON(Checkers, 0, 0, 1);

TEST_P(Checkers, FindNothingInAnyKernel) {
  rig().most_elements = 20'000;
  rig().most_threads = 8192;
  int series = 0;
  for (const Type type : {Type::f16, Type::f32}) {
    const Problem computation = telltale_computation(type);
    for (const Focus& focus : rig().survey(computation)) {
      if (!focus.variant.wide) check_series(computation, focus, ++series, scaled(10));
    }
  }
}

}  // namespace
}  // namespace dynreduce::test

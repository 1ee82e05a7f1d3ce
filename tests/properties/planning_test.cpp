// These tests only plan, and so cover any target and any size on any machine.
#include <gtest/gtest.h>

#include <algorithm>

#include "backend/backend.hpp"
#include "plan/planner.hpp"
#include "properties/property_test.hpp"
#include "simulation/simulation.hpp"
#include "support/problems.hpp"

namespace dynreduce::test {
namespace {

std::vector<Signature> kernels_of_random_shapes(Problem problem, const DeviceInfo& device) {
  std::vector<Signature> kernels;
  Random random(1);
  for (int shape = 0; shape < scaled(1000); ++shape) {
    const auto rank = static_cast<std::size_t>(random.between(1, 6));
    problem.lengths = random_lengths(random, rank, random.up_to(i64{1} << 34));
    problem.axes = random_axes(random, rank);
    problem.strides.clear();
    if (random.one_in(4)) problem.strides = random_strides(random, problem.lengths, true);
    for (const Launch& launch : plan(checked(problem), device).launches) {
      if (std::ranges::count(kernels, launch.signature) == 0) kernels.push_back(launch.signature);
    }
  }
  return kernels;
}

TEST(KernelCount, IsSmallForAThousandShapesOfOneOperationAndType) {
  for (const char* target : {"sm_90", "gfx90a", "gfx1030", "x86-64-v3"}) {
    const DeviceInfo device = describe_target(target);
    for (const Problem& problem : {Problem{.type = Type::f32, .operations = {{Op::sum}}},
                                   Problem{.type = Type::f16, .operations = {{Op::norm2}}},
                                   Problem{.type = Type::f64, .operations = {{Op::var}}},
                                   Problem{.type = Type::i8, .operations = {{Op::argmax}}}}) {
      const std::vector<Signature> kernels = kernels_of_random_shapes(problem, device);
      EXPECT_LE(kernels.size(), device.is_gpu() ? 32 : 12) << target << " " << text_of(problem);
      const std::vector<Signature> listed = all_signatures(computation_of(problem), device);
      for (const Signature& kernel : kernels) {
        EXPECT_EQ(std::ranges::count(listed, kernel), 1) << text_of(kernel);
      }
    }
  }
}

TEST(Plans, OfAnySizeHaveLaunchesThatTheGpuAccepts) {
  for (const char* target : {"sm_90", "sm_75", "gfx90a", "gfx1030"}) {
    const DeviceInfo device = describe_target(target);
    for (int seed = 0; seed < scaled(1000); ++seed) {
      Random random(seed);
      Problem problem =
          with_random_shape(random, numbered_computation(seed), random.up_to(i64{1} << 44));
      // Narrow outputs could not hold the indices.
      for (Operation& operation : problem.operations) {
        operation.output_type = {};
        operation.index_type = Type::i64;
      }
      for (const Launch& launch : plan(checked(problem), device).launches) {
        ASSERT_NO_THROW(simulation::check_launch_shape(launch.shape, device))
            << target << " " << text_of(problem);
      }
    }
  }
}

}  // namespace
}  // namespace dynreduce::test

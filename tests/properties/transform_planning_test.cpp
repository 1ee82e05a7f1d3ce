// These tests only plan transforms, and so cover any target and any size on any machine.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "backend/backend.hpp"
#include "jit/argument_block.hpp"
#include "plan/planner.hpp"
#include "plan/transforms/first_stage.hpp"
#include "properties/property_test.hpp"
#include "simulation/simulation.hpp"
#include "support/problems.hpp"
#include "support/transform_problems.hpp"

namespace dynreduce::test {
namespace {

constexpr std::array planned_targets{"sm_90",  "sm_80",   "sm_75",   "gfx942",
                                     "gfx90a", "gfx1030", "gfx1100", "x86-64-v3"};

void expect_launchable(const Problem& problem, const DeviceInfo& device,
                       const std::vector<Signature>& listed) {
  SCOPED_TRACE(device.target + " " + text_of(problem));
  const Reduction reduction = checked(problem);
  const Schedule schedule = plan(reduction, device);
  std::vector<std::byte> workspace(1);
  const std::array<Output, 1> outputs{};
  const std::array<std::size_t, max_operations> no_offsets{};
  ArgumentBlock block(reduction, {}, outputs, workspace.data(), no_offsets);
  if (schedule.launches.size() > 1 &&
      transforms::states_depend_on_width(reduction.computation, device)) {
    const auto last = schedule.launches.rbegin();
    EXPECT_EQ(last[0].signature.variant.wide, last[1].signature.variant.wide);
  }
  for (const Launch& launch : schedule.launches) {
    EXPECT_EQ(std::ranges::count(listed, launch.signature), 1) << text_of(launch.signature);
    EXPECT_LE(block.for_launch(launch).size(),
              device.is_gpu() ? max_argument_bytes : max_cpu_argument_bytes);
    if (device.is_gpu()) {
      EXPECT_NO_THROW(simulation::check_launch_shape(launch.shape, device));
    } else {
      EXPECT_GT(launch.shape.grid[0], 0);
    }
  }
}

TEST(TransformPlans, OfAnySizeLaunchListedKernelsAsTheDeviceAllows) {
  int series = 0;
  for (const char* target : planned_targets) {
    const DeviceInfo device = describe_target(target);
    for (const Problem& computation : transform_computations()) {
      const std::vector<Signature> listed = all_signatures(computation_of(computation), device);
      for (const std::uint64_t seed : seeds(++series, scaled(30))) {
        Random random(seed);
        const i64 most_elements = random.up_to(i64{1} << 44);
        expect_launchable(with_random_shape(random, computation, most_elements), device, listed);
        if (HasFailure()) return;
      }
    }
  }
}

/// No two axes can be joined. With operands, 12 kept axes and 12 reduced ones are the most.
TEST(TransformPlans, FitTheArgumentBlockWithTheMostAxesArraysAndResults) {
  for (const int rank : {24, max_rank}) {
    Problem problem{
        .lengths = std::vector<i64>(rank, 2),
        .transform = Transform{.expression = "x", .parameters = {"a", "b", "c", "d", "e", "f"}}};
    for (int i = 0; i < max_operations; ++i) {
      problem.operations.push_back(
          {.expression = "x", .parameters = problem.transform->parameters});
      problem.transform->results.push_back("r" + std::to_string(i));
    }
    std::vector<int> axes;
    for (int axis = 0; axis < rank; ++axis) {
      problem.strides.push_back(3 * (i64{1} << axis) - 1);
      if (axis % 2 == 0) axes.push_back(axis);
    }
    std::vector<Axes> choices{axes};
    if (rank == max_rank) {
      choices.insert(choices.end(), {Axes::all(), Axes::none()});
    } else {
      for (const char* name : {"y", "z", "u"})
        problem.operands.push_back({.lengths = problem.lengths, .name = name});
      problem.operands.push_back({Role::where, Type::boolean, problem.lengths});
    }
    for (const char* target : planned_targets) {
      const DeviceInfo device = describe_target(target);
      for (const Axes& chosen : choices) {
        problem.axes = chosen;
        expect_launchable(problem, device, all_signatures(computation_of(problem), device));
      }
    }
  }
}

TEST(TransformPlans, NeedAtMost24KernelsBeyondThoseOfTheReduction) {
  for (const char* target : planned_targets) {
    for (Problem problem : transform_computations()) {
      for (const bool reproducible : {false, true}) {
        problem.reproducible = reproducible && problem.operations.empty();
        const auto listed = all_signatures(computation_of(problem), describe_target(target));
        const auto with_map = std::ranges::count_if(
            listed, [](const Signature& each) { return each.computation.map.has_value(); });
        EXPECT_GT(with_map, 0);
        EXPECT_LE(with_map, 24) << target << " " << text_of(problem);
      }
    }
  }
}

TEST(TransformPlans, OfCrossEntropyNeedFarLessWorkspaceThanTheInputHas) {
  for (const char* target : planned_targets) {
    for (const auto& [rows, classes] :
         {std::pair<i64, i64>{8192, 50'257}, {4096, 1000}, {1, 1 << 24}, {7, 262'144}}) {
      for (const int axis : {0, 1}) {
        const Problem problem{
            .type = Type::bf16,
            .lengths = axis == 0 ? std::vector{classes, rows} : std::vector{rows, classes},
            .axes = {axis},
            .operands = {{.type = Type::i64, .lengths = {rows}, .name = "target"}},
            .transform = Transform{Function::cross_entropy}};
        EXPECT_LT(plan(checked(problem), describe_target(target)).workspace_bytes,
                  rows * classes * 2 / 10)
            << target << " " << text_of(problem);
      }
    }
  }
}

}  // namespace
}  // namespace dynreduce::test

#include "host/bench/timing/rig.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "dynreduce/error.hpp"
#include "host/bench/embedded.hpp"
#include "host/reference/elements.hpp"
#include "jit/templates.hpp"
#include "simulation/simulation.hpp"

namespace dynreduce::bench {
namespace {

using kernels::bench::rare_word;
using kernels::bench::sector_bytes;

Case view_case(Type type, std::vector<i64> lengths, std::vector<i64> strides, i64 offset) {
  return {"test",
          joined(lengths) + " / " + joined(strides),
          {.type = type,
           .lengths = std::move(lengths),
           .strides = std::move(strides),
           .axes = {0},
           .operations = {{Op::max}}},
          offset};
}

std::set<i64> sectors_touched_by(const Case& view) {
  const Problem& problem = view.problem;
  std::vector<i64> elements{view.offset};
  for (std::size_t axis = 0; axis < problem.lengths.size(); ++axis) {
    for (const i64 start : std::vector(elements)) {
      for (i64 i = 1; i < problem.lengths[axis]; ++i) {
        elements.push_back(start + i * problem.strides[axis]);
      }
    }
  }
  std::set<i64> sectors;
  for (const i64 element : elements) sectors.insert(element * size_of(problem.type) / sector_bytes);
  return sectors;
}

class BenchOnDevice : public testing::TestWithParam<const char*> {
 protected:
  static bool is_simulated() { return std::string_view(GetParam()) == "simulated"; }

  void SetUp() override {
    if (is_simulated()) {
      engine = simulation::simulated_engine(describe_target("gfx90a"));
      return;
    }
    try {
      engine.emplace(EngineOptions{.backend = backend_named(GetParam())});
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::unavailable) throw;
      GTEST_SKIP() << error.what();
    }
  }

  /// The floor stores its digest if that is the rare word, so planting one shows what it reads.
  std::set<i64> sectors_read(const FloorKernels& floor, const FloorLaunch& launch, i64 bytes) {
    const DeviceStream stream(device_of(*engine));
    DeviceBuffer input(device_of(*engine), bytes);
    DeviceBuffer output(device_of(*engine), sizeof rare_word);
    std::set<i64> sectors;
    std::vector<std::byte> staging;
    for (i64 sector = 0; sector < bytes / sector_bytes; ++sector) {
      input.fill(std::byte{0});
      output.fill(std::byte{0});
      input.upload(std::as_bytes(std::span(&rare_word, 1)), sector * sector_bytes + sector % 8 * 4);
      floor.launch(launch, input.data(), output.data(), stream.get());
      stream.synchronize();
      if (output.read(staging).front() != std::byte{0}) sectors.insert(sector);
    }
    return sectors;
  }

  std::optional<Engine> engine;
};

TEST_P(BenchOnDevice, TheFloorReadsTheSectorsThatAViewTouches) {
  const FloorKernels floor(*engine);
  for (const Case& view :
       {view_case(Type::f32, {7, 45}, {45, 1}, 0), view_case(Type::u8, {9, 5}, {32, 0}, 3),
        view_case(Type::f16, {5, 21}, {67, 1}, 9),
        view_case(Type::f32, {3, 2, 4}, {-70, 25, 2}, 143),
        view_case(Type::u8, {2, 2, 2, 2}, {35, 75, 165, 333}, 30)}) {
    const std::set<i64> touched = sectors_touched_by(view);
    std::vector<FloorLaunch> launches = floor_launches(runs_of(view), 0, device_of(*engine).info());
    const i64 bytes = round_up(storage_bytes(view), 512);
    EXPECT_EQ(sectors_read(floor, launches.front(), bytes), touched) << view.name;
    EXPECT_TRUE(std::ranges::includes(sectors_read(floor, launches.back(), bytes), touched));

    FloorLaunch in_parts = launches.front();
    if (engine->backend() != Backend::cpu) {
      in_parts.blocks = 2;
      EXPECT_EQ(sectors_read(floor, in_parts, bytes), touched) << view.name;
    }
    in_parts.arguments.task_pieces = 3;
    in_parts.blocks = ceil_div(in_parts.arguments.pieces, 3);
    EXPECT_EQ(sectors_read(floor, in_parts, bytes), touched) << view.name;
  }
}

TEST_P(BenchOnDevice, TheFloorReadsTheOperandsBesideAViewWithGaps) {
  const FloorKernels floor(*engine);
  Case view = view_case(Type::f32, {3, 10}, {40, 1}, 2);
  view.problem.operands = operands_named("where=bool:3x10");
  std::set<i64> touched = sectors_touched_by(view);
  touched.insert(operand_starts(view).front() / sector_bytes);
  const std::vector<FloorLaunch> launches =
      floor_launches(runs_of(view), 0, device_of(*engine).info(), Work::transform);
  const i64 bytes = round_up(storage_bytes(view), 512);
  for (const FloorLaunch& launch : launches) {
    const std::set<i64> read = sectors_read(floor, launch, bytes);
    const bool steps_over_gaps = launch.arguments.rank > 0;
    EXPECT_TRUE(steps_over_gaps ? read == touched : std::ranges::includes(read, touched));
  }
}

TEST_P(BenchOnDevice, TheFloorOfATransformWritesAllItsOutputAndNoMore) {
  const FloorKernels floor(*engine);
  Device& device = device_of(*engine);
  const DeviceStream stream(device);
  const Runs runs{.run_bytes = 70'016};
  DeviceBuffer input(device, runs.run_bytes);
  input.fill(std::byte{0});
  DeviceBuffer output(device, 150'000);
  std::vector<std::byte> staging;
  for (const i64 bytes : {16, 35'008, 140'016}) {
    for (const FloorLaunch& launch : floor_launches(runs, bytes, device.info(), Work::transform)) {
      output.fill(std::byte{1});
      floor.launch(launch, input.data(), output.data(), stream.get());
      stream.synchronize();
      const auto written = output.read(staging);
      EXPECT_EQ(std::ranges::find(written, std::byte{1}) - written.begin(), bytes);
      EXPECT_EQ(std::ranges::count(written, std::byte{0}), bytes);
    }
  }
}

TEST_P(BenchOnDevice, TheDataIsNormalHoweverItGrows) {
  const DeviceStream stream(device_of(*engine));
  constexpr i64 count = 50'000;
  RandomData data(*engine, stream, count * 4);
  data.on_device({Type::u8, Distribution::few_zeros}, count * 4);
  data.on_host(count * 4);
  data.on_device({Type::f32, Distribution::normal}, 1001);
  data.on_host(1001);
  data.on_device({Type::f32, Distribution::normal}, count * 4);
  const std::byte* const values = data.on_host(count * 4);
  double sum = 0;
  double squares = 0;
  for (i64 i = 0; i < count; ++i) {
    const double value = reference::load_real(Type::f32, values, i);
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / count, 0, 0.02);
  EXPECT_NEAR(squares / count, 1, 0.03);
}

TEST_P(BenchOnDevice, WrongAndMissingResultsAreCaught) {
  if (is_simulated()) GTEST_SKIP() << "the simulation has no clock";
  const Case view = view_case(Type::f32, {6, 40}, {50, 1}, 3);
  Problem shorter = view.problem;
  shorter.lengths[0] = 5;
  Rig rig(*engine, {&view, 1}, Effort::quick);
  rig.mount(view);
  const auto check_after = [&](const Problem& problem) {
    rig.spoil_outputs();
    EXPECT_GT(rig.time_us(engine->prepare(problem)), 0);
    return rig.check_outputs();
  };
  EXPECT_EQ(check_after(view.problem), "");
  EXPECT_NE(check_after(shorter), "");
  EXPECT_EQ(check_after(view.problem), "");
  rig.spoil_outputs();
  EXPECT_NE(rig.check_outputs().find("max: 40 wrong values"), std::string::npos);
}

TEST_P(BenchOnDevice, WrongTransformsAreCaught) {
  if (is_simulated()) GTEST_SKIP() << "the simulation has no clock";
  const Case norm =
      parse_cases("suite,name,lengths,axes,op,dtype\ns,n,\"6,40\",1,rms_norm,f32", "").front();
  Problem other = norm.problem;
  other.transform = Transform{.function = Function::rms_norm, .eps = 0.01};
  Rig rig(*engine, {&norm, 1}, Effort::quick);
  rig.mount(norm);
  const auto check_after = [&](const Problem& problem) {
    rig.spoil_outputs();
    EXPECT_GT(rig.time_us(engine->prepare(problem)), 0);
    return rig.check_outputs();
  };
  EXPECT_EQ(check_after(norm.problem), "");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "result: 240 wrong", check_after(other));
}

TEST_P(BenchOnDevice, TargetsCoverAllClassesAndNoOthers) {
  const DeviceStream stream(device_of(*engine));
  constexpr i64 count = 1000;
  RandomData data(*engine, stream, count * 8);
  data.on_device({Type::i64, Distribution::classes, 5}, count * 8);
  const std::byte* const values = data.on_host(count * 8);
  std::set<double> targets;
  for (i64 i = 0; i < count; ++i) targets.insert(reference::load_real(Type::i64, values, i));
  EXPECT_EQ(targets, (std::set<double>{0, 1, 2, 3, 4}));
}

INSTANTIATE_TEST_SUITE_P(Backends, BenchOnDevice,
                         testing::Values("cpu", "cuda", "hip", "simulated"),
                         [](const auto& target) { return std::string(target.param); });

class BenchForTarget : public testing::TestWithParam<const char*> {};

TEST_P(BenchForTarget, ItsOwnKernelsCompileWithoutScratchMemory) {
  const auto compiler = make_compiler(describe_target(GetParam()).backend, GetParam());
  try {
    static_cast<void>(compiler->version());
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  for (const std::string& text :
       {floor_source(0), floor_source(4), std::string(fill_kernel_text)}) {
    const auto resources = compiler->resources(compiler->compile(with_templates(text)));
    ASSERT_TRUE(resources);
    EXPECT_EQ(resources->scratch_bytes, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Gpus, BenchForTarget, testing::Values("sm_90", "gfx90a"),
                         [](const auto& target) { return std::string(target.param); });

}  // namespace
}  // namespace dynreduce::bench

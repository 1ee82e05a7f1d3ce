// The kernels that the solvers list, compiled by the vendors' compilers and then inspected.
#include "backends/inspection.hpp"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <set>
#include <tuple>

#include "backends/amd_machine_code.hpp"
#include "backends/kernel_cover.hpp"
#include "backends/with_compiler.hpp"
#include "core/type_table.hpp"
#include "jit/source.hpp"
#include "plan/gpu/cost.hpp"
#include "plan/planner.hpp"
#include "support/full_run.hpp"
#include "support/sanitizer.hpp"
#include "tooling/candidates.hpp"

namespace dynreduce::test {
namespace {

// Our sanitizers see nothing of the kernels, and slow the vendors' compilers down.
std::size_t cover_step() { return has_address_sanitizer() ? 40 : 1; }

/// The geometry that the host passes to each family and width that these shapes need. Any other
/// has its size checked by the simulation alone.
auto geometry_bytes(const DeviceInfo& device) {
  std::map<std::pair<const Family*, bool>, std::optional<std::size_t>> bytes;
  for (Problem problem : {Problem{.lengths = {4, 1 << 20}}, Problem{.lengths = {1 << 20, 3}},
                          Problem{.lengths = {4, 1 << 16, 64}},
                          Problem{.lengths = {1024, 2, 1024}, .strides = {1, 1 << 20, 1024}}}) {
    problem.axes = {1};
    problem.operations = {{Op::sum}};
    for (const Candidate& candidate : candidates_of(problem, device, true)) {
      for (const Launch& launch : schedule_of(problem, device, candidate).launches) {
        const Variant& variant = launch.signature.variant;
        bytes[{variant.family, variant.wide}] = std::as_bytes(std::span(launch.geometry)).size();
      }
    }
  }
  return bytes;
}

/// hipRTC 5.2, which compiles for the first two, takes twice as long for a kernel.
const std::map<std::string, Portion>& portions() {
  static const std::map<std::string, Portion> all{
      {"gfx90a", {0, 1, 8}}, {"gfx1030", {1, 2, 8}}, {"gfx942", {2, 5, 8}}, {"gfx1100", {5, 8, 8}}};
  return all;
}

/// These families have no batches of vector loads, and seldom run short of registers.
bool is_plain(const Family& family) {
  return family.name == "general" || family.name.ends_with("merge");
}

void expect_sound_kernels(const std::string& target, Portion portion, std::size_t step) {
  with_compiler(target, [&](const Compiler& compiler) {
    const DeviceInfo device = describe_target(target);
    auto geometry = geometry_bytes(device);
    const std::vector<Signature> cover = kernel_cover(device, portion);
    std::map<const Family*, int> met;
    for (std::size_t i = 0; i < cover.size(); i += step) {
      const Variant& variant = cover[i].variant;
      if (++met[variant.family] > 2 && is_plain(*variant.family) && !is_full_run()) continue;
      const Assumptions assumed =
          assumptions_about(cover[i], geometry[{variant.family, variant.wide}]);
      EXPECT_EQ(faults_in(compiler.compile(source_of(cover[i])), compiler, assumed), Faults{})
          << text_of(cover[i]);
    }
  });
}

using EveryKernel = testing::TestWithParam<const char*>;
TEST_P(EveryKernel, PassesInspection) {
  expect_sound_kernels(GetParam(), is_full_run() ? Portion{} : portions().at(GetParam()),
                       cover_step());
}
INSTANTIATE_TEST_SUITE_P(, EveryKernel, testing::Values("gfx90a", "gfx1030", "gfx942", "gfx1100"),
                         target_name);

using SomeKernels = testing::TestWithParam<const char*>;
TEST_P(SomeKernels, PassInspection) {
  expect_sound_kernels(GetParam(), {}, (is_full_run() ? 24 : 48) * cover_step());
}
INSTANTIATE_TEST_SUITE_P(, SomeKernels,
                         testing::Values("gfx906", "gfx908", "gfx1151", "gfx1201", "sm_75", "sm_90",
                                         "sm_120"),
                         target_name);

constexpr std::array<const char*, 3> targets_with_operands{"gfx90a", "gfx1030", "gfx942"};

using KernelsWithOperands = testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(, KernelsWithOperands, testing::ValuesIn(targets_with_operands),
                         target_name);

/// The targets take turns, so that each family meets every target and every computation.
TEST_P(KernelsWithOperands, PassInspection) {
  const std::vector<Problem> computations{
      {.type = Type::bf16, .operations = {{Op::sum}}, .operands = {{Role::factor, Type::bf16}}},
      {.type = Type::f32, .operations = {{Op::argmax}}, .operands = {{Role::where, Type::boolean}}},
      {.type = Type::f16, .operations = {{Op::mean}}, .operands = {{Role::weights, Type::f32}}}};
  with_compiler(GetParam(), [&](const Compiler& compiler) {
    for (std::size_t number = 0; number < computations.size(); ++number) {
      std::set<const Family*> inspected;
      for (const Signature& signature :
           all_signatures(computation_of(computations[number]), describe_target(GetParam()))) {
        const Family* const family = signature.variant.family;
        const std::size_t turn = (number + family->name.size()) % targets_with_operands.size();
        const bool its_turn = std::string_view(targets_with_operands.at(turn)) == GetParam();
        if (!inspected.insert(family).second || !(its_turn || is_full_run())) continue;
        EXPECT_EQ(faults_in(compiler.compile(source_of(signature)), compiler,
                            assumptions_about(signature, std::nullopt)),
                  Faults{})
            << text_of(signature);
      }
    }
  });
}

std::vector<Problem> transforms_to_inspect() {
  const auto problem = [](Type type, Transform transform, std::vector<Operand> operands = {}) {
    return Problem{
        .type = type, .operands = std::move(operands), .transform = std::move(transform)};
  };
  std::vector<Problem> problems{
      problem(Type::bf16, {Function::softmax}),
      problem(Type::f16, {Function::layer_norm}, {{.name = "weight"}, {.name = "bias"}}),
      problem(Type::bf16, {Function::quantize, Type::f8e4m3fnuz}),
      problem(Type::f32, {Function::log_softmax}, {{Role::where, Type::boolean}}),
      problem(Type::bf16, {Function::rms_norm}, {{.type = Type::bf16, .name = "weight"}}),
      problem(Type::f32, {Function::cross_entropy}, {{.type = Type::i64, .name = "target"}}),
      problem(Type::f64, {Function::layer_norm}),
      problem(Type::f32, {Function::log_softmax_backward}, {{.name = "y"}}),
      problem(Type::bf16, {Function::layer_norm_backward},
              {{.type = Type::bf16, .name = "x"},
               {.name = "mean"},
               {.name = "rstd"},
               {.name = "weight"}}),
      problem(Type::bf16, {Function::layer_norm}),
      problem(Type::f32, {Function::softmax})};
  for (Problem& each : std::span(problems).last(2)) each.reproducible = true;
  return problems;
}

using KernelsOfTransforms = testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(, KernelsOfTransforms,
                         testing::Values("gfx90a", "gfx1030", "gfx942", "gfx1100"), target_name);

/// The functions take turns, so that gfx942 gets every variant once, and the others a fifth of
/// them. In a full run, each target gets every function with every variant.
TEST_P(KernelsOfTransforms, PassInspection) {
  const std::string target = GetParam();
  const bool all = is_full_run();
  const std::vector<Problem> problems = transforms_to_inspect();
  const std::size_t step = (target == "gfx942" ? 1 : 5) * cover_step() * problems.size();
  with_compiler(target, [&](const Compiler& compiler) {
    std::size_t turn = target.size() + static_cast<std::size_t>(target[4]);
    for (const Problem& problem : problems) {
      std::size_t number = turn++ * (step / problems.size());
      for (const Signature& signature :
           all_signatures(computation_of(problem), describe_target(target))) {
        if (!signature.computation.map || (number++ % step != 0 && !all)) continue;
        EXPECT_EQ(faults_in(compiler.compile(source_of(signature)), compiler,
                            assumptions_about(signature, std::nullopt)),
                  Faults{})
            << text_of(signature);
      }
    }
  });
}

std::vector<Problem> segments_to_inspect() {
  const Segments offsets{.offsets = Positions{.length = 1}};
  const Segments bags{.offsets = Positions{.length = 1}, .take = Positions{}};
  return {{.type = Type::f32, .operations = {{Op::sum}}, .segments = offsets},
          {.type = Type::bf16, .operations = {{Op::mean}}, .segments = offsets},
          {.type = Type::f16, .operations = {{Op::argmax}}, .segments = offsets},
          {.type = Type::f32, .operations = {{Op::var}}, .segments = offsets},
          {.type = Type::bf16,
           .operations = {{Op::sum}},
           .operands = {{Role::weights, Type::f32}},
           .segments = bags},
          {.type = Type::f32, .operations = {{Op::sum}}, .reproducible = true, .segments = offsets},
          {.type = Type::f64, .operations = {{Op::var}}, .segments = bags},
          {.type = Type::f32, .operations = {{Op::norm2}}, .list = List{}},
          {.type = Type::bf16, .operations = {{Op::argmin}}, .list = List{}}};
}

using KernelsOfSegments = testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(, KernelsOfSegments,
                         testing::Values("gfx90a", "gfx1030", "gfx942", "gfx1100"), target_name);

/// The targets share the families, and inspect one kernel of each. In a full run, each target gets
/// every computation with every variant.
TEST_P(KernelsOfSegments, PassInspection) {
  const std::string target = GetParam();
  auto turn = static_cast<std::size_t>(std::distance(portions().begin(), portions().find(target)));
  with_compiler(target, [&](const Compiler& compiler) {
    std::map<std::string_view, std::vector<Signature>> by_family;
    for (const Problem& problem : segments_to_inspect()) {
      for (const Signature& signature :
           all_signatures(computation_of(problem), describe_target(target))) {
        std::vector<Signature>& known = by_family[signature.variant.family->name];
        if (std::ranges::find(known, signature) == known.end()) known.push_back(signature);
      }
    }
    ASSERT_EQ(by_family.size(), 6U);
    for (const auto& [name, signatures] : by_family) {
      if (turn++ % portions().size() != 0 && !is_full_run()) continue;
      const std::size_t step = is_full_run() ? 1 : signatures.size();
      for (std::size_t i = name.size() % step; i < signatures.size(); i += step) {
        EXPECT_EQ(faults_in(compiler.compile(source_of(signatures[i])), compiler,
                            assumptions_about(signatures[i], std::nullopt)),
                  Faults{})
            << text_of(signatures[i]);
      }
    }
  });
}

TEST(KernelCover, HasAllThatTheSolversList) {
  const DeviceInfo device = describe_target("gfx90a");
  const auto shape_of = [](const Variant& variant) {
    return std::tuple{variant.family, variant.loads, variant.irregular};
  };
  std::set<std::tuple<const Family*, Op>> operations;
  std::set<std::tuple<const Family*, Type>> types;
  std::set<std::tuple<const Family*, std::size_t, bool>> widths;
  std::map<std::tuple<const Family*, int, bool>, std::set<std::string>> targets_of_shapes;
  for (const auto& [name, portion] : portions()) {
    for (const auto& [variant, computation, target, geometry] : kernel_cover(device, portion)) {
      operations.emplace(variant.family, computation.operations.front().op);
      types.emplace(variant.family, computation.input);
      widths.emplace(variant.family, size_of(computation.input), variant.irregular);
      targets_of_shapes[shape_of(variant)].insert(name);
    }
  }
  for (const Type type : all_types) {
    for (const Op op : all_ops) {
      const Computation computation = computation_of({.type = type, .operations = {{op}}});
      for (const Signature& listed : all_signatures(computation, device)) {
        const Family* const family = listed.variant.family;
        EXPECT_TRUE(operations.contains({family, op}) && types.contains({family, type}) &&
                    widths.contains({family, size_of(type), listed.variant.irregular}) &&
                    targets_of_shapes[shape_of(listed.variant)].size() == portions().size())
            << text_of(listed);
      }
    }
  }
}

TEST(Inspection, AssumesWhatThePlanDoes) {
  const Problem problem{
      .type = Type::f16, .lengths = {4, 1 << 24}, .axes = {1}, .operations = {{Op::max}}};
  const Schedule schedule = plan(checked(problem), describe_target("gfx942"));
  ASSERT_EQ(schedule.launches.size(), 2U);

  const Signature& reading = schedule.launches[0].signature;
  const Assumptions first = assumptions_about(reading, std::nullopt);
  EXPECT_EQ(first.load_bytes, 16);
  EXPECT_EQ(first.bytes_in_flight, 16 * reading.variant.loads);
  EXPECT_GT(first.registers, 0);

  const Assumptions merging = assumptions_about(schedule.launches[1].signature, std::nullopt);
  EXPECT_EQ(merging.load_bytes, 0);
  EXPECT_GE(merging.bytes_in_flight, 4 * schedule.launches[1].signature.variant.loads);
}

// The waves of one SIMD are those that LLVM reports for the same registers.
TEST(Inspection, CountsOccupancyAsAmdDoes) {
  const auto waves = [](const char* target, int registers) {
    const DeviceInfo device = describe_target(target);
    return gpu::resident_threads(registers, device) / device.wave_width / device.simds;
  };
  EXPECT_EQ(waves("gfx906", 24), 10);
  EXPECT_EQ(waves("gfx906", 85), 2);
  EXPECT_EQ(waves("gfx942", 64), 8);
  EXPECT_EQ(waves("gfx942", 65), 7);
  EXPECT_EQ(waves("gfx942", 81), 5);
  EXPECT_EQ(waves("gfx1030", 65), 12);
  EXPECT_EQ(waves("gfx1100", 96), 16);
  EXPECT_EQ(waves("gfx1100", 97), 12);
}

TEST(Inspection, FollowsBranchesAndCountsEachLoadOnce) {
  const auto bytes_in_flight = [](const std::vector<std::string>& instructions) {
    AmdListing listing;
    for (const std::string& instruction : instructions) listing[4 * listing.size()] = instruction;
    return most_bytes_in_flight(listing, 16, 1000);
  };
  const std::string load = "global_load_dwordx4 v[0:3], v[4:5], off";
  EXPECT_EQ(bytes_in_flight({load, "s_waitcnt vmcnt(0)", load}), 16);
  EXPECT_EQ(bytes_in_flight({load, "s_waitcnt vmcnt(1) lgkmcnt(0)", load}), 32);
  EXPECT_EQ(bytes_in_flight({load, "s_wait_loadcnt_dscnt 0x1", load}), 16);
  EXPECT_EQ(bytes_in_flight({load, "s_wait_loadcnt_dscnt 0x100", load}), 32);
  EXPECT_EQ(bytes_in_flight({load, "s_branch 1", load, "s_endpgm"}), 16);
  EXPECT_EQ(bytes_in_flight({load, "s_cbranch_scc1 1", "s_endpgm", load}), 32);
  EXPECT_EQ(bytes_in_flight({load, "s_cbranch_scc1 65534"}), 16);
}

/// Loads four times 16 bytes. `after_each` follows each load, whose value is `loaded[i]`.
std::string four_loads(const std::string& after_each = "") {
  return R"(
    using Slot = float __attribute__((ext_vector_type(4)));
    const Slot* slots = (const Slot*)x + dynreduce::kernels::platform::thread_index();
    Slot loaded[4];
    DR_UNROLL for (int i = 0; i < 4; ++i) { loaded[i] = slots[256 * i]; )" +
         after_each + R"( }
    asm volatile("" :: "v"(loaded[0]), "v"(loaded[1]), "v"(loaded[2]), "v"(loaded[3]));
  )";
}

std::string names_of(const Faults& faults) {
  std::string names;
  for (const auto& [name, finding] : faults) names += (names.empty() ? "" : ", ") + name;
  return names;
}

using EachCheck = testing::TestWithParam<const char*>;

TEST_P(EachCheck, FindsItsFault) {
  with_compiler(GetParam(), [](const Compiler& compiler) {
    const Assumptions assumed{describe_target(GetParam()), 16, 64, 64, 16};
    const auto faults_of = [&](const std::string& body) {
      return names_of(faults_in(compiler.compile(kernel_with_body(body)), compiler, assumed));
    };
    EXPECT_EQ(faults_of(four_loads(R"(asm volatile("" : "+v"(loaded[i]) :: "memory");)")), "loads");
    EXPECT_EQ(faults_of(four_loads() + "n[0] = __builtin_amdgcn_grid_size_y();"),
              "dispatch packet");
    EXPECT_EQ(faults_of(four_loads() + R"(asm volatile("" ::: "v127");)"), "occupancy");
    if (assumed.device.wave_width == 64) {
      EXPECT_EQ(faults_of(four_loads() + R"(asm volatile("" ::: "s100");)"), "occupancy");
    }
    const std::string hoarder = faults_of(four_loads() + R"(
      static __attribute__((shared)) volatile int shared[64];
      volatile int own[500];
      own[n[0]] = shared[n[1]];
      int scalars[120];
      DR_UNROLL for (int& scalar : scalars) asm volatile("s_mov_b32 %0, 1" : "=s"(scalar));
      DR_UNROLL for (int scalar : scalars) asm volatile("" :: "s"(scalar));)");
    EXPECT_CONTAINS(hoarder, "scratch, shared memory, spills");

    const Binary sound = compiler.compile(kernel_with_body(four_loads()));
    EXPECT_EQ(faults_in(sound, compiler, assumed), Faults{});
    Assumptions other = assumed;
    other.device.wave_width = 96 - assumed.device.wave_width;
    other.argument_bytes = 24;
    other.load_bytes = 8;
    EXPECT_EQ(names_of(faults_in(sound, compiler, other)), "arguments, loads, wave");
  });
}

TEST(Inspection, TheLimitOfRegistersReachesAmdsCompiler) {
  with_compiler("gfx1030", [](const Compiler& compiler) {
    const std::string hundred_values = R"(
      float values[100];
      DR_UNROLL for (float& value : values) asm volatile("v_mov_b32 %0, 1" : "=v"(value));
      DR_UNROLL for (float value : values) asm volatile("" :: "v"(value));)";
    const Binary binary =
        compiler.compile("#define DR_REGISTERS 70\n" + kernel_with_body(hundred_values));
    // 70 and 80 registers let as many waves fit.
    EXPECT_EQ(compiler.resources(binary).value().vector_registers, 80);
  });
}

// Each spells its loads and waits differently.
INSTANTIATE_TEST_SUITE_P(, EachCheck, testing::Values("gfx90a", "gfx1100", "gfx1201"), target_name);

}  // namespace
}  // namespace dynreduce::test

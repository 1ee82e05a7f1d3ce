// The vendors' real compilers, which need no device.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "backend/gpu/targets.hpp"
#include "backends/amd_disassembly.hpp"
#include "backends/kernel_cover.hpp"
#include "backends/own_process.hpp"
#include "backends/probe_kernel.hpp"
#include "core/type_info.hpp"
#include "jit/source.hpp"
#include "kernel_templates/common/arguments.h"
#include "kernel_templates/gpu/geometry.h"
#include "plan/planner.hpp"
#include "plan/record.hpp"
#include "shards/steps.hpp"
#include "support/user_texts.hpp"
#include "tooling/candidates.hpp"

namespace dynreduce::test {
namespace {

// Our sanitizers see nothing of the kernels, and slow the vendors' compilers down.
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t cover_step = 40;
#else
constexpr std::size_t cover_step = 1;
#endif

/// Runs `body` with the compiler for a target, or skips. DYNREDUCE_TEST_ROCM6 names a second ROCm
/// for the targets that ROCm 5 lacks; once it is set, they must work.
void with_compiler(const std::string& target, const std::function<void(const Compiler&)>& body) {
  in_own_process([&] {
    const DeviceInfo device = typical_gpu(target);
    const char* rocm6 = std::getenv("DYNREDUCE_TEST_ROCM6");
    const bool use_rocm6 = rocm6 != nullptr && *rocm6 != '\0' &&
                           (target == "gfx942" || amd_generation(target) >= 0x1100);
    if (use_rocm6) setenv("ROCM_PATH", rocm6, 1);
    const auto compiler = make_compiler(device.backend, target);
    try {
      static_cast<void>(compiler->compile(probe_source()));
    } catch (const Error& error) {
      if (use_rocm6 || error.kind() != Error::Kind::unavailable) throw;
      GTEST_SKIP() << error.what();
    }
    body(*compiler);
  });
}

/// The geometry that the host passes to each family and width, found by planning shapes that need
/// them all.
auto geometry_bytes(const DeviceInfo& device) {
  std::map<std::pair<const Family*, bool>, std::size_t> bytes;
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

void expect_wide_amd_loads(const Signature& signature, const Binary& binary) {
  const Variant& variant = signature.variant;
  if (variant.vector * size_of(signature.computation.input) != 16) return;
  // The product of the non-zero booleans is 1, and the compiler rightly loads nothing to find that.
  if (signature.computation.input == Type::boolean &&
      signature.computation.operations.front().op == Op::prod_nonzero)
    return;
  const auto is_wide_load = [](const std::string& instruction) {
    return instruction.find("global_load_dwordx4") != std::string::npos ||
           instruction.find("global_load_b128") != std::string::npos;
  };
  // The staged kernel's variant counts its reads from shared memory instead.
  const int loads = variant.family->name == "staged" ? kernels::gpu::staging_loads : variant.loads;
  EXPECT_GE(std::ranges::count_if(disassemble_amd(binary, signature.target), is_wide_load), loads);
}

void expect_sound_kernel(const Compiler& compiler, const Signature& signature,
                         std::size_t geometry) {
  SCOPED_TRACE(text_of(signature));
  const DeviceInfo device = typical_gpu(signature.target);
  const Binary binary = compiler.compile(source_of(signature));
  const KernelResources resources = compiler.resources(binary).value();
  EXPECT_GT(resources.vector_registers, 0);
  EXPECT_EQ(resources.wave_width, device.wave_width);
  EXPECT_EQ(resources.shared_bytes, 0);
  const std::size_t operations = signature.computation.operations.size();
  EXPECT_EQ(static_cast<std::size_t>(resources.argument_bytes),
            sizeof(kernels::Buffers) + operations * sizeof(kernels::Destination) + geometry);
  // NVIDIA's assembler spills by choice, where it expects to gain from fitting more blocks.
  if (device.backend != Backend::hip) return;
  EXPECT_EQ(resources.spills, 0);
  EXPECT_EQ(resources.scratch_bytes, 0);
  expect_wide_amd_loads(signature, binary);
}

void expect_sound_kernels(const std::string& target, std::size_t step) {
  with_compiler(target, [&](const Compiler& compiler) {
    const DeviceInfo device = describe_target(target);
    const auto geometry = geometry_bytes(device);
    const std::vector<Signature> cover = kernel_cover(device);
    for (std::size_t i = 0; i < cover.size(); i += step) {
      const std::pair kind(cover[i].variant.family, cover[i].variant.wide);
      ASSERT_TRUE(geometry.contains(kind)) << "no shape above reaches " << text_of(cover[i]);
      expect_sound_kernel(compiler, cover[i], geometry.at(kind));
    }
  });
}

std::string target_name(const testing::TestParamInfo<const char*>& test) { return test.param; }

using EveryKernel = testing::TestWithParam<const char*>;
TEST_P(EveryKernel, PassesInspection) { expect_sound_kernels(GetParam(), cover_step); }
INSTANTIATE_TEST_SUITE_P(, EveryKernel, testing::Values("gfx90a", "gfx1030", "gfx942", "gfx1100"),
                         target_name);

using SomeKernels = testing::TestWithParam<const char*>;
TEST_P(SomeKernels, PassInspection) { expect_sound_kernels(GetParam(), 24 * cover_step); }
INSTANTIATE_TEST_SUITE_P(, SomeKernels,
                         testing::Values("gfx906", "gfx908", "gfx1201", "sm_75", "sm_90", "sm_120"),
                         target_name);

TEST(KernelCover, HasEveryOperationAndTypeInEveryFamily) {
  std::map<const Family*, std::pair<std::set<Op>, std::set<Type>>> seen;
  const DeviceInfo device = describe_target("gfx90a");
  for (const Signature& signature : kernel_cover(device)) {
    auto& [ops, types] = seen[signature.variant.family];
    ops.insert(signature.computation.operations.front().op);
    types.insert(signature.computation.input);
  }
  EXPECT_EQ(2 * seen.size(), geometry_bytes(device).size());
  for (const auto& [family, sets] : seen) {
    EXPECT_EQ(sets.first.size(), all_ops.size()) << family->name;
    EXPECT_EQ(sets.second.size(), all_types.size()) << family->name;
  }
}

std::string kernel_with_body(const std::string& body) {
  return with_templates("#include \"kernel_templates/platform/platform.h\"\n") +
         "struct Pointers { float* x; int* n; };\nDR_KERNEL(Pointers) {\n"
         "  auto [x, n] = arguments;\n" +
         body + "\n}\n";
}

using EachCompiler = testing::TestWithParam<const char*>;

TEST_P(EachCompiler, ReportsItsLogAndItsVersion) {
  with_compiler(GetParam(), [](const Compiler& compiler) {
    const auto compile = [&] { static_cast<void>(compiler.compile(kernel_with_body("oops;"))); };
    EXPECT_CONTAINS(error_of(Error::Kind::compile_failed, compile), "oops");
    EXPECT_CONTAINS(compiler.version(), ".so");
  });
}

TEST_P(EachCompiler, ReportsScratchMemory) {
  with_compiler(GetParam(), [](const Compiler& compiler) {
    const Binary binary = compiler.compile(
        kernel_with_body("volatile float copy[500]; copy[n[0]] = x[0]; x[1] = copy[n[1]];"));
    EXPECT_GE(compiler.resources(binary).value().scratch_bytes, 2000);
    EXPECT_EQ(compiler.resources(binary).value().argument_bytes, 16);
    EXPECT_FALSE(compiler.resources({}));
    EXPECT_FALSE(compiler.resources(Binary(binary.begin(), binary.begin() + 200)));
  });
}

TEST_P(EachCompiler, CompilesStaticGeometry) {
  with_compiler(GetParam(), [](const Compiler& compiler) {
    const Problem problem{.lengths = {64, 3, 280, 81},
                          .axes = {0, 2},
                          .operations = {{Op::sum}},
                          .static_geometry = true};
    const Schedule schedule = plan(checked(problem), describe_target(GetParam()));
    const Launch& launch = schedule.launches.at(0);
    ASSERT_FALSE(launch.signature.static_geometry.empty());
    expect_sound_kernel(compiler, launch.signature, 8 * launch.geometry.size());
  });
}

Binary compile_for_rows(const Compiler& compiler, const char* target,
                        const std::vector<Operation>& operations) {
  const Problem problem{.lengths = {4096, 4}, .axes = {1}, .operations = operations};
  const Schedule schedule = plan(checked(problem), describe_target(target));
  return compiler.compile(source_of(schedule.launches.at(0).signature));
}

TEST_P(EachCompiler, CompilesAUsersText) {
  with_compiler(GetParam(), [](const Compiler& compiler) {
    const Operation least{
        .definition = own_flipped_min, .parameters = {"none", "c"}, .state_bytes = 16};
    const Binary binary =
        compile_for_rows(compiler, GetParam(), {least, {.op = Op::argmax, .expression = "x * x"}});
    EXPECT_EQ(compiler.resources(binary).value().scratch_bytes, 0);

    Operation maths{.expression = any_maths_call(), .parameters = {"call"}};
    for (const Type type : {Type::f32, Type::f64}) {
      maths.value_type = type;
      EXPECT_TRUE(compiler.resources(compile_for_rows(compiler, GetParam(), {maths})));
    }

    const std::string log = error_of(Error::Kind::compile_failed, [&] {
      compile_for_rows(compiler, GetParam(), {{.expression = "x +\n  oops"}});
    });
    EXPECT_CONTAINS(log, std::string(GetParam()) == "sm_90" ? "expression(2)" : "expression:2:3");
  });
}

TEST_P(EachCompiler, CompilesTheStepsOfShards) {
  with_compiler(GetParam(), [](const Compiler& compiler) {
    const Operation least{
        .definition = own_flipped_min, .parameters = {"none", "c"}, .state_bytes = 16};
    const DeviceInfo device = describe_target(GetParam());
    for (const Problem& problem :
         {Problem{.operations =
                      {{Op::norm2}, {Op::var}, {Op::argmax}, {Op::logsumexp}, {Op::all}, least}},
          Problem{.type = Type::f64, .operations = {{Op::mean}}, .reproducible = true}}) {
      const auto signatures = detail::all_shard_signatures(computation_of(problem), device);
      // One kernel that reduces a shard, and one that works on records.
      for (const Signature& signature : {signatures.front(), signatures.back()}) {
        const auto resources = compiler.resources(compiler.compile(source_of(signature))).value();
        EXPECT_GT(resources.vector_registers, 0);
        if (signature.variant.family == &states_family) {
          EXPECT_EQ(resources.scratch_bytes, 0) << text_of(signature);
        }
      }
    }
  });
}

INSTANTIATE_TEST_SUITE_P(, EachCompiler, testing::Values("gfx90a", "gfx942", "sm_90"), target_name);

using AmdCompiler = testing::TestWithParam<const char*>;

TEST_P(AmdCompiler, NeverFusesByItself) {
  with_compiler(GetParam(), [](const Compiler& compiler) {
    const auto fuses = [&](const std::string& body) {
      std::string listing;
      for (const std::string& instruction :
           disassemble_amd(compiler.compile(kernel_with_body(body)), GetParam())) {
        listing += instruction;
      }
      return listing.find("v_fma") != std::string::npos;
    };
    EXPECT_FALSE(fuses("x[0] = x[1] * x[2] + x[3];"));
    EXPECT_TRUE(fuses("x[0] = dynreduce::kernels::platform::fused(x[1], x[2], x[3]);"));
  });
}

TEST_P(AmdCompiler, RefusesAnUnknownTargetWhereHiprtcWouldAbort) {
  with_compiler(GetParam(), [](const Compiler&) {
    const std::string message = error_of(Error::Kind::unavailable, [] {
      static_cast<void>(make_compiler(Backend::hip, "gfx9999")->compile(probe_source()));
    });
    EXPECT_CONTAINS(message, "cannot compile for gfx9999");
    EXPECT_CONTAINS(message, GetParam());
  });
}

INSTANTIATE_TEST_SUITE_P(, AmdCompiler, testing::Values("gfx90a", "gfx942"), target_name);

TEST(Nvrtc, GivesPtxForANewerChipAndRefusesAnOlderOne) {
  with_compiler("sm_90", [](const Compiler&) {
    const auto compile = [](const char* target) {
      return make_compiler(Backend::cuda, target)->compile(probe_source());
    };
    const Binary ptx = compile("sm_990");
    EXPECT_CONTAINS(reinterpret_cast<const char*>(ptx.data()), ".entry dynreduce_kernel");
    EXPECT_CONTAINS(error_of(Error::Kind::unavailable, [&] { compile("sm_20"); }), "sm_20");
  });
}

}  // namespace
}  // namespace dynreduce::test

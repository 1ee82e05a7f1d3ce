// The vendors' real compilers, which need no device.
#include <gtest/gtest.h>

#include "backend/hip/hip_backend.hpp"
#include "backends/amd_machine_code.hpp"
#include "backends/inspection.hpp"
#include "backends/with_compiler.hpp"
#include "jit/source.hpp"
#include "plan/formula.hpp"
#include "plan/planner.hpp"
#include "shards/steps.hpp"
#include "support/user_texts.hpp"

namespace dynreduce::test {
namespace {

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
    EXPECT_EQ(compiler.resources(binary).value().argument_bytes,
              amd_generation(GetParam()) != 0 ? 32 : 16);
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
    const Assumptions assumed = assumptions_about(launch.signature, 8 * launch.geometry.size());
    EXPECT_EQ(faults_in(compiler.compile(source_of(launch.signature)), compiler, assumed),
              Faults{});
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
        const Binary binary = compiler.compile(source_of(signature));
        const auto resources = compiler.resources(binary).value();
        EXPECT_FALSE(device.backend == Backend::hip && reads_host_memory(binary));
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
      for (const auto& [offset, instruction] :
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

TEST_P(AmdCompiler, HasNoTargetWithoutADescription) {
  with_compiler(GetParam(), [](const Compiler&) {
    const std::vector<std::string> targets = hiprtc_targets();
    EXPECT_GT(targets.size(), gpu_target_names().size());
    for (const std::string& target : targets) {
      EXPECT_EQ(describe_target(target).target, target);
    }
    EXPECT_CONTAINS(error_of(Error::Kind::invalid_argument, [] { describe_target("gfx9999"); }),
                    "gfx1012");
    const auto compile = [](const std::string& target) {
      return make_compiler(Backend::hip, target)->compile(probe_source());
    };
    EXPECT_CONTAINS(error_of(Error::Kind::unavailable, [&] { compile("gfx700"); }),
                    "gfx8 or later");
    EXPECT_FALSE(compile("gfx1010").empty());
  });
}

INSTANTIATE_TEST_SUITE_P(, AmdCompiler, testing::Values("gfx90a", "gfx942"), target_name);

TEST(Nvrtc, ItsOtherTargetsAreLikeTheOneBefore) {
  with_compiler("sm_90", [](const Compiler&) {
    EXPECT_EQ(describe_target("sm_87").name, "like the NVIDIA GeForce RTX 3090");
    EXPECT_CONTAINS(error_of(Error::Kind::invalid_argument, [] { describe_target("sm_990"); }),
                    "sm_87");
  });
}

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

// For tests of the vendors' real compilers, which need no device.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <string>

#include "backend/backend.hpp"
#include "backend/gpu/targets.hpp"
#include "backends/own_process.hpp"
#include "backends/probe_kernel.hpp"

namespace dynreduce::test {

/// Runs `body` with the compiler for a target, or skips. DYNREDUCE_TEST_ROCM6 names a second ROCm
/// for the targets that ROCm 5 lacks; once it is set, they must work.
inline void with_compiler(const std::string& target,
                          const std::function<void(const Compiler&)>& body) {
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

inline std::string target_name(const testing::TestParamInfo<const char*>& test) {
  return test.param;
}

/// The body has `float* x` and `int* n`, which are all the arguments.
inline std::string kernel_with_body(const std::string& body) {
  return with_templates("#include \"kernel_templates/platform/platform.h\"\n") +
         "struct Pointers { float* x; int* n; };\nDR_KERNEL(Pointers) {\n"
         "  auto [x, n] = arguments;\n" +
         body + "\n}\n";
}

}  // namespace dynreduce::test

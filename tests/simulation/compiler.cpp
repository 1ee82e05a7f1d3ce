#include <fmt/core.h>

#include <functional>

#include "backend/cpu/host_compiler.hpp"
#include "jit/templates.hpp"
#include "simulation/simulation.hpp"

namespace dynreduce::simulation {
namespace {

constexpr std::string_view platform_header =
#include "simulation_platform.inc"
    ;

std::string wrapping_flag() {
  std::string flag = "-Wl,--wrap=memcpy,--wrap=__asan_handle_no_return";
  for (const char* check : {"type_mismatch_v1", "out_of_bounds"}) {
    flag += fmt::format(",--wrap=__ubsan_handle_{}", check);
  }
  for (const char* size : {"1", "2", "4", "8", "16", "N"}) {
    flag += fmt::format(",--wrap=__asan_load{0}_noabort,--wrap=__asan_store{0}_noabort", size);
  }
  return flag;
}

class SimulationCompiler final : public Compiler {
 public:
  explicit SimulationCompiler(const DeviceInfo& info)
      : platform_(with_templates(platform_header)),
        options_{"-std=c++20", "-O0", "-fsanitize=kernel-address,alignment,bounds",
                 "-ffp-contract=off", "-fno-math-errno", "-fno-exceptions", "-fno-rtti",
                 "-fno-asynchronous-unwind-tables", "-fvisibility=hidden", "-DDR_CUSTOM_PLATFORM",
                 // GPUs fuse, and the C library does where this processor cannot.
                 "-D__FMA__", fmt::format("-DDR_WAVE_WIDTH={}", info.wave_width),
                 fmt::format("-DDR_HAS_CLUSTERS={}", info.max_cluster > 1),
                 // So that stored binaries go stale with the platform.
                 fmt::format("-DDR_PLATFORM_HASH={}", std::hash<std::string>()(platform_)),
                 wrapping_flag(), "-s", "-nostdlib", "-lgcc"} {}

  [[nodiscard]] std::string version() const override { return HostCompiler().version(); }

  [[nodiscard]] std::vector<std::string> options() const override { return options_; }

  [[nodiscard]] Binary compile(const std::string& source) const override {
    std::vector<std::string> flags = options_;
    if (version().find("clang") != std::string::npos) {
      // These are GCC's defaults.
      flags.insert(flags.end(), {"-mllvm", "-asan-instrumentation-with-call-threshold=0", "-mllvm",
                                 "-asan-stack=0", "-mllvm", "-asan-globals=0"});
    }
    return HostCompiler().shared_object(platform_ + source, flags);
  }

 private:
  std::string platform_;
  std::vector<std::string> options_;
};

}  // namespace

std::unique_ptr<Compiler> make_simulation_compiler(const DeviceInfo& info) {
  return std::make_unique<SimulationCompiler>(info);
}

}  // namespace dynreduce::simulation

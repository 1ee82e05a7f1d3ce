#include <algorithm>
#include <mutex>

#include "backend/gpu/rtc.hpp"
#include "backend/gpu/targets.hpp"
#include "backend/hip/comgr.hpp"
#include "backend/hip/hip_backend.hpp"
#include "backend/hip/platform.hpp"
#include "backend/hip/rocm.hpp"
#include "backend/vendor_scratch.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

/// Neither hipRTC nor comgr is safe for threads in every release.
std::mutex rocm_compiler_mutex;

Rtc load_hiprtc() {
  const VendorLibrary& library = hip::hiprtc_library();
  Rtc table;
  table.name = "hipRTC";
  DYNREDUCE_RTC_CALLS(DYNREDUCE_BIND_HIP)
  return table;
}

/// hipRTC ends the process when it meets a target that it does not know, or an instruction that the
/// target lacks.
void require_amd_target(const std::string& target) {
  if (amd_generation(target) < 0x800) {
    fail(Error::Kind::unavailable,
         "the kernels need gfx8 or later, since {} cannot exchange words between a wave's lanes",
         target);
  }
  const std::vector<std::string>& known = hip::comgr().targets;
  if (std::ranges::find(known, target) != known.end()) return;
  std::string names;
  for (const std::string& name : known) names += " " + name;
  fail(Error::Kind::unavailable,
       "the ROCm in {} cannot compile for {}; set ROCM_PATH to a release that can. It knows{}",
       hip::comgr_library().folder(), target, names);
}

Binary compile_with_hiprtc(const std::string& source, const std::vector<std::string>& options) {
  static const Rtc hiprtc = load_hiprtc();
  if (hip::comgr().release >= 208) {
    // Parsing HIP's headers, which no kernel uses, takes most of the time. It takes the first two
    // options to leave them out with ROCm 7. The third makes the same source give the same bytes.
    std::vector<std::string> quick = options;
    quick.insert(quick.end(), {"--hiprtc-no-builtin-header", "-nogpuinc", "-fuse-cuid=none"});
    try {
      return hiprtc.compile(source, quick);
    } catch (const Error&) {
      // No version number says whether this hipRTC has them.
      return hiprtc.compile(source, options);
    }
  }
  return hiprtc.compile(source, options);
}

class HipCompiler final : public Compiler {
 public:
  explicit HipCompiler(const std::string& target)
      : target_(target), wave_width_(typical_gpu(target).wave_width) {}

  // hiprtcVersion is the same in every release, and distributions build comgr on a shared LLVM.
  [[nodiscard]] std::string version() const override {
    static const std::string text =
        fmt::format("hipRTC {} {} {}", hip::hiprtc_library().fingerprint("hiprtcCompileProgram"),
                    hip::comgr_library().fingerprint("amd_comgr_get_version"),
                    hip::comgr_library().fingerprint("LLVMContextCreate"));
    return text;
  }

  [[nodiscard]] std::vector<std::string> options() const override {
    std::vector<std::string> options{"--offload-arch=" + target_,
                                     "-std=c++20",
                                     "-O3",
                                     "-ffp-contract=off",
                                     "-fno-gpu-flush-denormals-to-zero",
                                     "-fhip-fp32-correctly-rounded-divide-sqrt",
                                     fmt::format("-DDR_WAVE_WIDTH={}", wave_width_)};
    // Earlier formats cannot name a target that stands for a whole family.
    const bool generic = target_.ends_with("-generic");
    if (generic) options.emplace_back("-mcode-object-version=6");
    // A wrong guess at a chip's registers would make its kernels spill.
    if (!generic && amd_generation(target_) <= last_known_amd_generation) {
      options.push_back(
          fmt::format("-DDR_REGISTER_PORTION={}", typical_gpu(target_).register_portion));
    }
    return options;
  }

  [[nodiscard]] Binary compile(const std::string& source) const override {
    const std::scoped_lock lock(rocm_compiler_mutex);
    require_amd_target(target_);
    const VendorScratch scratch;
    Binary binary = compile_with_hiprtc(source, options());
    // A kernel that assumes another width than it runs with would give wrong results silently.
    const int width = hip::comgr().resources(binary).value_or(KernelResources{}).wave_width;
    if (width != wave_width_) {
      fail(Error::Kind::compile_failed, "hipRTC built waves of {} lanes for {}, not of {}", width,
           target_, wave_width_);
    }
    return binary;
  }

  [[nodiscard]] std::optional<KernelResources> resources(const Binary& binary) const override {
    const std::scoped_lock lock(rocm_compiler_mutex);
    return hip::comgr().resources(binary);
  }

 private:
  std::string target_;
  int wave_width_;
};

}  // namespace

std::vector<std::string> hiprtc_targets() {
  const std::scoped_lock lock(rocm_compiler_mutex);
  return hip::comgr().targets;
}

std::unique_ptr<Compiler> make_hip_compiler(const std::string& target) {
  if (amd_generation(target) != 0) return std::make_unique<HipCompiler>(target);
  if (auto compiler = hip::make_foreign_compiler(target)) return compiler;
  refuse("the hip back end has no target '{}'; its targets have names such as gfx90a", target);
}

}  // namespace dynreduce

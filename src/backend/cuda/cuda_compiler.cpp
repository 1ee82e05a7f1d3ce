#include <algorithm>
#include <cstdint>
#include <utility>

#include "backend/cuda/cuda_api.hpp"
#include "backend/cuda/cuda_backend.hpp"
#include "backend/gpu/elf.hpp"
#include "backend/gpu/targets.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

/// A record in a CUBIN's .nv.info sections. Its value is either here or in the bytes that follow.
struct CubinRecord {
  static constexpr std::uint8_t bytes_follow = 4;
  static constexpr std::uint8_t stack_bytes = 0x12;
  static constexpr std::uint8_t parameter_bytes = 0x19;
  static constexpr std::uint8_t registers = 0x2f;

  std::uint8_t format;
  std::uint8_t attribute;
  std::uint16_t value_or_size;
};

/// The largest over the binary's functions. A value that follows comes after a symbol's number.
int cubin_attribute(std::span<const std::byte> section, std::uint8_t attribute) {
  int largest = 0;
  std::size_t offset = 0;
  while (const auto record = read_at<CubinRecord>(section, offset)) {
    offset += sizeof(CubinRecord);
    const bool follows = record->format == CubinRecord::bytes_follow;
    if (record->attribute == attribute) {
      const int value =
          follows ? read_at<int>(section, offset + 4).value_or(0) : record->value_or_size;
      largest = std::max(largest, value);
    }
    if (follows) offset += record->value_or_size;
  }
  return largest;
}

Binary compile_quickly(const Rtc& rtc, const std::string& source, const std::string& architecture) {
  std::vector<std::string> options = nvrtc_options(architecture);
  // Leaves out declarations that no kernel uses.
  if (cuda::nvrtc().release >= 1204) options.emplace_back("--minimal");
  // NVRTC's own cache would start the driver and write to the home folder.
  if (cuda::nvrtc().release >= 1209) options.emplace_back("--no-cache");
  return rtc.compile(source, options);
}

class CudaCompiler final : public Compiler {
 public:
  explicit CudaCompiler(std::string target) : target_(std::move(target)) {}

  [[nodiscard]] std::string version() const override { return cuda::nvrtc().version; }

  [[nodiscard]] std::vector<std::string> options() const override { return nvrtc_options(target_); }

  [[nodiscard]] Binary compile(const std::string& source) const override {
    const cuda::Nvrtc& nvrtc = cuda::nvrtc();
    const int generation = nvidia_generation(target_);
    const auto later = std::ranges::upper_bound(nvrtc.generations, generation);
    if (later == nvrtc.generations.begin()) {
      fail(Error::Kind::unavailable,
           "NVRTC {}.{} cannot compile for {}; set CUDA_PATH to a release that can",
           nvrtc.release / 100, nvrtc.release % 100, target_);
    }
    const int nearest = *std::prev(later);
    if (nearest == generation) return compile_quickly(nvrtc, source, target_);
    // The chip is newer than NVRTC, so its driver has to finish the work.
    Rtc to_ptx = static_cast<const Rtc&>(nvrtc);
    to_ptx.get_code_size = nvrtc.get_ptx_size;
    to_ptx.get_code = nvrtc.get_ptx;
    return compile_quickly(to_ptx, source, fmt::format("compute_{}", nearest));
  }

  /// A CUBIN does not tell spills from other uses of the stack, so both count as scratch.
  [[nodiscard]] std::optional<KernelResources> resources(const Binary& binary) const override {
    const auto functions = elf_section(binary, ".nv.info");
    const auto entry = elf_section(binary, fmt::format(".nv.info.{}", kernel_entry));
    if (functions.empty() || entry.empty()) return std::nullopt;
    return KernelResources{.vector_registers = cubin_attribute(functions, CubinRecord::registers),
                           .scratch_bytes = cubin_attribute(functions, CubinRecord::stack_bytes),
                           .argument_bytes = cubin_attribute(entry, CubinRecord::parameter_bytes),
                           .wave_width = 32};
  }

 private:
  std::string target_;
};

}  // namespace

std::vector<std::string> nvrtc_options(const std::string& architecture) {
  return {"--gpu-architecture=" + architecture,
          "--std=c++20",
          "--device-as-default-execution-space",
          "--device-int128",
          "--fmad=false",
          "--ftz=false",
          "--prec-div=true",
          "--prec-sqrt=true"};
}

std::unique_ptr<Compiler> make_cuda_compiler(const std::string& target) {
  if (nvidia_generation(target) == 0) {
    refuse("the cuda back end has no target '{}'; its targets have names such as sm_90", target);
  }
  return std::make_unique<CudaCompiler>(target);
}

}  // namespace dynreduce

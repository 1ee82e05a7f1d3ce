#include "backend/cuda/cuda_api.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "backend/vendor_library.hpp"
#include "core/errors.hpp"

namespace dynreduce::cuda {
namespace {

VendorLibrary open_cuda_library(std::string_view title, std::vector<std::string> files,
                                const char* symbol, std::vector<std::string> last_resorts = {}) {
  return VendorLibrary({.title = title,
                        .files = std::move(files),
                        .last_resorts = std::move(last_resorts),
                        .symbol = symbol,
                        .prefix_variable = "CUDA_PATH",
                        .usual_prefix = "/usr/local/cuda"});
}

std::string explain_cuda_status(VendorStatus status) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (driver().get_error_name(status, &name) != 0 || driver().get_error_text(status, &text) != 0) {
    return fmt::format("error {}", status);
  }
  return fmt::format("{} ({})", text, name);
}

Driver load_driver() {
  // The toolkit's libcuda.so is only a stub to link against.
  const auto library = open_cuda_library("NVIDIA's driver, which the cuda back end needs,",
                                         {"libcuda.so.1"}, "cuInit");
  Driver table;
  table.backend = "cuda";
  table.explain = explain_cuda_status;
  DYNREDUCE_GPU_CALLS(DYNREDUCE_BIND_CUDA)
  DYNREDUCE_CUDA_CALLS(DYNREDUCE_BIND)
  return table;
}

/// A driver loads no binary of a later major release than its own.
bool driver_predates_cuda_13() {
  try {
    int version = 0;
    return driver().get_version(&version) == 0 && version < 13000;
  } catch (const Error&) {
    return false;
  }
}

Nvrtc load_nvrtc() {
  std::vector<std::string> files{"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
  std::vector<std::string> last_resorts;
  // A later NVRTC still serves to compile for other machines.
  if (driver_predates_cuda_13()) {
    files = {"libnvrtc.so.12"};
    last_resorts = {"libnvrtc.so", "libnvrtc.so.13"};
  }
  const auto library =
      open_cuda_library("NVRTC, CUDA's compiler,", files, "nvrtcVersion", last_resorts);
  Nvrtc table;
  table.name = "NVRTC";
  DYNREDUCE_RTC_CALLS(DYNREDUCE_BIND_CUDA)
  DYNREDUCE_NVRTC_CALLS(DYNREDUCE_BIND)

  int major = 0;
  int minor = 0;
  int count = 0;
  if (table.get_version(&major, &minor) != 0 || major < 12 || table.count_targets(&count) != 0) {
    fail(Error::Kind::unavailable, "NVRTC {}.{} in {} is too old; 12.0 or later is needed", major,
         minor, library.folder());
  }
  table.release = 100 * major + minor;
  table.version = fmt::format("NVRTC {}.{} {}", major, minor, library.fingerprint("nvrtcVersion"));
  table.generations.resize(count);
  table.get_targets(table.generations.data());
  std::ranges::sort(table.generations);

  // NVRTC opens this by its bare name, which fails off the loader's path unless it is open already.
  dlopen(fmt::format("{}/libnvrtc-builtins.so.{}.{}", library.folder(), major, minor).c_str(),
         RTLD_LAZY);
  return table;
}

}  // namespace

const Driver& driver() {
  static const Driver table = load_driver();
  return table;
}

const Nvrtc& nvrtc() {
  static const Nvrtc table = load_nvrtc();
  return table;
}

}  // namespace dynreduce::cuda

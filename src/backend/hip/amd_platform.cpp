#include <unistd.h>

#include "backend/gpu/targets.hpp"
#include "backend/hip/platform.hpp"
#include "backend/hip/rocm.hpp"
#include "core/errors.hpp"

namespace dynreduce::hip {

// The second is how WSL shows any vendor's GPU.
bool may_have_device() { return access("/dev/kfd", F_OK) == 0 || access("/dev/dxg", F_OK) == 0; }

Runtime load_runtime() {
  const VendorLibrary& library = runtime_library();
  Runtime table;
  DYNREDUCE_GPU_CALLS(DYNREDUCE_BIND_HIP)
  DYNREDUCE_HIP_CALLS(DYNREDUCE_BIND)
  library.bind(table.get_error_text, "hipGetErrorString");
  return table;
}

// Only the struct of properties has the target, and its layout changes between releases. All of
// them start with the product's name and hold one more text that starts with "gfx", so we search.
std::string target_of(int ordinal) {
  constexpr std::size_t product_name_bytes = 256;
  const VendorLibrary& library = runtime_library();
  const char* since_rocm_6 = "hipGetDevicePropertiesR0600";
  VendorStatus (*get_properties)(void*, int) = nullptr;
  library.bind(get_properties,
               library.find(since_rocm_6) != nullptr ? since_rocm_6 : "hipGetDeviceProperties");

  std::string properties(properties_room, '\0');
  runtime().check(get_properties(properties.data(), ordinal), "read the device's properties");
  for (std::size_t start = properties.find("gfx", product_name_bytes); start != std::string::npos;
       start = properties.find("gfx", start + 1)) {
    const std::string_view target = bare_target(&properties[start]);
    if (amd_generation(target) != 0) return std::string(target);
  }
  fail(Error::Kind::unavailable, "the HIP runtime in {} names no target for device {}",
       library.folder(), ordinal);
}

std::unique_ptr<Compiler> make_foreign_compiler(const std::string& /*target*/) { return nullptr; }

}  // namespace dynreduce::hip

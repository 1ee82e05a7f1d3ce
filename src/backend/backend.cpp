#include "backend/backend.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backend/abandonable_compiler.hpp"
#include "backend/cpu/cpu_backend.hpp"
#include "backend/cuda/cuda_backend.hpp"
#include "backend/gpu/targets.hpp"
#include "backend/hip/hip_backend.hpp"
#include "backend/hip/platform.hpp"
#include "cache/settings.hpp"
#include "core/errors.hpp"
#include "core/warn.hpp"

namespace dynreduce {
namespace {

struct GpuVendor {
  Backend backend;
  std::string_view name;
  /// Exists where the vendor's kernel driver has found a GPU.
  const char* device_file;
  /// Set to nothing or to -1, it hides every GPU on purpose.
  const char* visibility_variable;
  int (*device_count)();
};

constexpr std::array gpu_vendors{
    GpuVendor{Backend::hip, "AMD", "/dev/kfd", "HIP_VISIBLE_DEVICES", hip_device_count},
    GpuVendor{Backend::cuda, "NVIDIA", "/dev/nvidiactl", "CUDA_VISIBLE_DEVICES",
              cuda_device_count}};

bool gpu_is_present(const GpuVendor& vendor) {
  const char* visible = std::getenv(vendor.visibility_variable);
  const bool hidden = visible != nullptr && (*visible == '\0' || *visible == '-');
  return !hidden && access(vendor.device_file, F_OK) == 0;
}

/// Throws unless kernels for the device can come from a compiler or from a shipped database.
void require_source_of_kernels(const DeviceInfo& device) {
  if (!cache::system_database_path().empty()) return;
  static_cast<void>(make_compiler(device.backend, device.target)->version());
}

/// Null if the vendor has no usable device. Asking for one past its last is the caller's error.
std::unique_ptr<Device> open_if_usable(const GpuVendor& vendor, int ordinal) {
  if (vendor.backend == Backend::hip && !hip::may_have_device()) return nullptr;
  int count = 0;
  try {
    count = vendor.device_count();
    auto device = open_device(vendor.backend, ordinal);
    require_source_of_kernels(device->info());
    return device;
  } catch (const Error& error) {
    if (count > 0 && ordinal >= count) throw;
    if (count > 0 || gpu_is_present(vendor)) {
      warn(fmt::format("an {} GPU is present but unusable: {}", vendor.name, error.what()));
    }
    return nullptr;
  }
}

[[noreturn]] void refuse_backend(Backend backend) {
  refuse("back end {} does not exist; there are hip, cuda and cpu", static_cast<int>(backend));
}

}  // namespace

std::unique_ptr<Device> open_device(Backend backend, int ordinal) {
  switch (backend) {
    case Backend::hip:
      return open_hip_device(ordinal);
    case Backend::cuda:
      return open_cuda_device(ordinal);
    case Backend::cpu:
      return open_cpu_device(ordinal);
  }
  refuse_backend(backend);
}

std::unique_ptr<Device> open_best_device(int ordinal) {
  for (const GpuVendor& vendor : gpu_vendors) {
    if (auto device = open_if_usable(vendor, ordinal)) return device;
  }
  return open_cpu_device(ordinal);
}

DeviceInfo describe_target(std::string_view target) {
  std::vector<std::string> known = gpu_target_names();
  if (std::ranges::count(known, bare_target(target)) != 0) return typical_gpu(bare_target(target));
  for (const std::string& name : cpu_target_names()) {
    if (name == target) return describe_cpu_target(target);
    known.push_back(name);
  }
  std::string names;
  for (const std::string& name : known) names += (names.empty() ? "" : ", ") + name;
  refuse("unknown target '{}'; the known ones are {}", target, names);
}

std::unique_ptr<Compiler> make_compiler(Backend backend, const std::string& target) {
  switch (backend) {
    case Backend::hip:
      return abandonable(make_hip_compiler(target));
    case Backend::cuda:
      return abandonable(make_cuda_compiler(target));
    case Backend::cpu:
      return make_cpu_compiler(target);
  }
  refuse_backend(backend);
}

}  // namespace dynreduce

#include "backend/backend.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backend/abandonable_compiler.hpp"
#include "backend/cpu/cpu_backend.hpp"
#include "backend/cuda/cuda_api.hpp"
#include "backend/cuda/cuda_backend.hpp"
#include "backend/gpu/targets.hpp"
#include "backend/hip/hip_backend.hpp"
#include "backend/hip/platform.hpp"
#include "core/errors.hpp"
#include "core/warn.hpp"

namespace dynreduce {
namespace {

struct GpuVendor {
  Backend backend;
  std::string_view name;
  /// Exists where the vendor's kernel driver has found a GPU.
  const char* device_file;
  int (*device_count)();
};

constexpr std::array gpu_vendors{
    GpuVendor{Backend::hip, "AMD", "/dev/kfd", hip_device_count},
    GpuVendor{Backend::cuda, "NVIDIA", "/dev/nvidiactl", cuda_device_count}};

bool lists_no_gpu(const char* list) { return list != nullptr && (*list == '\0' || *list == '-'); }

bool gpu_is_present(const GpuVendor& vendor) {
  return !gpus_are_hidden(vendor.backend) && access(vendor.device_file, F_OK) == 0;
}

/// Null if the vendor has no usable device. Asking for one past its last is the caller's error.
std::unique_ptr<Device> open_if_usable(const GpuVendor& vendor, int ordinal, bool has_database) {
  if (vendor.backend == Backend::hip && !hip::may_have_device()) return nullptr;
  int count = 0;
  try {
    count = vendor.device_count();
    auto device = open_device(vendor.backend, ordinal);
    if (!has_database)
      static_cast<void>(make_compiler(vendor.backend, device->info().target)->version());
    return device;
  } catch (const Error& error) {
    if (count > 0 && ordinal >= count) throw;
    if (count > 0 || gpu_is_present(vendor)) {
      warn(fmt::format("an {} GPU is present but unusable: {}", vendor.name, error.what()));
    }
    return nullptr;
  }
}

/// The targets of the compiler whose names have the form of this one. None if it is not installed.
std::vector<std::string> compiler_targets_like(std::string_view target) {
  std::vector<std::string> names;
  try {
    if (amd_generation(target) != 0) return hiprtc_targets();
    if (nvidia_generation(target) == 0) return {};
    for (const int generation : cuda::nvrtc().generations) {
      names.push_back(fmt::format("sm_{}", generation));
    }
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::unavailable) throw;
  }
  return names;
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

std::unique_ptr<Device> open_best_device(int ordinal, bool has_database) {
  for (const GpuVendor& vendor : gpu_vendors) {
    if (auto device = open_if_usable(vendor, ordinal, has_database)) return device;
  }
  return open_cpu_device(ordinal);
}

bool gpus_are_hidden(Backend backend) {
  const char* for_cuda = std::getenv("CUDA_VISIBLE_DEVICES");
  if (backend != Backend::hip) return lists_no_gpu(for_cuda);
  // HIP heeds CUDA's variable unless its own is set, and chooses among what the layer below shows.
  const char* for_hip = std::getenv("HIP_VISIBLE_DEVICES");
  return lists_no_gpu(for_hip != nullptr ? for_hip : for_cuda) ||
         lists_no_gpu(std::getenv("ROCR_VISIBLE_DEVICES"));
}

DeviceInfo describe_target(std::string_view target) {
  const std::string_view bare = bare_target(target);
  std::vector<std::string> known = gpu_target_names();
  if (std::ranges::count(known, bare) != 0) return typical_gpu(bare);
  for (const std::string& name : cpu_target_names()) {
    if (name == target) return describe_cpu_target(target);
    known.push_back(name);
  }
  for (const std::string& name : compiler_targets_like(bare)) {
    if (name == bare) return typical_gpu(bare);
    if (std::ranges::count(known, name) == 0) known.push_back(name);
  }
  std::string names;
  for (const std::string& name : known) names += (names.empty() ? "" : ", ") + name;
  refuse(
      "unknown target '{}'; the known ones are {}, and any other of an installed hipRTC or NVRTC",
      target, names);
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

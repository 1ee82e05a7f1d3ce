#include "backend/gpu/gpu_device.hpp"
#include "backend/gpu/targets.hpp"
#include "backend/hip/amd_arguments.hpp"
#include "backend/hip/hip_backend.hpp"
#include "backend/hip/kept_workspaces.hpp"
#include "backend/hip/platform.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

std::string explain_hip_status(VendorStatus status) {
  // We report it ourselves. Left on record, it would fail the application's next check.
  hip::runtime().take_last_error();
  return fmt::format("{} (HIP error {})", hip::runtime().get_error_text(status), status);
}

// HIP's figures for one processor's limits, for caches and for memory clocks mean different things
// from chip to chip and from release to release. So those come from the target's typical device.
DeviceInfo describe_hip_device(const hip::Runtime& runtime, int ordinal, int device) {
  DeviceInfo info = typical_gpu(hip::target_of(ordinal));
  info.backend = Backend::hip;
  info.name = runtime.name_of(device);
  info.max_cluster = 1;
  info.early_start = false;
  info.most_shared_bytes = info.shared_bytes_per_block;

  const int wave_width = runtime.attribute(ordinal, hip::wave_width, info.wave_width);
  if (wave_width != info.wave_width) {
    fail(Error::Kind::unavailable, "the {} ({}) runs waves of {} lanes, but its kernels need {}",
         info.name, info.target, wave_width, info.wave_width);
  }
  // From gfx10 on, HIP counts pairs of compute units.
  const int units = amd_generation(info.target) >= 0x1000 ? 2 : 1;
  const int processors =
      units * runtime.attribute(ordinal, hip::processors, info.processors / units);
  info.gigabytes_per_second *= static_cast<double>(processors) / info.processors;
  info.processors = processors;
  return info;
}

class HipDevice final : public GpuDevice {
 public:
  HipDevice(const hip::Runtime& runtime, int ordinal, int device)
      : GpuDevice(runtime, describe_hip_device(runtime, ordinal, device), ordinal,
                  /*has_pools=*/false),
        hip_(runtime),
        own_(ordinal),
        is_amd_(amd_generation(info().target) != 0),
        workspaces_(runtime) {}

 private:
  VendorStatus enter(int& previous) const noexcept override {
    int current = 0;
    VendorStatus status = hip_.get_current(&current);
    if (status != 0 || current == own_) return status;
    status = hip_.set_current(own_);
    if (status == 0) previous = current;
    return status;
  }

  void leave(int previous) const noexcept override { hip_.set_current(previous); }

  void* take_workspace(Stream stream, std::size_t bytes) override {
    return workspaces_.take(stream, bytes);
  }

  void give_back_workspace(Stream /*stream*/, void* memory) noexcept override {
    workspaces_.give_back(memory);
  }

  VendorStatus launch(void* function, const LaunchShape& shape,
                      std::span<const std::byte> arguments, Stream stream) const override {
    if (!is_amd_) return launch_with(function, shape, arguments, stream);
    return launch_with(function, shape, hip::AmdArguments(arguments, shape).bytes(), stream);
  }

  // The arguments go as one buffer, which is the only way that every release documents.
  VendorStatus launch_with(void* function, const LaunchShape& shape,
                           std::span<const std::byte> arguments, Stream stream) const {
    const auto marker = [](std::uintptr_t number) { return reinterpret_cast<void*>(number); };
    std::size_t size = arguments.size();
    std::array<void*, 5> extra{marker(hip::buffer_marker), const_cast<std::byte*>(arguments.data()),
                               marker(hip::size_marker), &size, marker(hip_.end_marker)};
    return hip_.launch(function, shape.grid[0], shape.grid[1], shape.grid[2], shape.threads, 1, 1,
                       shape.shared_bytes, stream, nullptr, extra.data());
  }

  const hip::Runtime& hip_;
  int own_;
  /// False on HIP's NVIDIA platform.
  bool is_amd_;
  hip::KeptWorkspaces workspaces_;
};

}  // namespace

const hip::Runtime& hip::runtime() {
  static const Runtime table = [] {
    Runtime loaded = load_runtime();
    loaded.backend = "hip";
    loaded.explain = explain_hip_status;
    return loaded;
  }();
  return table;
}

int hip_device_count() { return hip::runtime().device_count(); }

std::unique_ptr<Device> open_hip_device(int ordinal) {
  const hip::Runtime& runtime = hip::runtime();
  return std::make_unique<HipDevice>(runtime, ordinal, runtime.device(ordinal));
}

}  // namespace dynreduce

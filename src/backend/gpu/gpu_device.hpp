#pragma once

#include <cstdint>
#include <mutex>

#include "backend/backend.hpp"
#include "backend/gpu/runtime.hpp"

namespace dynreduce {

/// All that a CUDA and a HIP device do alike. They differ in how a thread selects one, in how a
/// kernel is launched, and in where workspaces come from.
class GpuDevice : public Device, private DeviceServices {
 public:
  GpuDevice(const GpuDevice&) = delete;
  GpuDevice& operator=(const GpuDevice&) = delete;
  ~GpuDevice() override;

  [[nodiscard]] const DeviceInfo& info() const final { return info_; }
  void calibrate(const Calibration& calibration) final { info_.calibration = calibration; }
  [[nodiscard]] std::unique_ptr<Kernel> load(const Binary& binary) final;
  [[nodiscard]] void* allocate_on(Stream stream, std::size_t bytes) final;
  void free_on(Stream stream, void* memory) noexcept final;
  void fetch(Stream stream, void* to, const void* from, std::size_t bytes) final;
  [[nodiscard]] bool is_captured(Stream stream) const final;
  [[nodiscard]] DeviceServices& services() final { return *this; }

 protected:
  GpuDevice(const GpuRuntime& runtime, DeviceInfo info, int ordinal, bool has_pools);

  static constexpr int nothing_to_restore = -1;

  /// Makes this device the thread's current one. If that was a change, sets `previous` for `leave`.
  virtual VendorStatus enter(int& previous) const noexcept = 0;
  virtual void leave(int previous) const noexcept = 0;

  /// These two are called with the device current.
  virtual void configure(void* /*function*/) const {}
  virtual VendorStatus launch(void* function, const LaunchShape& shape,
                              std::span<const std::byte> arguments, Stream stream) const = 0;

  /// So are these, with the thread's capture mode relaxed. Unless they are overridden, they use a
  /// stream-ordered pool, or on a device without one, wait for the stream before they free.
  virtual void* take_workspace(Stream stream, std::size_t bytes);
  virtual void give_back_workspace(Stream stream, void* memory) noexcept;

 private:
  class Current;
  class LoadedKernel;

  void* allocate(std::size_t bytes) final;
  void free(void* memory) noexcept final;
  void copy_to_device(void* to, const void* from, std::size_t bytes) final;
  void copy_to_host(void* to, const void* from, std::size_t bytes) final;
  void fill(void* to, std::byte value, std::size_t bytes) final;
  Stream create_stream() final;
  void destroy_stream(Stream stream) noexcept final;
  void synchronize(Stream stream) final;
  double time_us(Stream stream, const std::function<void()>& work) final;
  std::function<void()> capture(Stream stream, const std::function<void()>& work) final;

  void* pool();
  void transfer(std::size_t bytes, const char* action, const std::function<VendorStatus()>& call);

  const GpuRuntime& runtime_;
  DeviceInfo info_;
  int ordinal_;
  bool has_pools_;
  std::mutex pool_mutex_;
  void* pool_ = nullptr;
};

}  // namespace dynreduce

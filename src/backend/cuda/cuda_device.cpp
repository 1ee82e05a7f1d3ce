#include <algorithm>

#include "backend/cuda/cuda_api.hpp"
#include "backend/cuda/cuda_backend.hpp"
#include "backend/gpu/gpu_device.hpp"
#include "backend/gpu/targets.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

constexpr int portable_cluster = 8;

DeviceInfo describe_cuda_device(const cuda::Driver& driver, int device) {
  const auto ask = [&](int which, int otherwise = 0) {
    return driver.attribute(device, which, otherwise);
  };
  const int generation = 10 * ask(cuda::major_capability) + ask(cuda::minor_capability);
  if (generation < 70) {
    fail(Error::Kind::unavailable, "the {} is an sm_{}; the cuda back end needs sm_70 or later",
         driver.name_of(device), generation);
  }
  DeviceInfo info = typical_gpu(fmt::format("sm_{}", generation));
  info.name = driver.name_of(device);
  info.processors = ask(cuda::processors, info.processors);
  info.threads_per_processor = ask(cuda::threads_per_processor, info.threads_per_processor);
  info.registers_per_processor = ask(cuda::registers_per_processor, info.registers_per_processor);
  info.shared_bytes_per_processor =
      ask(cuda::shared_per_processor, info.shared_bytes_per_processor);
  info.l2_bytes = ask(cuda::l2_bytes, static_cast<int>(info.l2_bytes));
  // Two transfers a cycle.
  const double bandwidth = 2e-6 * ask(cuda::memory_khz) * ask(cuda::memory_bus_bits) / 8;
  if (bandwidth > 0) info.gigabytes_per_second = bandwidth;
  // Cut-down chips and partitions may have no group of processors large enough for 16 blocks.
  if (info.processors < 100) info.max_cluster = std::min(info.max_cluster, portable_cluster);
  if (ask(cuda::has_clusters) == 0) info.max_cluster = 1;
  return info;
}

void* context_for(const cuda::Driver& driver, int device) {
  void* context = nullptr;
  int current_device = 0;
  if (driver.get_context(&context) == 0 && context != nullptr &&
      driver.get_context_device(&current_device) == 0 && current_device == device) {
    return context;
  }
  // Like CUDA's own runtime we never release it, since starting it again takes most of a second.
  driver.check(driver.retain_primary_context(&context, device), "start the device's context");
  return context;
}

class CudaDevice final : public GpuDevice {
 public:
  CudaDevice(const cuda::Driver& driver, int ordinal, int device)
      : GpuDevice(driver, describe_cuda_device(driver, device), ordinal,
                  driver.attribute(device, cuda::has_pools, 0) != 0),
        driver_(driver),
        context_(context_for(driver, device)) {}

  /// A binary also runs on the later chips of its major generation.
  [[nodiscard]] std::vector<std::string> fallback_targets() const override {
    std::vector<std::string> targets;
    for (int generation = nvidia_generation(info().target); generation % 10 != 0;) {
      targets.push_back(fmt::format("sm_{}", --generation));
    }
    return targets;
  }

 private:
  VendorStatus enter(int& previous) const noexcept override {
    void* current = nullptr;
    if (driver_.get_context(&current) == 0 && current == context_) return 0;
    const VendorStatus status = driver_.push_context(context_);
    if (status == 0) previous = 0;
    return status;
  }

  void leave(int /*previous*/) const noexcept override {
    void* popped = nullptr;
    driver_.pop_context(&popped);
  }

  void configure(void* function) const override {
    if (info().max_cluster <= portable_cluster) return;
    driver_.check(driver_.set_function_attribute(function, cuda::allow_large_clusters, 1),
                  "allow large clusters");
  }

  VendorStatus launch(void* function, const LaunchShape& shape,
                      std::span<const std::byte> arguments, Stream stream) const override {
    std::array<cuda::LaunchAttribute, 2> attributes{};
    unsigned count = 0;
    if (shape.cluster > 1) attributes[count++] = {cuda::launch_cluster, {1, shape.cluster, 1}};
    if (shape.early_start) attributes[count++] = {cuda::launch_early, {1}};
    const cuda::LaunchConfig config{.grid = shape.grid,
                                    .block = {shape.threads, 1, 1},
                                    .shared_bytes = shape.shared_bytes,
                                    .stream = stream,
                                    .attributes = attributes.data(),
                                    .attribute_count = count};
    void* parameter = const_cast<std::byte*>(arguments.data());
    return driver_.launch_with(&config, function, &parameter, nullptr);
  }

  const cuda::Driver& driver_;
  void* context_;
};

}  // namespace

int cuda_device_count() { return cuda::driver().device_count(); }

std::unique_ptr<Device> open_cuda_device(int ordinal) {
  const cuda::Driver& driver = cuda::driver();
  return std::make_unique<CudaDevice>(driver, ordinal, driver.device(ordinal));
}

}  // namespace dynreduce

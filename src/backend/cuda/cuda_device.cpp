#include <algorithm>
#include <bit>
#include <optional>

#include "backend/cuda/cuda_api.hpp"
#include "backend/cuda/cuda_backend.hpp"
#include "backend/gpu/gpu_device.hpp"
#include "backend/gpu/targets.hpp"
#include "core/calibration.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

constexpr int portable_cluster = 8;

/// The occupancy query needs a kernel, and plans are made before any of ours is loaded. The driver
/// compiles this one itself, so it needs no NVRTC.
constexpr const char* empty_kernel =
    ".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry empty() { ret; }\n";

/// What the current context offers to blocks that each need a processor of their own, and so to any
/// of our kernels. 0 if the driver cannot say.
int ask_largest_cluster(const cuda::Driver& driver, const DeviceInfo& info) {
  void* module = nullptr;
  if (driver.load_module(&module, empty_kernel) != 0) return 0;
  const int over_half = info.shared_bytes_per_processor / 2 + 1024;
  const cuda::LaunchConfig config{.grid = {static_cast<unsigned>(info.max_cluster), 1, 1},
                                  .block = {256, 1, 1},
                                  .shared_bytes = static_cast<unsigned>(over_half),
                                  .stream = nullptr,
                                  .attributes = nullptr,
                                  .attribute_count = 0};
  void* function = nullptr;
  int blocks = 0;
  const bool answered =
      driver.get_function(&function, module, "empty") == 0 &&
      driver.set_function_attribute(function, cuda::allow_large_clusters, 1) == 0 &&
      driver.set_function_attribute(function, cuda::allow_shared_bytes, over_half) == 0 &&
      driver.get_largest_cluster(&blocks, function, &config) == 0;
  driver.unload_module(module);
  return answered ? blocks : 0;
}

/// Cut-down chips, partitions and green contexts may have smaller groups of processors than the
/// chip's name suggests.
int largest_cluster(const cuda::Driver& driver, void* context, const DeviceInfo& info) {
  driver.check(driver.push_context(context), "select the device");
  // An engine may be made while a graph is being captured, which loading a kernel would spoil.
  int capture_mode = gpu::relaxed_capture;
  const bool relaxed = driver.exchange_capture_mode(&capture_mode) == 0;
  const int offered = ask_largest_cluster(driver, info);
  if (relaxed) driver.exchange_capture_mode(&capture_mode);
  driver.pop_context(&context);
  const unsigned blocks = std::min(info.max_cluster, offered > 0 ? offered : portable_cluster);
  return static_cast<int>(std::bit_floor(blocks));
}

DeviceInfo describe_cuda_device(const cuda::Driver& driver, int device, void* context) {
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
  info.most_shared_bytes = ask(cuda::most_shared, info.shared_bytes_per_block);
  info.l2_bytes = ask(cuda::l2_bytes, static_cast<int>(info.l2_bytes));
  // Two transfers a cycle.
  const double bandwidth = 2e-6 * ask(cuda::memory_khz) * ask(cuda::memory_bus_bits) / 8;
  if (bandwidth > 0) info.gigabytes_per_second = bandwidth;
  info.calibration = built_in_calibration(info);
  if (ask(cuda::has_clusters) == 0) info.max_cluster = 1;
  if (info.max_cluster > 1) info.max_cluster = largest_cluster(driver, context, info);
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

/// The last piece of work in a graph that a stream is capturing.
struct GraphEnd {
  std::uint64_t capture = 0;
  /// Null unless there is exactly one.
  void* node = nullptr;

  bool operator==(const GraphEnd&) const = default;
};

std::optional<GraphEnd> graph_end_of(const cuda::Driver& driver, Stream stream) {
  int status = 0;
  GraphEnd end;
  void* const* nodes = nullptr;
  std::size_t count = 0;
  if (stream == nullptr ||
      driver.get_capture(stream, &status, &end.capture, nullptr, &nodes, &count) != 0 ||
      status == 0) {
    return std::nullopt;
  }
  if (count == 1) end.node = *nodes;
  return end;
}

class CudaDevice final : public GpuDevice {
 public:
  CudaDevice(const cuda::Driver& driver, int ordinal, int device, void* context)
      : GpuDevice(driver, describe_cuda_device(driver, device, context), ordinal,
                  driver.attribute(device, cuda::has_pools, 0) != 0),
        driver_(driver),
        context_(context) {}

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
    driver_.check(driver_.set_function_attribute(function, cuda::allow_shared_bytes,
                                                 info().most_shared_bytes),
                  "allow all of shared memory");
    if (info().max_cluster <= portable_cluster) return;
    driver_.check(driver_.set_function_attribute(function, cuda::allow_large_clusters, 1),
                  "allow large clusters");
  }

  VendorStatus launch(void* function, const LaunchShape& shape,
                      std::span<const std::byte> arguments, Stream stream) const override {
    // In a graph, a kernel that starts early delays an ordinary one after it by 0.3 us. A lone
    // launch wins that back only after another of its kind, which lets it start in good time.
    thread_local GraphEnd after_lone_launch;
    const auto end =
        shape.early_start && shape.is_alone ? graph_end_of(driver_, stream) : std::nullopt;
    const bool starts_early = end ? end == after_lone_launch : shape.early_start;
    const VendorStatus status = launch(function, shape, starts_early, arguments, stream);
    if (end) after_lone_launch = graph_end_of(driver_, stream).value_or(GraphEnd{});
    return status;
  }

  VendorStatus launch(void* function, const LaunchShape& shape, bool starts_early,
                      std::span<const std::byte> arguments, Stream stream) const {
    std::array<cuda::LaunchAttribute, 2> attributes{};
    unsigned count = 0;
    if (shape.cluster > 1) attributes[count++] = {cuda::launch_cluster, {1, shape.cluster, 1}};
    if (starts_early) attributes[count++] = {cuda::launch_early, {1}};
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
  const int device = driver.device(ordinal);
  return std::make_unique<CudaDevice>(driver, ordinal, device, context_for(driver, device));
}

}  // namespace dynreduce

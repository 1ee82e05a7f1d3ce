#include "backend/gpu/gpu_device.hpp"

#include <algorithm>
#include <utility>

#include "backend/gpu/despite_capture.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

using VendorHandle = std::unique_ptr<void, VendorStatus (*)(void*)>;

VendorHandle new_event(const GpuRuntime& runtime) {
  void* event = nullptr;
  runtime.check(runtime.create_event(&event, 0), "create an event");
  return {event, runtime.destroy_event};
}

VendorHandle captured_graph(const GpuRuntime& runtime, Stream stream,
                            const std::function<void()>& work) {
  runtime.check(runtime.begin_capture(stream, gpu::thread_local_capture), "begin a capture");
  void* graph = nullptr;
  try {
    work();
  } catch (...) {
    if (runtime.end_capture(stream, &graph) == 0) runtime.destroy_graph(graph);
    throw;
  }
  runtime.check(runtime.end_capture(stream, &graph), "end a capture");
  return {graph, runtime.destroy_graph};
}

void check_allocation(const GpuRuntime& runtime, VendorStatus status, std::size_t bytes) {
  if (status != 0) runtime.raise(status, fmt::format("allocate {} bytes", bytes));
}

}  // namespace

/// Keeps the device current while it lives.
class GpuDevice::Current {
 public:
  explicit Current(const GpuDevice& device) : device_(device) {
    device.runtime_.check(device.enter(previous_), "select the device");
  }
  /// For releasing things, which may happen at exit, after the runtime has shut down.
  Current(const GpuDevice& device, std::nothrow_t /*tag*/) noexcept : device_(device) {
    device.enter(previous_);
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    if (previous_ != nothing_to_restore) device_.leave(previous_);
  }

 private:
  const GpuDevice& device_;
  int previous_ = nothing_to_restore;
};

class GpuDevice::LoadedKernel final : public Kernel {
 public:
  LoadedKernel(const GpuDevice& device, Binary binary)
      : device_(device), image_(std::move(binary)), module_(nullptr, runtime().unload_module) {
    // The runtimes take no length, and read what is not an ELF file as text.
    image_.resize(image_.size() + 64);
    void* module = nullptr;
    runtime().check(runtime().load_module(&module, image_.data()), "load a kernel");
    module_.reset(module);
    // This also ends lazy loading, which would otherwise synchronise at the first launch.
    runtime().check(runtime().get_function(&function_, module, std::string(kernel_entry).c_str()),
                    "find a kernel's entry");
    device.configure(function_);
  }
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  ~LoadedKernel() override {
    const Current current(device_, std::nothrow);
    const DespiteCapture despite_capture(runtime());
    module_.reset();
  }

  void launch(const LaunchShape& shape, std::span<const std::byte> arguments,
              Stream stream) const override {
    const Current current(device_);
    runtime().check(device_.launch(function_, shape, arguments, stream), "launch a kernel");
  }

 private:
  [[nodiscard]] const GpuRuntime& runtime() const { return device_.runtime_; }

  const GpuDevice& device_;
  /// HIP does not promise to copy it.
  Binary image_;
  VendorHandle module_;
  void* function_ = nullptr;
};

GpuDevice::GpuDevice(const GpuRuntime& runtime, DeviceInfo info, int ordinal, bool has_pools)
    : runtime_(runtime), info_(std::move(info)), ordinal_(ordinal), has_pools_(has_pools) {}

GpuDevice::~GpuDevice() {
  if (pool_ == nullptr) return;
  const DespiteCapture despite_capture(runtime_);
  runtime_.destroy_pool(pool_);
}

std::unique_ptr<Kernel> GpuDevice::load(const Binary& binary) {
  const Current current(*this);
  const DespiteCapture despite_capture(runtime_);
  return std::make_unique<LoadedKernel>(*this, binary);
}

// The default pool gives its memory back at every synchronisation, and its settings are the
// application's. So the engine has a pool of its own, which keeps a little.
void* GpuDevice::pool() {
  const std::scoped_lock lock(pool_mutex_);
  if (pool_ != nullptr) return pool_;
  const gpu::PoolProperties properties{.device = ordinal_};
  void* created = nullptr;
  runtime_.check(runtime_.create_pool(&created, &properties), "create a memory pool");
  pool_ = created;
  std::uint64_t kept_bytes = 64U << 20;
  runtime_.check(runtime_.set_pool_attribute(pool_, gpu::pool_release_threshold, &kept_bytes),
                 "set up a memory pool");
  return pool_;
}

void* GpuDevice::allocate_on(Stream stream, std::size_t bytes) {
  const Current current(*this);
  const DespiteCapture despite_capture(runtime_);
  return take_workspace(stream, bytes);
}

void GpuDevice::free_on(Stream stream, void* memory) noexcept {
  const Current current(*this, std::nothrow);
  const DespiteCapture despite_capture(runtime_);
  give_back_workspace(stream, memory);
}

void* GpuDevice::take_workspace(Stream stream, std::size_t bytes) {
  if (!has_pools_) return allocate(bytes);
  void* memory = nullptr;
  check_allocation(runtime_, runtime_.allocate_from_pool(&memory, bytes, pool(), stream), bytes);
  return memory;
}

void GpuDevice::give_back_workspace(Stream stream, void* memory) noexcept {
  if (has_pools_) {
    runtime_.free_to_pool(memory, stream);
  } else {
    runtime_.synchronize_stream(stream);
    runtime_.free(memory);
  }
}

// Unlike copy_to_host, this waits for no other stream.
void GpuDevice::fetch(Stream stream, void* to, const void* from, std::size_t bytes) {
  const Current current(*this);
  runtime_.check(runtime_.queue_copy_to_host(to, from, bytes, stream), "copy from the device");
  runtime_.check(runtime_.synchronize_stream(stream), "finish a stream's work");
}

bool GpuDevice::is_captured(Stream stream) const {
  // The null stream cannot be captured, and some releases of HIP fail if they are asked about it.
  if (stream == nullptr) return false;
  const Current current(*this);
  int status = 0;
  runtime_.check(runtime_.is_capturing(stream, &status), "ask whether a stream is captured");
  return status != 0;
}

void* GpuDevice::allocate(std::size_t bytes) {
  const Current current(*this);
  void* memory = nullptr;
  check_allocation(runtime_, runtime_.allocate(&memory, std::max<std::size_t>(bytes, 1)), bytes);
  return memory;
}

void GpuDevice::free(void* memory) noexcept {
  const Current current(*this, std::nothrow);
  runtime_.free(memory);
}

// The runtimes' plain copies neither wait for every stream nor always finish before they return.
void GpuDevice::transfer(std::size_t bytes, const char* action,
                         const std::function<VendorStatus()>& call) {
  if (bytes == 0) return;
  const Current current(*this);
  runtime_.check(runtime_.synchronize_device(), "finish earlier work");
  runtime_.check(call(), action);
  runtime_.check(runtime_.synchronize_device(), action);
}

void GpuDevice::copy_to_device(void* to, const void* from, std::size_t bytes) {
  transfer(bytes, "copy to the device", [&] { return runtime_.copy_to_device(to, from, bytes); });
}

void GpuDevice::copy_to_host(void* to, const void* from, std::size_t bytes) {
  transfer(bytes, "copy from the device", [&] { return runtime_.copy_to_host(to, from, bytes); });
}

void GpuDevice::fill(void* to, std::byte value, std::size_t bytes) {
  transfer(bytes, "fill memory",
           [&] { return runtime_.fill(to, std::to_integer<unsigned char>(value), bytes); });
}

Stream GpuDevice::create_stream() {
  const Current current(*this);
  Stream stream = nullptr;
  runtime_.check(runtime_.create_stream(&stream, gpu::non_blocking_stream), "create a stream");
  return stream;
}

void GpuDevice::destroy_stream(Stream stream) noexcept {
  const Current current(*this, std::nothrow);
  runtime_.destroy_stream(stream);
}

void GpuDevice::synchronize(Stream stream) {
  const Current current(*this);
  runtime_.check(runtime_.synchronize_stream(stream), "finish a stream's work");
}

double GpuDevice::time_us(Stream stream, const std::function<void()>& work) {
  const Current current(*this);
  const VendorHandle start = new_event(runtime_);
  const VendorHandle stop = new_event(runtime_);
  runtime_.check(runtime_.record_event(start.get(), stream), "record an event");
  work();
  runtime_.check(runtime_.record_event(stop.get(), stream), "record an event");
  runtime_.check(runtime_.synchronize_event(stop.get()), "finish the timed work");
  float milliseconds = 0;
  runtime_.check(runtime_.elapsed_ms(&milliseconds, start.get(), stop.get()), "read a timer");
  return 1000.0 * milliseconds;
}

std::function<void()> GpuDevice::capture(Stream stream, const std::function<void()>& work) {
  const Current current(*this);
  const VendorHandle graph = captured_graph(runtime_, stream, work);
  void* created = nullptr;
  runtime_.check(runtime_.instantiate_graph(&created, graph.get(), 0), "instantiate a graph");
  return [this, stream, instance = std::shared_ptr<void>(created, runtime_.destroy_instance)] {
    const Current replaying(*this);
    runtime_.check(runtime_.launch_graph(instance.get(), stream), "launch a graph");
  };
}

}  // namespace dynreduce

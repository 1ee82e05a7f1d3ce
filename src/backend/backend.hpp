// What each back end provides: a compiler for its targets, and devices that run the binaries.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/device_info.hpp"
#include "core/launch.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce {

using Binary = std::vector<std::byte>;

struct KernelResources {
  int vector_registers = 0;
  int scalar_registers = 0;
  /// Declared in the kernel, apart from what a launch adds.
  int shared_bytes = 0;
  int spills = 0;
  int scratch_bytes = 0;
  int argument_bytes = 0;
  int wave_width = 0;
};

/// Compiles for one target, with no device. Creating one looks for nothing and cannot fail, so a
/// machine without the compiler can still run stored binaries. Threads may share it.
class Compiler {
 public:
  virtual ~Compiler() = default;

  /// Changes whenever the compiler does. Throws Kind::unavailable, naming what is missing, if none
  /// is installed.
  [[nodiscard]] virtual std::string version() const = 0;

  /// Those that shape the binary. They need no compiler and are the same for all its versions.
  [[nodiscard]] virtual std::vector<std::string> options() const = 0;

  [[nodiscard]] virtual Binary compile(const std::string& source) const = 0;

  /// Where the back end can read them from a binary.
  [[nodiscard]] virtual std::optional<KernelResources> resources(const Binary& /*binary*/) const {
    return std::nullopt;
  }
};

/// The entry of a CPU kernel, which a launch calls once for each task.
using KernelFunction = void (*)(const void* arguments, std::uint32_t task);

/// A loaded binary. It must not outlive its device.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// `arguments` is aligned to 8 bytes and need not outlive the call. On a GPU this allocates
  /// nothing, takes no lock and never synchronises.
  virtual void launch(const LaunchShape& shape, std::span<const std::byte> arguments,
                      Stream stream) const = 0;
};

/// What our programs and tests need of a device beyond running kernels.
class DeviceServices {
 public:
  virtual ~DeviceServices() = default;

  /// Plain allocations, aligned to 256 bytes. Throws Kind::out_of_memory.
  [[nodiscard]] virtual void* allocate(std::size_t bytes) = 0;
  virtual void free(void* memory) noexcept = 0;

  /// These three have finished when they return.
  virtual void copy_to_device(void* to, const void* from, std::size_t bytes) = 0;
  virtual void copy_to_host(void* to, const void* from, std::size_t bytes) = 0;
  virtual void fill(void* to, std::byte value, std::size_t bytes) = 0;

  [[nodiscard]] virtual Stream create_stream() = 0;
  virtual void destroy_stream(Stream stream) noexcept = 0;
  virtual void synchronize(Stream stream) = 0;

  /// The device's time for what `work` queues on the stream, which has finished on return.
  virtual double time_us(Stream stream, const std::function<void()>& work) = 0;

  /// Captures what `work` queues in a graph. The result queues that graph on the same stream.
  /// On the CPU it is `work` itself.
  [[nodiscard]] virtual std::function<void()> capture(Stream stream,
                                                      const std::function<void()>& work) = 0;
};

/// Threads may share it. Every call leaves the thread's current device and context as they were.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;

  /// Replaces a GPU's built-in constants, before threads share the device.
  virtual void calibrate(const Calibration& /*calibration*/) {}

  /// Lesser targets whose binaries also run here, best first.
  [[nodiscard]] virtual std::vector<std::string> fallback_targets() const { return {}; }

  /// Loads the function named kernel_entry. Throws if the device rejects the binary.
  [[nodiscard]] virtual std::unique_ptr<Kernel> load(const Binary& binary) = 0;

  /// Makes a kernel of one of the library's own functions. Only the CPU can, and others give null.
  [[nodiscard]] virtual std::unique_ptr<Kernel> load_function(KernelFunction /*entry*/) {
    return nullptr;
  }

  /// For the work that is queued on the stream between the two calls. Aligned to at least 16 bytes.
  [[nodiscard]] virtual void* allocate_on(Stream stream, std::size_t bytes) = 0;
  virtual void free_on(Stream stream, void* memory) noexcept = 0;

  /// Copies to the host once the stream's earlier work is done, and has finished when it returns.
  virtual void fetch(Stream stream, void* to, const void* from, std::size_t bytes) {
    services().synchronize(stream);
    services().copy_to_host(to, from, bytes);
  }

  /// Whether the stream's work goes into a graph, so that nothing may wait for it.
  [[nodiscard]] virtual bool is_captured(Stream /*stream*/) const { return false; }

  [[nodiscard]] virtual DeviceServices& services() = 0;
};

/// Throws Kind::unavailable, naming what is missing, if the back end has no such device.
std::unique_ptr<Device> open_device(Backend backend, int ordinal);

/// The first of hip, cuda and cpu that has a device. Warns if a GPU is present but unusable.
/// Without a shipped database, a GPU also needs its compiler.
std::unique_ptr<Device> open_best_device(int ordinal, bool has_database = false);

/// Whether the environment hides all of a back end's GPUs on purpose.
bool gpus_are_hidden(Backend backend);

/// A typical device of the target (gfx942, sm_90, x86-64-v3), whether or not one is present.
/// It takes the described targets, and any other that an installed compiler knows. An unknown name
/// is refused with a list of the known ones.
DeviceInfo describe_target(std::string_view target);

std::unique_ptr<Compiler> make_compiler(Backend backend, const std::string& target);

}  // namespace dynreduce

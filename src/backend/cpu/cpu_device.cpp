#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <cfenv>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/cpu_targets.hpp"
#include "backend/cpu/shared_object.hpp"
#include "backend/cpu/thread_pool.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

/// While it lives, the thread keeps subnormals, rounds to nearest and traps nothing, whatever the
/// application has set.
class StandardArithmetic {
 public:
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;
#if defined(__x86_64__)
  // <cfenv> would also save the x87 unit, which takes longer than a small reduction.
  StandardArithmetic() { __builtin_ia32_ldmxcsr(all_exceptions_masked); }
  ~StandardArithmetic() { __builtin_ia32_ldmxcsr(saved_); }

 private:
  static constexpr unsigned all_exceptions_masked = 0x1f80;
  unsigned saved_ = __builtin_ia32_stmxcsr();
#else
  StandardArithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardArithmetic() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

class CpuKernel final : public Kernel {
 public:
  CpuKernel(const Binary& binary, ThreadPool& pool)
      : object_(binary),
        entry_(reinterpret_cast<Entry>(object_.symbol(std::string(kernel_entry)))),
        pool_(pool) {}

  void launch(const LaunchShape& shape, std::span<const std::byte> arguments,
              Stream /*stream*/) const override {
    pool_.run(shape.grid[0],
              [entry = entry_, block = arguments.data()](std::uint32_t first, std::uint32_t last) {
                const StandardArithmetic arithmetic;
                for (std::uint32_t task = first; task < last; ++task) entry(block, task);
              });
  }

 private:
  using Entry = void (*)(const void* arguments, std::uint32_t task);

  SharedObject object_;
  Entry entry_;
  ThreadPool& pool_;
};

/// Linux may grant more than it has, and kill the process once the memory is used.
void check_fits_in_host_memory(std::size_t bytes) {
  struct sysinfo system{};
  if (sysinfo(&system) != 0) return;
  const std::size_t total = (system.totalram + system.totalswap) * system.mem_unit;
  if (bytes > total) {
    fail(Error::Kind::out_of_memory, "{} bytes do not fit in this machine's memory of {} bytes",
         bytes, total);
  }
}

void* allocate_host_memory(std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  const bool large = bytes >= 2 * huge_page;
  if (large) check_fits_in_host_memory(bytes);
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? huge_page : 256, bytes) != 0) {
    fail(Error::Kind::out_of_memory, "cannot allocate {} bytes of memory", bytes);
  }
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

/// Everything on the CPU has finished when its call returns, so streams mean nothing.
class CpuServices final : public DeviceServices {
 public:
  void* allocate(std::size_t bytes) override { return allocate_host_memory(bytes); }
  void free(void* memory) noexcept override { std::free(memory); }

  void copy_to_device(void* to, const void* from, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void copy_to_host(void* to, const void* from, std::size_t bytes) override {
    copy_to_device(to, from, bytes);
  }
  void fill(void* to, std::byte value, std::size_t bytes) override {
    if (bytes > 0) std::memset(to, std::to_integer<int>(value), bytes);
  }

  Stream create_stream() override { return {}; }
  void destroy_stream(Stream /*stream*/) noexcept override {}
  void synchronize(Stream /*stream*/) override {}

  double time_us(Stream /*stream*/, const std::function<void()>& work) override {
    const auto start = std::chrono::steady_clock::now();
    work();
    const auto end = std::chrono::steady_clock::now();
    return std::chrono::duration<double, std::micro>(end - start).count();
  }

  std::function<void()> capture(Stream /*stream*/, const std::function<void()>& work) override {
    return work;
  }
};

std::string processor_model() {
  std::ifstream description("/proc/cpuinfo");
  constexpr std::string_view label = "model name\t: ";
  for (std::string line; std::getline(description, line) && !line.empty();) {
    if (line.starts_with(label)) return line.substr(label.size());
  }
  return "";
}

class CpuDevice final : public Device {
 public:
  CpuDevice() : info_(describe_cpu_target(runnable_cpu_targets().front())) {
    if (std::string model = processor_model(); !model.empty()) info_.name = std::move(model);
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  [[nodiscard]] std::vector<std::string> fallback_targets() const override {
    std::vector<std::string> targets = runnable_cpu_targets();
    targets.erase(targets.begin());
    return targets;
  }

  std::unique_ptr<Kernel> load(const Binary& binary) override {
    return std::make_unique<CpuKernel>(binary, pool_);
  }

  void* allocate_on(Stream /*stream*/, std::size_t bytes) override {
    return services_.allocate(bytes);
  }
  void free_on(Stream /*stream*/, void* memory) noexcept override { services_.free(memory); }

  DeviceServices& services() override { return services_; }

 private:
  DeviceInfo info_;
  ThreadPool pool_{configured_thread_count()};
  CpuServices services_;
};

}  // namespace

std::unique_ptr<Device> open_cpu_device(int ordinal) {
  if (ordinal != 0) {
    fail(Error::Kind::unavailable, "cpu device {} does not exist; the only one is 0", ordinal);
  }
  return std::make_unique<CpuDevice>();
}

}  // namespace dynreduce

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/cpu_kernel.hpp"
#include "backend/cpu/cpu_targets.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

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
    return std::make_unique<CpuKernel>(binary, pool_, limit_);
  }

  std::unique_ptr<Kernel> load_function(KernelFunction entry) override {
    return std::make_unique<CpuKernel>(entry, pool_, limit_);
  }

  void* allocate_on(Stream /*stream*/, std::size_t bytes) override {
    return services_.allocate(bytes);
  }
  void free_on(Stream /*stream*/, void* memory) noexcept override { services_.free(memory); }

  DeviceServices& services() override { return services_; }

 private:
  DeviceInfo info_;
  ThreadLimit limit_;
  ThreadPool pool_;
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

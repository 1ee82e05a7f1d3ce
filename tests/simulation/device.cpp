#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <numeric>

#include "api/access.hpp"
#include "backend/cpu/shared_object.hpp"
#include "core/errors.hpp"
#include "simulation/cluster.hpp"
#include "simulation/intrinsics.h"
#include "simulation/simulation.hpp"

namespace dynreduce::simulation {
namespace {

constexpr std::align_val_t allocation_alignment{256};

/// Guards every simulated device, since they all share the fibers' stacks.
std::mutex simulation_mutex;

void require_within(const char* what, i64 value, i64 least, i64 most) {
  if (value >= least && value <= most) return;
  fail(Error::Kind::device_failed, "the launch has {} {}; the device allows from {} to {}", value,
       what, least, most);
}

class SimulatedDevice final : public Device, DeviceServices {
 public:
  explicit SimulatedDevice(DeviceInfo info) : info_(std::move(info)) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] std::unique_ptr<Kernel> load(const Binary& binary) override;
  [[nodiscard]] void* allocate_on(Stream /*stream*/, std::size_t bytes) override {
    return allocate(bytes);
  }
  void free_on(Stream /*stream*/, void* memory) noexcept override { free(memory); }
  [[nodiscard]] DeviceServices& services() override { return *this; }

  void confine(std::span<const std::byte> bytes) {
    const std::scoped_lock lock(simulation_mutex);
    for (auto& [start, region] : allocations_) {
      if (region.holds(bytes.data(), bytes.size())) region = {bytes, false};
    }
  }

  void run(SimulatedLaunch launch) {
    const LaunchShape& shape = launch.shape;
    check_launch_shape(shape, info_);
    const std::scoped_lock lock(simulation_mutex);
    for (const auto& [start, region] : allocations_) launch.buffers.push_back(region);
    // A NaN in every float type, or else a huge number, which no NaN policy hides.
    launch.poison = random_() % 2 == 0 ? std::byte{0xff} : std::byte{0x7b};

    std::vector<std::size_t> order(std::size_t{shape.grid[0]} * shape.grid[1] * shape.grid[2] /
                                   shape.cluster);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    for (const std::size_t number : order) {
      Cluster(launch, number % shape.grid[0], number / shape.grid[0] * shape.cluster).run(random_);
    }
  }

 private:
  [[nodiscard]] void* allocate(std::size_t bytes) override {
    auto* const memory = static_cast<std::byte*>(operator new(bytes, allocation_alignment));
    // Most pages of a huge allocation are never touched, and then cost nothing.
    std::memset(memory, 0xff, std::min<std::size_t>(bytes, 1 << 24));
    const std::scoped_lock lock(simulation_mutex);
    allocations_[memory] = {{memory, bytes}, true};
    return memory;
  }
  void free(void* memory) noexcept override {
    const std::scoped_lock lock(simulation_mutex);
    allocations_.erase(memory);
    operator delete(memory, allocation_alignment);
  }

  void copy_to_device(void* to, const void* from, std::size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void copy_to_host(void* to, const void* from, std::size_t bytes) override {
    copy_to_device(to, from, bytes);
  }
  void fill(void* to, std::byte value, std::size_t bytes) override {
    std::fill_n(static_cast<std::byte*>(to), bytes, value);
  }

  // A launch has finished when it returns.
  [[nodiscard]] Stream create_stream() override { return nullptr; }
  void destroy_stream(Stream /*stream*/) noexcept override {}
  void synchronize(Stream /*stream*/) override {}
  double time_us(Stream /*stream*/, const std::function<void()>& /*work*/) override {
    fail(Error::Kind::unavailable, "a simulated device has no clock");
  }
  [[nodiscard]] std::function<void()> capture(Stream /*stream*/,
                                              const std::function<void()>& work) override {
    return work;
  }

  DeviceInfo info_;
  std::map<void*, Region> allocations_;
  std::minstd_rand random_;
};

class SimulatedKernel final : public Kernel {
 public:
  SimulatedKernel(SimulatedDevice& device, const Binary& binary)
      : device_(device),
        object_(binary),
        entry_(reinterpret_cast<decltype(entry_)>(object_.symbol(std::string(kernel_entry)))),
        facts_(*static_cast<const KernelFacts*>(object_.symbol("dynreduce_kernel_facts"))) {}

  void launch(const LaunchShape& shape, std::span<const std::byte> arguments,
              Stream /*stream*/) const override {
    const auto declared = static_cast<i64>(facts_.argument_bytes);
    require_within("bytes of arguments", std::ssize(arguments), declared,
                   std::min<i64>(declared, max_argument_bytes));
    require_within("threads", shape.threads, 1, facts_.max_threads);
    device_.run({.entry = entry_,
                 .arguments = {arguments},
                 .image = {std::as_bytes(std::span(facts_.image_begin, facts_.image_end))},
                 .buffers = {},
                 .shape = shape,
                 .wave_width = static_cast<std::uint32_t>(device_.info().wave_width),
                 .poison = {}});
  }

 private:
  SimulatedDevice& device_;
  SharedObject object_;
  decltype(SimulatedLaunch::entry) entry_;
  KernelFacts facts_;
};

std::unique_ptr<Kernel> SimulatedDevice::load(const Binary& binary) {
  return std::make_unique<SimulatedKernel>(*this, binary);
}

}  // namespace

void check_launch_shape(const LaunchShape& shape, const DeviceInfo& device) {
  require_within("threads", shape.threads, 1, 1024);
  require_within("blocks along x", shape.grid[0], 1, device.max_blocks);
  require_within("blocks along y", shape.grid[1], 1, 65535);
  require_within("blocks along z", shape.grid[2], 1, 65535);
  require_within("shared bytes", shape.shared_bytes, 0, device.most_shared_bytes);
  require_within("blocks in a cluster", shape.cluster, 1, device.max_cluster);
  require_within("blocks outside whole clusters", shape.grid[1] % shape.cluster, 0, 0);
  require_within("early starts", shape.early_start ? 1 : 0, 0, device.early_start ? 1 : 0);
}

std::unique_ptr<Device> open_simulated_device(const DeviceInfo& info) {
  return std::make_unique<SimulatedDevice>(info);
}

Engine simulated_engine(const DeviceInfo& info) {
  return detail::Access::engine_on(open_simulated_device(info), make_simulation_compiler(info));
}

void confine_to_reading(Device& device, std::span<const std::byte> bytes) {
  if (auto* const simulated = dynamic_cast<SimulatedDevice*>(&device)) simulated->confine(bytes);
}

}  // namespace dynreduce::simulation

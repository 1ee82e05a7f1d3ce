#include "backend/gpu/targets.hpp"

#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <span>

#include "core/errors.hpp"

namespace dynreduce {
namespace {

struct Chip {
  std::string_view target;
  std::string_view name;
  /// Streaming multiprocessors or compute units. The next three are for one of them.
  int processors;
  int threads;
  int register_kib;
  int shared_kib;
  int l2_mib;
  int gigabytes_per_second;
  int max_cluster = 1;
};

// Both lists go from old to new, with the vendors' nominal figures.
constexpr std::array amd_chips{Chip{"gfx906", "AMD Instinct MI50", 60, 2560, 256, 64, 4, 1024},
                               Chip{"gfx908", "AMD Instinct MI100", 120, 2560, 256, 64, 8, 1229},
                               Chip{"gfx90a", "AMD Instinct MI210", 104, 2048, 512, 64, 8, 1638},
                               Chip{"gfx942", "AMD Instinct MI300X", 304, 2048, 512, 64, 32, 5300},
                               Chip{"gfx1030", "AMD Radeon RX 6900 XT", 80, 1024, 256, 64, 4, 512},
                               Chip{"gfx1100", "AMD Radeon RX 7900 XTX", 96, 1024, 384, 64, 6, 960},
                               Chip{"gfx1201", "AMD Radeon RX 9070 XT", 64, 1024, 384, 64, 8, 640}};

constexpr std::array nvidia_chips{
    Chip{"sm_70", "NVIDIA V100", 80, 2048, 256, 96, 6, 900},
    Chip{"sm_75", "NVIDIA T4", 40, 1024, 256, 64, 4, 320},
    Chip{"sm_80", "NVIDIA A100 80GB SXM", 108, 2048, 256, 164, 40, 2039},
    Chip{"sm_86", "NVIDIA GeForce RTX 3090", 82, 1536, 256, 100, 6, 936},
    Chip{"sm_89", "NVIDIA GeForce RTX 4090", 128, 1536, 256, 100, 72, 1008},
    Chip{"sm_90", "NVIDIA H100 SXM", 132, 2048, 256, 228, 50, 3350, 16},
    Chip{"sm_100", "NVIDIA B200", 148, 2048, 256, 228, 126, 8000, 16},
    Chip{"sm_120", "NVIDIA GeForce RTX 5090", 170, 1536, 256, 100, 96, 1792, 8}};

int number_after(std::string_view prefix, std::string_view target, int base) {
  if (!target.starts_with(prefix)) return 0;
  const char* end = target.data() + target.size();
  std::uint16_t number = 0;
  const auto parsed = std::from_chars(target.data() + prefix.size(), end, number, base);
  return parsed.ptr == end ? number : 0;
}

DeviceInfo nearest_chip(std::span<const Chip> chips, int (*generation)(std::string_view),
                        std::string_view target) {
  const Chip* nearest = chips.data();
  for (const Chip& chip : chips) {
    if (generation(chip.target) <= generation(target)) nearest = &chip;
  }
  return {.target = std::string(target),
          .name = std::string(nearest->name),
          .processors = nearest->processors,
          .threads_per_processor = nearest->threads,
          .registers_per_processor = nearest->register_kib * 1024 / 4,
          .shared_bytes_per_processor = nearest->shared_kib * 1024,
          .max_cluster = nearest->max_cluster,
          .l2_bytes = i64{nearest->l2_mib} << 20,
          .gigabytes_per_second = static_cast<double>(nearest->gigabytes_per_second)};
}

DeviceInfo typical_amd_gpu(std::string_view target) {
  DeviceInfo info = nearest_chip(amd_chips, amd_generation, target);
  info.backend = Backend::hip;
  info.wave_width = amd_generation(target) < 0x1000 ? 64 : 32;
  info.shared_bytes_per_block = 64 * 1024;
  // AMD counts a grid in threads, and in 32 bits.
  info.max_blocks = std::numeric_limits<std::uint32_t>::max() / 256;
  return info;
}

DeviceInfo typical_nvidia_gpu(std::string_view target) {
  DeviceInfo info = nearest_chip(nvidia_chips, nvidia_generation, target);
  info.backend = Backend::cuda;
  info.wave_width = 32;
  info.shared_bytes_per_block = 48 * 1024;
  info.max_blocks = std::numeric_limits<std::int32_t>::max();
  info.early_start = nvidia_generation(target) >= 90;
  return info;
}

}  // namespace

int nvidia_generation(std::string_view target) { return number_after("sm_", target, 10); }

int amd_generation(std::string_view target) { return number_after("gfx", target, 16); }

std::vector<std::string> gpu_target_names() {
  std::vector<std::string> names;
  names.reserve(amd_chips.size() + nvidia_chips.size());
  for (const Chip& chip : amd_chips) names.emplace_back(chip.target);
  for (const Chip& chip : nvidia_chips) names.emplace_back(chip.target);
  return names;
}

DeviceInfo typical_gpu(std::string_view target) {
  if (amd_generation(target) != 0) return typical_amd_gpu(target);
  if (nvidia_generation(target) != 0) return typical_nvidia_gpu(target);
  refuse("'{}' is no GPU target; those have names such as gfx90a and sm_90", target);
}

}  // namespace dynreduce

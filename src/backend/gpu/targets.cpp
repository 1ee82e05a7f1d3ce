#include "backend/gpu/targets.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <iterator>
#include <limits>

#include "core/calibration.hpp"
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

// Both lists go from old to new, with the vendors' nominal figures. AMD gives a Radeon's registers
// and shared memory for a pair of compute units, so these are half of its numbers.
constexpr std::array amd_chips{Chip{"gfx906", "AMD Instinct MI50", 60, 2560, 256, 64, 4, 1024},
                               Chip{"gfx908", "AMD Instinct MI100", 120, 2560, 256, 64, 8, 1229},
                               Chip{"gfx90a", "AMD Instinct MI210", 104, 2048, 512, 64, 8, 1638},
                               Chip{"gfx942", "AMD Instinct MI300X", 304, 2048, 512, 64, 32, 5300},
                               Chip{"gfx950", "AMD Instinct MI355X", 256, 2048, 512, 160, 32, 8000},
                               Chip{"gfx1030", "AMD Radeon RX 6900 XT", 80, 1024, 256, 64, 4, 512},
                               Chip{"gfx1100", "AMD Radeon RX 7900 XTX", 96, 1024, 384, 64, 6, 960},
                               Chip{"gfx1102", "AMD Radeon RX 7600", 32, 1024, 256, 64, 2, 288},
                               Chip{"gfx1151", "AMD Radeon 8060S", 40, 1024, 384, 64, 2, 256},
                               Chip{"gfx1201", "AMD Radeon RX 9070 XT", 64, 1024, 384, 64, 8, 640}};

/// AMD's numbers do not follow its designs: gfx90c is much like gfx906, and gfx1150 has fewer
/// registers than gfx1151. From each of these generations up to the next, chips are like `target`.
struct Kinship {
  int first_generation;
  std::string_view target;
};
constexpr std::array<Kinship, 13> amd_kinships{{{0, "gfx906"},
                                                {0x908, "gfx908"},
                                                {0x909, "gfx906"},
                                                {0x90a, "gfx90a"},
                                                {0x90b, "gfx906"},
                                                {0x940, "gfx942"},
                                                {0x950, "gfx950"},
                                                {0x1000, "gfx1030"},
                                                {0x1100, "gfx1100"},
                                                {0x1102, "gfx1102"},
                                                {0x1151, "gfx1151"},
                                                {0x1152, "gfx1102"},
                                                {0x1200, "gfx1201"}}};

constexpr std::array nvidia_chips{
    Chip{"sm_70", "NVIDIA V100", 80, 2048, 256, 96, 6, 900},
    Chip{"sm_75", "NVIDIA T4", 40, 1024, 256, 64, 4, 320},
    Chip{"sm_80", "NVIDIA A100 80GB SXM", 108, 2048, 256, 164, 40, 2039},
    Chip{"sm_86", "NVIDIA GeForce RTX 3090", 82, 1536, 256, 100, 6, 936},
    Chip{"sm_89", "NVIDIA GeForce RTX 4090", 128, 1536, 256, 100, 72, 1008},
    Chip{"sm_90", "NVIDIA H100 SXM", 132, 2048, 256, 228, 50, 3350, 16},
    Chip{"sm_100", "NVIDIA B200", 148, 2048, 256, 228, 126, 8000, 16},
    Chip{"sm_120", "NVIDIA GeForce RTX 5090", 170, 1536, 256, 100, 96, 1792, 8}};

/// sm_70, sm_80 and sm_100 have them too. But their binaries also serve later chips that do not, so
/// they must ask for the same kernels.
constexpr std::array<std::string_view, 4> chips_with_quick_doubles{"gfx90a", "gfx942", "gfx950",
                                                                   "sm_90"};

int number_after(std::string_view prefix, std::string_view target, int base) {
  if (!target.starts_with(prefix)) return 0;
  const char* end = target.data() + target.size();
  std::uint16_t number = 0;
  const auto parsed = std::from_chars(target.data() + prefix.size(), end, number, base);
  return parsed.ptr == end ? number : 0;
}

const Chip& nearest_amd_chip(int generation) {
  const auto* const next =
      std::ranges::upper_bound(amd_kinships, generation, {}, &Kinship::first_generation);
  return *std::ranges::find(amd_chips, std::prev(next)->target, &Chip::target);
}

const Chip& nearest_nvidia_chip(int generation) {
  const Chip* nearest = nvidia_chips.data();
  for (const Chip& chip : nvidia_chips) {
    if (nvidia_generation(chip.target) <= generation) nearest = &chip;
  }
  return *nearest;
}

DeviceInfo described_like(const Chip& chip, std::string_view target) {
  DeviceInfo info{.target = std::string(target),
                  .name = (chip.target == target ? "" : "like the ") + std::string(chip.name),
                  .processors = chip.processors,
                  .threads_per_processor = chip.threads,
                  .registers_per_processor = chip.register_kib * 1024 / 4,
                  .shared_bytes_per_processor = chip.shared_kib * 1024,
                  .max_cluster = chip.max_cluster,
                  .l2_bytes = i64{chip.l2_mib} << 20,
                  .gigabytes_per_second = static_cast<double>(chip.gigabytes_per_second)};
  info.quick_doubles = std::ranges::count(chips_with_quick_doubles, target) != 0;
  info.calibration = built_in_calibration(info);
  return info;
}

DeviceInfo typical_amd_gpu(std::string_view target) {
  DeviceInfo info = described_like(nearest_amd_chip(amd_generation(target)), target);
  info.backend = Backend::hip;
  info.wave_width = amd_generation(target) < 0x1000 ? 64 : 32;
  info.simds = info.wave_width == 64 ? 4 : 2;
  info.register_portion = info.registers_per_processor / (info.simds * info.wave_width) / 64;
  info.shared_bytes_per_block = info.most_shared_bytes = info.shared_bytes_per_processor;
  // AMD counts a grid in threads, and in 32 bits.
  info.max_blocks = std::numeric_limits<std::uint32_t>::max() / 256;
  return info;
}

DeviceInfo typical_nvidia_gpu(std::string_view target) {
  DeviceInfo info = described_like(nearest_nvidia_chip(nvidia_generation(target)), target);
  info.backend = Backend::cuda;
  info.wave_width = 32;
  info.cheap_spills = true;
  info.shared_bytes_per_block = 48 * 1024;
  info.most_shared_bytes = info.shared_bytes_per_processor - reserved_shared_bytes;
  info.max_blocks = std::numeric_limits<std::int32_t>::max();
  info.early_start = nvidia_generation(target) >= 90;
  return info;
}

}  // namespace

int nvidia_generation(std::string_view target) { return number_after("sm_", target, 10); }

int amd_generation(std::string_view target) {
  constexpr std::string_view generic = "-generic";
  if (!target.ends_with(generic)) return number_after("gfx", target, 16);
  // gfx10-3-generic stands for the family from gfx1030 on, and gfx11-generic for that from gfx1100.
  target.remove_suffix(generic.size());
  const std::size_t dash = std::min(target.find('-'), target.size());
  const int major = number_after("gfx", target.substr(0, dash), 16);
  const int minor = number_after("-", target.substr(dash), 16);
  const bool well_formed = major != 0 && (dash == target.size() || minor != 0);
  return well_formed ? major << 8 | minor << 4 : 0;
}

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

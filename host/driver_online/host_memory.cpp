#include "host/driver_online/host_memory.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string_view>

#include "tooling/process.hpp"

namespace dynreduce::driver {
namespace {

constexpr std::uint64_t unlimited_bytes = std::numeric_limits<std::uint64_t>::max();

/// The number after the word `key`, or with no key the one that starts the file.
std::optional<std::uint64_t> number_in_file(const std::string& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// `usage_key` names the usage that cannot be reclaimed, in memory.stat.
std::uint64_t room_in_cgroup(const std::string& folder, const char* limit_file,
                             const char* usage_key) {
  const auto limit = number_in_file(folder + limit_file);
  if (!limit) return unlimited_bytes;
  return *limit - std::min(*limit, number_in_file(folder + "memory.stat", usage_key).value_or(0));
}

}  // namespace

std::uint64_t available_host_bytes(const std::string& root) {
  std::uint64_t room = unlimited_bytes;
  const std::string meminfo = root + "/proc/meminfo";
  if (const auto kilobytes = number_in_file(meminfo, "MemAvailable:")) {
    room = (*kilobytes + number_in_file(meminfo, "SwapFree:").value_or(0)) * 1024;
  }
  for (const std::string& folder : control_group_folders("memory", root)) {
    room = std::min({room, room_in_cgroup(folder, "memory.max", "anon"),
                     room_in_cgroup(folder, "memory.limit_in_bytes", "total_rss")});
  }
  return room;
}

}  // namespace dynreduce::driver

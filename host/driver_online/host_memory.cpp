#include "host/driver_online/host_memory.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string_view>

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

struct CgroupVersion {
  /// What precedes the group's path in /proc/self/cgroup.
  std::string_view marker;
  const char* mount;
  const char* limit_file;
  /// The usage that cannot be reclaimed, in memory.stat.
  const char* usage_key;
};

/// The tightest of the group and its ancestors.
std::uint64_t room_in_cgroup(const std::string& root, const CgroupVersion& version,
                             std::string group) {
  std::uint64_t room = unlimited_bytes;
  for (group += '/'; !group.empty();) {
    group.resize(group.rfind('/'));
    const std::string folder = (root + version.mount).append(group).append("/");
    if (const auto limit = number_in_file(folder + version.limit_file)) {
      const auto used = number_in_file(folder + "memory.stat", version.usage_key).value_or(0);
      room = std::min(room, *limit - std::min(*limit, used));
    }
  }
  return room;
}

}  // namespace

std::uint64_t available_host_bytes(const std::string& root) {
  std::uint64_t room = unlimited_bytes;
  const std::string meminfo = root + "/proc/meminfo";
  if (const auto kilobytes = number_in_file(meminfo, "MemAvailable:")) {
    room = (*kilobytes + number_in_file(meminfo, "SwapFree:").value_or(0)) * 1024;
  }
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const CgroupVersion& version :
         {CgroupVersion{"::/", "/sys/fs/cgroup", "memory.max", "anon"},
          CgroupVersion{":memory:/", "/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                        "total_rss"}}) {
      const std::size_t at = line.find(version.marker);
      if (at == std::string::npos) continue;
      const std::string group = line.substr(at + version.marker.size() - 1);
      room = std::min(room, room_in_cgroup(root, version, group));
    }
  }
  return room;
}

}  // namespace dynreduce::driver

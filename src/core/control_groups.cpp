#include "core/control_groups.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

namespace dynreduce {

std::vector<std::string> control_group_folders(std::string_view controller,
                                               const std::string& root) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "4:cpu,cpuacct:/outer/inner" in version 1, and "0::/outer/inner" in version 2.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t names_start = line.find(':') + 1;
    const std::size_t names_end = line.find(":/", names_start);
    if (names_end == std::string::npos) continue;
    const std::string names = line.substr(names_start, names_end - names_start);
    const bool listed =
        fmt::format(",{},", names).find(fmt::format(",{},", controller)) != std::string::npos;
    if (!names.empty() && !listed) continue;
    const std::string mount = fmt::format("{}/sys/fs/cgroup/{}", root, listed ? controller : ".");
    // A container may be told the host's path, though it has only its own part of the tree. So the
    // group is at the longest tail of the path that exists.
    const std::string path = line.substr(names_end + 1) + '/';
    for (std::size_t start = 0; start != std::string::npos; start = path.find('/', start + 1)) {
      if (access((mount + path.substr(start)).c_str(), F_OK) != 0) continue;
      for (std::size_t end = start; end != std::string::npos; end = path.find('/', end + 1)) {
        folders.push_back(mount + path.substr(start, end - start + 1));
      }
      break;
    }
  }
  return folders;
}

}  // namespace dynreduce

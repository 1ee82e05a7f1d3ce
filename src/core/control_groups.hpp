#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dynreduce {

/// The folders, each ending in a slash, that may hold this process's limits for a cgroup controller
/// such as "cpu": those of its own group and of every ancestor, in versions 1 and 2. The versions
/// name their files differently. `root` holds proc/ and sys/.
std::vector<std::string> control_group_folders(std::string_view controller,
                                               const std::string& root);

}  // namespace dynreduce

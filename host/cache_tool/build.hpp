#pragma once

#include <string>
#include <vector>

#include "host/cache_tool/coverage.hpp"
#include "host/cache_tool/named_file.hpp"

namespace dynreduce::cache {

/// Adds every kernel that the coverage can need on the targets, with progress on standard error.
/// No target means that of the back end's first device. Each kernel is stored as it is finished.
void build_entries(Backend backend, const std::vector<std::string>& targets,
                   const Coverage& coverage, const NamedFile& output);

}  // namespace dynreduce::cache

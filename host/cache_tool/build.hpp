#pragma once

#include <string>
#include <vector>

#include "host/cache_tool/named_file.hpp"
#include "tooling/coverage.hpp"

namespace dynreduce::cache {

/// One of several equal parts of the work, for a process of its own.
struct Share {
  int number = 1;
  int count = 1;
};

/// Those that the coverage can need on the targets. No target means that of the back end's first
/// device.
std::vector<Signature> selected_kernels(Backend backend, const std::vector<std::string>& targets,
                                        const Coverage& coverage, Share share = {});

/// Adds those that are missing, with progress on standard error. Each is stored as it is finished.
void build_entries(Backend backend, const std::vector<Signature>& signatures,
                   const NamedFile& output);

}  // namespace dynreduce::cache

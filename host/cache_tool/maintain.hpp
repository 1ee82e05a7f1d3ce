// The commands that compile nothing. They print to standard output, and throw if they fail.
#pragma once

#include <cstdint>
#include <vector>

#include "host/cache_tool/named_file.hpp"

namespace dynreduce::cache {

void list_entries(const NamedFile& file);
void print_statistics(const NamedFile& file);
void verify_entries(const NamedFile& file);
void prune_entries(const NamedFile& file, std::int64_t limit_bytes);
void clear_entries(const NamedFile& file);
void merge_entries(const std::vector<NamedFile>& sources, const NamedFile& output, bool compress);

}  // namespace dynreduce::cache

#include "host/cache_tool/maintain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <map>
#include <stdexcept>

namespace dynreduce::cache {
namespace {

void visit_entries(const NamedFile& file, const Database::Visitor& visit) {
  file.open([&](Database& database) { database.for_each(visit); });
}

/// A database may come from anywhere, and must neither break a line nor steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 127; }, '?');
  return text;
}

std::string utc_text(std::time_t time) {
  std::tm parts{};
  std::array<char, 40> text{};
  if (gmtime_r(&time, &parts) == nullptr) return "?";
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

}  // namespace

void list_entries(const NamedFile& file) {
  visit_entries(file, [](const Entry& entry) {
    fmt::print("{}\t{}\t{}\t{}\t{}\n", printable(entry.key.signature), entry.binary.size(),
               utc_text(entry.created), printable(entry.key.source_hash.substr(0, 12)),
               printable(entry.key.compiler));
  });
}

void print_statistics(const NamedFile& file) {
  std::size_t entries = 0;
  std::size_t binary_bytes = 0;
  std::map<std::string, std::size_t> entries_by_target;
  visit_entries(file, [&](const Entry& entry) {
    ++entries;
    binary_bytes += entry.binary.size();
    ++entries_by_target[printable(entry.key.target)];
  });
  int format = plain_format;
  file.open([&](Database& database) { format = database.format(); });
  fmt::print("file: {}\nformat: {}\nfile bytes: {}\nbinary bytes: {}\nentries: {}\n", file.path(),
             format, file.bytes(), binary_bytes, entries);
  for (const auto& [target, count] : entries_by_target) {
    fmt::print("entries for {}: {}\n", target, count);
  }
}

void verify_entries(const NamedFile& file) {
  file.open([&](Database& database) {
    if (const auto faults = database.structural_faults(); !faults.empty()) {
      throw std::runtime_error(fmt::format("'{}': it is damaged ({}); `clear` starts it afresh",
                                           file.path(), printable(faults.front())));
    }
  });
  std::size_t entries = 0;
  std::size_t damaged = 0;
  visit_entries(file, [&](const Entry& entry) {
    ++entries;
    if (entry.is_intact()) return;
    ++damaged;
    fmt::print("damaged: {}\n", printable(entry.key.signature));
  });
  if (damaged != 0) {
    throw std::runtime_error(fmt::format("'{}': {} of {} entries are damaged; `prune` drops them",
                                         file.path(), damaged, entries));
  }
  fmt::print("ok: {} entries, all intact\n", entries);
}

void prune_entries(const NamedFile& file, std::int64_t limit_bytes) {
  std::int64_t dropped = 0;
  file.open([&](Database& database) { dropped = database.prune(limit_bytes); });
  fmt::print("dropped {} entries; {} has {} bytes\n", dropped, file.path(), file.bytes());
}

void clear_entries(const NamedFile& file) {
  file.clear();
  fmt::print("{} has no entries\n", file.path());
}

void merge_entries(const std::vector<NamedFile>& sources, const NamedFile& output, bool compress) {
  // Reading everything first means that a bad source changes nothing, and that no two locks are
  // held at once.
  std::vector<Entry> entries;
  for (const NamedFile& source : sources) {
    if (!compress && source.is_same_file(output)) continue;
    visit_entries(source, [&](const Entry& entry) {
      if (entry.is_intact()) {
        entries.push_back(entry);
      } else {
        fmt::print(stderr, "left out the damaged entry '{}' of {}\n",
                   printable(entry.key.signature), source.path());
      }
    });
  }
  output.create_and_open([&](Database& database) {
    compress ? database.put_compressed(entries) : database.put(entries);
  });
  fmt::print("merged {} entries into {}\n", entries.size(), output.path());
}

}  // namespace dynreduce::cache

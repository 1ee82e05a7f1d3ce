// A file of compiled binaries. docs/cache.md describes its format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cache/sqlite.hpp"

namespace dynreduce::cache {

/// A file keeps the plain format, which every release shares, until it gets compressed entries.
inline constexpr int plain_format = 1;
inline constexpr int compressed_format = 2;

/// Everything that a binary depends on.
struct Key {
  std::string signature;
  std::string target;
  /// Of the source and the options.
  std::string source_hash;
  /// In a search, empty stands for any compiler.
  std::string compiler;
};

struct Entry {
  /// A new entry, with the present time and its checksum.
  static Entry of(Key key, std::vector<std::byte> binary);

  /// Whether the key and the binary still match the checksum.
  [[nodiscard]] bool is_intact() const;

  Key key;
  /// In seconds since 1970.
  std::int64_t created = 0;
  std::string checksum;
  std::vector<std::byte> binary;
};

/// One thread's view of a database. Every call may throw Trouble, and every change is one
/// transaction. An empty file is a database without entries.
class Database {
 public:
  using Visitor = std::function<void(const Entry&)>;

  /// A file that is not ours, or is of a later format, is refused before anything can change it.
  Database(const std::string& path, Access access, Patience& patience);

  /// The newest first, damaged ones included.
  [[nodiscard]] std::vector<Entry> find(const Key& key);

  /// The oldest first, damaged ones included.
  void for_each(const Visitor& visit);

  [[nodiscard]] std::map<std::string, std::int64_t> entries_by_target();

  [[nodiscard]] int format();

  /// What SQLite finds wrong with the file's own structure.
  [[nodiscard]] std::vector<std::string> structural_faults();

  /// Adds or replaces the entries, and returns when they are on the disk.
  void put(std::span<const Entry> entries);

  /// As put, with the binaries compressed. That takes a second for every few megabytes.
  void put_compressed(std::span<const Entry> entries);

  /// As put, but also drops the oldest entries beyond the limit, and does not wait for the disk.
  /// That keeps the lock short. A killed process still loses nothing; a power cut may.
  void put_within(const Entry& entry, std::int64_t limit_bytes);

  /// Drops damaged entries, then the oldest ones beyond the limit. Returns how many went.
  std::int64_t prune(std::int64_t limit_bytes);

  void clear();

 private:
  [[nodiscard]] bool has_tables();
  void create_tables();
  [[nodiscard]] Entry entry_in(const Statement& row);
  /// Null if the target has none yet.
  [[nodiscard]] const std::vector<std::byte>* dictionary_of(const std::string& target);
  void insert(const Entry& entry, const std::vector<std::byte>& stored);
  std::int64_t drop_oldest(std::int64_t limit_bytes);

  Connection connection_;
  std::map<std::string, std::vector<std::byte>> dictionaries_;
};

}  // namespace dynreduce::cache

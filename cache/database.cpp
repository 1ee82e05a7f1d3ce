#include "cache/database.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "cache/compression.hpp"
#include "cache/files.hpp"
#include "cache/sha256.hpp"
#include "cache/trouble.hpp"

namespace dynreduce::cache {
namespace {

constexpr std::uint32_t application_id = 0x44795264;  // "DyRd"

constexpr const char* table_definitions = R"(
CREATE TABLE kernels (
  id INTEGER PRIMARY KEY,
  signature TEXT NOT NULL,
  target TEXT NOT NULL,
  source_hash TEXT NOT NULL,
  compiler TEXT NOT NULL,
  created INTEGER NOT NULL,
  checksum TEXT NOT NULL,
  binary BLOB NOT NULL,
  UNIQUE (signature, target, source_hash, compiler));
CREATE INDEX kernels_by_age ON kernels (created);
)";

constexpr const char* entry_columns =
    "signature, target, source_hash, compiler, created, checksum, binary";

std::string checksum_of(const Entry& entry) {
  return Sha256()
      .add_field(entry.key.signature)
      .add_field(entry.key.target)
      .add_field(entry.key.source_hash)
      .add_field(entry.key.compiler)
      .add(entry.binary)
      .hex();
}

std::uint32_t big_endian_word(std::string_view bytes, std::size_t offset) {
  std::uint32_t word = 0;
  for (const char byte : bytes.substr(offset, 4))
    word = word << 8 | static_cast<std::uint8_t>(byte);
  return word;
}

/// Goes by the raw header, since even a query would replay another program's journal, and since
/// SQLite answers none on a damaged file.
void require_our_format(Connection& connection) {
  constexpr int header_bytes = 100;
  constexpr std::size_t version_offset = 60;
  constexpr std::size_t application_offset = 68;
  const std::string header = connection.first_bytes(header_bytes);
  if (!header.starts_with("SQLite format 3") ||
      big_endian_word(header, application_offset) != application_id) {
    throw Trouble(Trouble::Kind::refused, "it is not a dynreduce kernel database");
  }
  if (const std::uint32_t version = big_endian_word(header, version_offset);
      version > compressed_format) {
    throw Trouble(Trouble::Kind::refused,
                  fmt::format("it has the later format {}, and this release knows formats up to {}",
                              version, compressed_format));
  }
}

FileStatus existing_file(const std::string& path) {
  const std::optional<FileStatus> file = status_of(path);
  if (!file) throw Trouble(Trouble::Kind::refused, "it does not exist");
  return *file;
}

Connection connect_to_ours(const std::string& path, Access access, Patience& patience) {
  const FileStatus file = existing_file(path);
  Connection connection(path, access, patience);
  if (file.bytes != 0) require_our_format(connection);
  return connection;
}

}  // namespace

Entry Entry::of(Key key, std::vector<std::byte> binary) {
  Entry entry{std::move(key), std::time(nullptr), {}, std::move(binary)};
  entry.checksum = checksum_of(entry);
  return entry;
}

bool Entry::is_intact() const { return checksum == checksum_of(*this); }

Database::Database(const std::string& path, Access access, Patience& patience)
    : connection_(connect_to_ours(path, access, patience)) {}

bool Database::has_tables() { return connection_.integer("PRAGMA user_version") != 0; }

void Database::create_tables() {
  if (has_tables()) return;
  // With auto_vacuum the file shrinks when entries go. It can be chosen only before the first
  // write, and takes the write lock itself, so the transaction must begin without that lock.
  Transaction transaction(connection_, "BEGIN");
  connection_.execute("PRAGMA auto_vacuum = FULL");
  if (has_tables()) return;
  connection_.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                  application_id, plain_format, table_definitions)
                          .c_str());
  transaction.commit();
  // A file that lost its header to a power cut would never again be known as ours.
  connection_.sync();
}

int Database::format() {
  return std::max(plain_format, static_cast<int>(connection_.integer("PRAGMA user_version")));
}

const Bytes* Database::dictionary_of(const std::string& target) {
  if (!dictionaries_.contains(target)) {
    if (format() < compressed_format) return nullptr;
    Statement row(connection_, "SELECT bytes FROM dictionaries WHERE target = ?", target);
    if (!row.step()) return nullptr;
    dictionaries_[target] = row.bytes(0);
  }
  return &dictionaries_[target];
}

Entry Database::entry_in(const Statement& row) {
  Key key{row.text(0), row.text(1), row.text(2), row.text(3)};
  Bytes binary = row.bytes(6);
  if (is_compressed(binary)) {
    if (const Bytes* const dictionary = dictionary_of(key.target))
      binary = decompressed(binary, *dictionary);
  }
  return {.key = std::move(key),
          .created = row.integer(4),
          .checksum = row.text(5),
          .binary = std::move(binary)};
}

std::vector<Entry> Database::find(const Key& key) {
  std::vector<Entry> entries;
  if (!has_tables()) return entries;
  Statement rows(
      connection_,
      fmt::format("SELECT {} FROM kernels WHERE signature = ?1 AND target = ?2 AND "
                  "source_hash = ?3 AND ?4 IN ('', compiler) ORDER BY created DESC, id DESC",
                  entry_columns),
      key.signature, key.target, key.source_hash, key.compiler);
  while (rows.step()) entries.push_back(entry_in(rows));
  return entries;
}

void Database::for_each(const Visitor& visit) {
  if (!has_tables()) return;
  Statement rows(connection_,
                 fmt::format("SELECT {} FROM kernels ORDER BY created, id", entry_columns));
  while (rows.step()) visit(entry_in(rows));
}

std::map<std::string, std::int64_t> Database::entries_by_target() {
  std::map<std::string, std::int64_t> counts;
  if (!has_tables()) return counts;
  Statement rows(connection_, "SELECT target, count(*) FROM kernels GROUP BY target");
  while (rows.step()) counts[rows.text(0)] = rows.integer(1);
  return counts;
}

std::vector<std::string> Database::structural_faults() {
  std::vector<std::string> faults;
  Statement rows(connection_, "PRAGMA integrity_check");
  while (rows.step()) {
    if (rows.text(0) != "ok") faults.push_back(rows.text(0));
  }
  return faults;
}

void Database::insert(const Entry& entry, const Bytes& stored) {
  const Key& key = entry.key;
  Statement(connection_,
            fmt::format("REPLACE INTO kernels ({}) VALUES (?, ?, ?, ?, ?, ?, ?)", entry_columns),
            key.signature, key.target, key.source_hash, key.compiler, entry.created, entry.checksum,
            stored)
      .step();
}

std::int64_t Database::drop_oldest(std::int64_t limit_bytes) {
  const std::int64_t most_pages = limit_bytes / connection_.integer("PRAGMA page_size");
  const auto used_pages = [&] {
    return connection_.integer("PRAGMA page_count") - connection_.integer("PRAGMA freelist_count");
  };
  std::int64_t dropped = 0;
  while (used_pages() > most_pages) {
    connection_.execute(
        "DELETE FROM kernels WHERE id = (SELECT id FROM kernels ORDER BY created, id LIMIT 1)");
    if (connection_.integer("SELECT changes()") == 0) break;
    ++dropped;
  }
  return dropped;
}

void Database::put_within(const Entry& entry, std::int64_t limit_bytes) {
  connection_.execute("PRAGMA synchronous = OFF");
  create_tables();
  Transaction transaction(connection_);
  insert(entry, entry.binary);
  drop_oldest(limit_bytes);
  transaction.commit();
}

void Database::put(std::span<const Entry> entries) {
  create_tables();
  Transaction transaction(connection_);
  for (const Entry& entry : entries) insert(entry, entry.binary);
  transaction.commit();
}

void Database::put_compressed(std::span<const Entry> entries) {
  if (entries.empty()) return;
  std::map<std::string, std::vector<const Entry*>> by_target;
  for (const Entry& entry : entries) by_target[entry.key.target].push_back(&entry);
  create_tables();
  Transaction transaction(connection_);
  connection_.execute(
      fmt::format("PRAGMA user_version = {}; CREATE TABLE IF NOT EXISTS dictionaries "
                  "(target TEXT PRIMARY KEY, bytes BLOB NOT NULL)",
                  compressed_format)
          .c_str());
  for (const auto& [target, its_entries] : by_target) {
    std::vector<const Bytes*> binaries;
    for (const Entry* const entry : its_entries) binaries.push_back(&entry->binary);
    // Earlier entries need the one that they were compressed with.
    const Bytes* const earlier = dictionary_of(target);
    const Bytes dictionary = earlier == nullptr ? dictionary_for(binaries) : *earlier;
    Statement(connection_, "REPLACE INTO dictionaries VALUES (?, ?)", target, dictionary).step();
    for (std::size_t i = 0; const Bytes& frame : compressed(binaries, dictionary))
      insert(*its_entries[i++], frame);
  }
  transaction.commit();
}

std::int64_t Database::prune(std::int64_t limit_bytes) {
  if (!has_tables()) return 0;
  Transaction transaction(connection_);
  std::int64_t dropped = 0;
  Statement rows(connection_, fmt::format("SELECT {}, id FROM kernels", entry_columns));
  while (rows.step()) {
    if (entry_in(rows).is_intact()) continue;
    Statement(connection_, "DELETE FROM kernels WHERE id = ?", rows.integer(7)).step();
    ++dropped;
  }
  dropped += drop_oldest(limit_bytes);
  transaction.commit();
  return dropped;
}

void Database::clear() {
  if (!has_tables()) return;
  Transaction transaction(connection_);
  connection_.execute("DELETE FROM kernels");
  connection_.execute(
      fmt::format("DROP TABLE IF EXISTS dictionaries; PRAGMA user_version = {}", plain_format)
          .c_str());
  transaction.commit();
  dictionaries_.clear();
}

}  // namespace dynreduce::cache

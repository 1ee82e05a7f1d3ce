#include "jit/forgiving_database.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "cache/files.hpp"
#include "cache/settings.hpp"
#include "cache/trouble.hpp"
#include "core/fork_safe_mutex.hpp"
#include "core/interruption.hpp"
#include "core/warn.hpp"

namespace dynreduce {
namespace {

using namespace std::chrono_literals;

/// Held, shared, while a connection is open. SQLite's locks and mutexes must not cross a fork.
using OpenConnections = ForkSafeMutex<cache::Connection>;

// What all engines and files of a process may wait for locks, in all. The sum stays well under the
// 2 seconds that docs/cache.md promises. Hits wait for nothing.
constinit cache::Patience patience_of_misses(100ms);
constinit cache::Patience patience_of_writes(1400ms);

void warn_once(const std::string& subject, const std::string& message) {
  struct Warned {
    std::vector<std::string> subjects;
  };
  {
    const std::unique_lock lock(ForkSafeMutex<Warned>::get());
    static Warned warned;
    if (std::ranges::find(warned.subjects, subject) != warned.subjects.end()) return;
    warned.subjects.push_back(subject);
  }
  warn(message);
}

/// A bad setting costs a warning, like any other trouble with the cache.
template <class Value>
Value setting_or(Value (*read)(), Value otherwise) {
  try {
    return read();
  } catch (const std::invalid_argument& error) {
    warn_once(error.what(), error.what());
    return otherwise;
  }
}

/// Takes no lock. What it sees of a write in progress fails its checksum or upsets SQLite, so only
/// intact entries mean anything.
std::vector<cache::Entry> peek_at_entries(const std::string& path, const cache::Key& key) {
  try {
    auto entries = cache::Database(path, cache::Access::peek, patience_of_misses).find(key);
    std::erase_if(entries, [](const cache::Entry& entry) { return !entry.is_intact(); });
    return entries;
  } catch (const cache::Trouble&) {
    return {};
  }
}

/// Waits in short turns, and checks for an interruption between them. SQLite's own wait is no place
/// for that, since a signal handler that forks would wait for this very connection.
void put_when_unlocked(const std::string& path, const cache::Entry& entry, std::int64_t limit_bytes,
                       cache::Patience& patience) {
  while (true) {
    cache::Patience turn(100ms, patience);
    try {
      const std::shared_lock connections(OpenConnections::get());
      cache::Database(path, cache::Access::write, turn).put_within(entry, limit_bytes);
      return;
    } catch (const cache::Trouble& trouble) {
      if (trouble.kind() != cache::Trouble::Kind::locked || !turn.is_spent()) throw;
    }
    check_interruption();
  }
}

/// The file, or if it is missing, the nearest folder above it that exists.
bool may_write(std::string path) {
  while (access(path.c_str(), F_OK) != 0 && path.size() > 1)
    path.resize(std::max<std::size_t>(1, std::min(path.rfind('/'), path.size() - 1)));
  return access(path.c_str(), W_OK) == 0;
}

}  // namespace

ForgivingDatabase ForgivingDatabase::of_system() {
  ForgivingDatabase database;
  database.path_ = cache::system_database_path();
  return database;
}

ForgivingDatabase ForgivingDatabase::of_package() {
  ForgivingDatabase database;
  database.path_ = cache::packaged_database_path();
  // Nobody writes it, and the file systems that clusters keep packages on may have no locks.
  database.access_ = cache::Access::peek;
  return database;
}

ForgivingDatabase ForgivingDatabase::of_user() {
  ForgivingDatabase database;
  database.path_ = setting_or(cache::user_database_path, {});
  database.is_users_ = true;
  database.access_ = cache::Access::write;
  database.limit_bytes_ = setting_or(cache::user_database_limit, cache::default_limit_bytes);
  return database;
}

std::string ForgivingDatabase::description() const {
  if (path_.empty()) return "none";
  try {
    if (is_users_) cache::require_private(path_);
    const char* const caveat = is_users_ && !may_write(path_)
                                   ? "; it cannot be written, so new kernels are not stored"
                                   : "";
    if (is_users_ && !cache::status_of(path_))
      return fmt::format("{}, which does not exist yet{}", path_, caveat);
    const std::shared_lock connections(OpenConnections::get());
    cache::Database database(path_, cache::Access::peek, patience_of_misses);
    std::string counts;
    for (const auto& [target, count] : database.entries_by_target())
      counts += fmt::format("{}{} kernels for {}", counts.empty() ? "" : ", ", count, target);
    return fmt::format("{}, with {}{}", path_, counts.empty() ? "no kernels" : counts, caveat);
  } catch (const cache::Trouble& trouble) {
    return fmt::format("{}, passed over, since {}", path_, trouble.what());
  }
}

void ForgivingDatabase::report(std::string_view trouble) const {
  warn_once(path_, fmt::format("kernel database '{}': {}. This costs time, but changes no result",
                               path_, trouble));
}

bool ForgivingDatabase::attempt(const std::function<void()>& work) const {
  if (path_.empty()) return false;
  try {
    const std::optional<cache::FileStatus> file = cache::status_of(path_);
    if (is_users_) cache::require_private(path_);
    try {
      work();
    } catch (const cache::Trouble& trouble) {
      if (trouble.kind() != cache::Trouble::Kind::damaged || !is_users_ || !file) throw;
      cache::set_aside(path_, *file);
      report(fmt::format("{}, so it was set aside with the ending .damaged", trouble.what()));
      return true;
    }
  } catch (const cache::Trouble& trouble) {
    report(trouble.what());
  }
  return false;
}

std::vector<cache::Entry> ForgivingDatabase::search(const cache::Key& key) const {
  if (is_users_ && !cache::status_of(path_)) return {};
  std::shared_lock connections(OpenConnections::get());
  std::vector<cache::Entry> entries = peek_at_entries(path_, key);
  if (!entries.empty()) return entries;

  // Only under a lock is a miss certain, and damage real.
  try {
    entries = cache::Database(path_, access_, patience_of_misses).find(key);
  } catch (const cache::Trouble& trouble) {
    // A busy writer is no news. If it never lets go, the write that follows this miss will say so.
    if (trouble.kind() != cache::Trouble::Kind::locked) throw;
  }
  connections.unlock();
  if (std::erase_if(entries, [](const cache::Entry& entry) { return !entry.is_intact(); }) != 0) {
    report(fmt::format("its entry for '{}' is damaged", key.signature));
  }
  return entries;
}

std::vector<cache::Entry> ForgivingDatabase::find(const cache::Key& key) const {
  std::vector<cache::Entry> entries;
  attempt([&] { entries = search(key); });
  return entries;
}

void ForgivingDatabase::put(const cache::Entry& entry, cache::Patience* patience) const {
  const auto write = [&] {
    cache::require_room(cache::status_of(path_).value_or(cache::FileStatus()),
                        std::ssize(entry.binary));
    cache::create_file(path_, cache::Readers::owner);
    // Again, since in a folder such as /tmp somebody else may have been first.
    cache::require_private(path_);
    put_when_unlocked(path_, entry, limit_bytes_,
                      patience == nullptr ? patience_of_writes : *patience);
  };
  if (attempt(write)) attempt(write);
}

}  // namespace dynreduce

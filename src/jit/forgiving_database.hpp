#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/database.hpp"

namespace dynreduce {

/// A kernel database as the engine uses it: trouble becomes a miss and, once for each file in a
/// process, a warning. It keeps no connection open, so threads may share it and fork at will.
class ForgivingDatabase {
 public:
  /// Those that the environment names now. One that is off finds nothing and keeps nothing.
  static ForgivingDatabase of_system();
  static ForgivingDatabase of_package();
  static ForgivingDatabase of_user();

  /// For people: its path, and what it holds or why it is passed over. It changes nothing.
  [[nodiscard]] std::string description() const;

  /// Only intact entries, the newest first.
  [[nodiscard]] std::vector<cache::Entry> find(const cache::Key& key) const;

  /// It waits for locks within `patience`, or by default within what the whole process shares.
  void put(const cache::Entry& entry, cache::Patience* patience = nullptr) const;

  /// `trouble` is a clause about the file.
  void report(std::string_view trouble) const;

 private:
  ForgivingDatabase() = default;

  /// Returns whether `work` met damage, and the file has made way for a new one.
  bool attempt(const std::function<void()>& work) const;
  [[nodiscard]] std::vector<cache::Entry> search(const cache::Key& key) const;

  std::string path_;
  bool is_users_ = false;
  /// How a miss is confirmed.
  cache::Access access_ = cache::Access::read;
  std::int64_t limit_bytes_ = 0;
};

}  // namespace dynreduce

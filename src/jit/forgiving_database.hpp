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
  static ForgivingDatabase of_user();

  /// Only intact entries, the newest first.
  [[nodiscard]] std::vector<cache::Entry> find(const cache::Key& key) const;

  void put(const cache::Entry& entry) const;

  /// `trouble` is a clause about the file.
  void report(std::string_view trouble) const;

 private:
  ForgivingDatabase() = default;

  /// Returns whether `work` met damage, and the file has made way for a new one.
  bool attempt(const std::function<void()>& work) const;
  [[nodiscard]] std::vector<cache::Entry> search(const cache::Key& key) const;

  std::string path_;
  bool is_users_ = false;
  std::int64_t limit_bytes_ = 0;
};

}  // namespace dynreduce

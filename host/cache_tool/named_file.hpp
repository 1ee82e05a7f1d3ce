#pragma once

#include <functional>
#include <string>

#include "cache/database.hpp"
#include "cache/files.hpp"

namespace dynreduce::cache {

/// The database that a command works on. Trouble with it becomes an error that names it.
class NamedFile {
 public:
  /// No name means the user's database.
  explicit NamedFile(const std::string& name);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool exists() const;
  [[nodiscard]] std::int64_t bytes() const;
  [[nodiscard]] bool is_same_file(const NamedFile& other) const;

  /// A file that was named must exist. The user's database need not, and `work` is then skipped.
  void open(const std::function<void(Database&)>& work) const;

  /// Creates it if it is missing: private if it is the user's, and readable by all otherwise.
  void create_and_open(const std::function<void(Database&)>& work) const;

  /// Empties it, even if it is damaged.
  void clear() const;

 private:
  void naming_trouble(const std::function<void()>& work) const;
  [[nodiscard]] std::optional<FileStatus> status() const;

  std::string path_;
  bool was_named_;
};

}  // namespace dynreduce::cache

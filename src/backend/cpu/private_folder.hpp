#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "backend/cpu/janitor.hpp"

namespace dynreduce {

/// A temporary folder that only this user can enter, removed with all that it holds, also if the
/// process is killed.
class PrivateFolder {
 public:
  /// In $TMPDIR, or else in the first of the system's temporary folders that has room.
  PrivateFolder();
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  /// An absolute path.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path_of(std::string_view name) const;

  /// For the processes that work in the folder. They are killed when it goes.
  [[nodiscard]] pid_t process_group() const { return janitor_->group(); }

  void write(std::string_view name, std::string_view content) const;
  [[nodiscard]] std::optional<std::string> read(std::string_view name) const;

 private:
  /// Returns why it failed, if it did.
  std::error_code create_in(const char* parent);

  std::string path_;
  std::optional<Janitor> janitor_;
};

}  // namespace dynreduce

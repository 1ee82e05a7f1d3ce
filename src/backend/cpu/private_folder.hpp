#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dynreduce {

/// A temporary folder that only this user can enter, removed with all that it holds.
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

  void write(std::string_view name, std::string_view content) const;
  [[nodiscard]] std::optional<std::string> read(std::string_view name) const;

 private:
  std::string path_;
};

}  // namespace dynreduce

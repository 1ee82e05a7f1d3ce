// The database as a file: creating it, trusting it and setting it aside. Failures throw Trouble.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace dynreduce::cache {

struct FileStatus {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t bytes = 0;

  [[nodiscard]] bool is_same_file(const FileStatus& other) const {
    return device == other.device && inode == other.inode;
  }
};

/// Who may read a new file. Only its owner may ever write it.
enum class Readers { owner, everyone };

/// The path itself if the working directory is gone.
std::string absolute_path(const std::string& path);

/// Empty if nothing is there. Anything but a regular file is refused.
std::optional<FileStatus> status_of(const std::string& path);

/// Creates an empty file and the folders above it, unless it exists.
void create_file(const std::string& path, Readers readers);

/// Refuses a database, present or yet to be made, that another user could write or replace.
void require_private(const std::string& path);

/// Refuses a write that could pass the process's limit on file sizes, whose signal would kill it.
void require_room(const FileStatus& file, std::int64_t added_bytes);

/// Renames the file to PATH.damaged, unless another process has replaced it already.
void set_aside(const std::string& path, const FileStatus& damaged);

}  // namespace dynreduce::cache

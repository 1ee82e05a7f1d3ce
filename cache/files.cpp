#include "cache/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "cache/trouble.hpp"

namespace dynreduce::cache {
namespace {

[[noreturn]] void fail_with_errno(const char* what) {
  const int code = errno;
  throw Trouble(Trouble::Kind::failed,
                fmt::format("{} ({})", what, std::system_category().message(code)));
}

/// Where symbolic links lead, whether or not a file is there yet. SQLite keeps its journal there.
std::filesystem::path resolved_path(const std::string& path) {
  constexpr int most_links = 40;
  std::filesystem::path resolved = absolute_path(path);
  for (int links = 0; links < most_links; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(resolved, not_a_link);
    if (not_a_link) break;
    resolved = resolved.parent_path() / target;
  }
  return resolved;
}

void create_folders(const std::filesystem::path& folder, mode_t mode) {
  std::filesystem::path partial;
  for (const std::filesystem::path& part : folder) {
    partial /= part;
    if (access(partial.c_str(), F_OK) != 0 && mkdir(partial.c_str(), mode) != 0 &&
        errno != EEXIST) {
      fail_with_errno("its folder cannot be created");
    }
  }
}

void require_own_file(const std::string& path, const char* subject) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return;
  if (file.st_uid != geteuid() && file.st_uid != 0) {
    throw Trouble(Trouble::Kind::refused,
                  fmt::format("{} belongs to user {}, who can write to it", subject, file.st_uid));
  }
  if ((file.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Trouble(Trouble::Kind::refused,
                  fmt::format("others can write to {} (mode {:o}; it should be 600)", subject,
                              file.st_mode & ACCESSPERMS));
  }
}

}  // namespace

std::string absolute_path(const std::string& path) {
  std::error_code failed;
  const std::filesystem::path absolute = std::filesystem::absolute(path, failed);
  return failed ? path : absolute.string();
}

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_with_errno("it cannot be reached");
  }
  if (!S_ISREG(file.st_mode)) {
    throw Trouble(Trouble::Kind::refused,
                  S_ISDIR(file.st_mode) ? "it is a directory" : "it is not a regular file");
  }
  return FileStatus{file.st_dev, file.st_ino, file.st_size};
}

void create_file(const std::string& path, Readers readers) {
  if (status_of(path)) return;
  const std::filesystem::path file = resolved_path(path);
  create_folders(file.parent_path(), readers == Readers::owner ? 0700 : 0755);
  const mode_t mode = readers == Readers::owner ? 0600 : 0644;
  // Closing a descriptor drops the locks that other threads hold on the file, and mknod needs
  // none. A few file systems lack it.
  if (mknod(file.c_str(), S_IFREG | mode, 0) == 0 || errno == EEXIST) return;
  const int descriptor = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor >= 0) {
    close(descriptor);
  } else if (errno != EEXIST) {
    fail_with_errno("it cannot be created");
  }
}

void require_private(const std::string& path) {
  const std::filesystem::path file = resolved_path(path);
  require_own_file(file, "it");
  // SQLite plays these into the database.
  require_own_file(file.string() + "-journal", "its journal");
  require_own_file(file.string() + "-wal", "its write-ahead log");

  struct stat folder{};
  if (stat(file.parent_path().c_str(), &folder) != 0 || (folder.st_mode & S_ISVTX) != 0) return;
  // Many systems give each user a group of their own, and let it write to every new folder.
  const bool other_group = (folder.st_mode & S_IWGRP) != 0 && folder.st_gid != getegid();
  if (other_group || (folder.st_mode & S_IWOTH) != 0) {
    throw Trouble(Trouble::Kind::refused,
                  fmt::format("others can write to its folder (mode {:o}; it should be 700)",
                              folder.st_mode & ACCESSPERMS));
  }
}

void require_room(const FileStatus& file, std::int64_t added_bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  // Generous room for the indices, and for the headers of pages and of their copies in the journal.
  const std::int64_t contents = file.bytes + added_bytes;
  const std::int64_t needed = contents + contents / 64 + 65536;
  if (static_cast<rlim_t>(needed) > limit.rlim_cur) {
    throw Trouble(Trouble::Kind::failed,
                  fmt::format("this process may write files of only {} bytes", limit.rlim_cur));
  }
}

void set_aside(const std::string& path, const FileStatus& damaged) {
  const std::string file = resolved_path(path);
  const std::optional<FileStatus> present = status_of(file);
  if (!present || !present->is_same_file(damaged)) return;
  if (std::rename(file.c_str(), (file + ".damaged").c_str()) != 0 && errno != ENOENT) {
    fail_with_errno("it is damaged, and cannot be set aside");
  }
}

}  // namespace dynreduce::cache

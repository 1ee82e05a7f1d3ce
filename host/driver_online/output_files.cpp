#include "host/driver_online/output_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <stdexcept>

#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_output(const std::string& path, const std::string& reason) {
  refuse("cannot write '{}': {}", path, reason);
}

[[noreturn]] void writing_failed(const std::string& path) {
  throw std::runtime_error(fmt::format("writing '{}' failed: {}", path, errno_text()));
}

fs::file_status output_status(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) refuse_output(path, error.message());
  return status;
}

/// Follows links, dangling ones too, so that the file is replaced and the link kept.
fs::path destination_of(const std::string& path) {
  fs::path followed = fs::absolute(path);
  while (fs::is_symlink(followed)) followed = followed.parent_path() / fs::read_symlink(followed);
  return fs::weakly_canonical(followed);
}

/// Whether the path is a device or a pipe, which cannot be replaced.
bool check_writable(const std::string& path) {
  const fs::file_status status = output_status(path);
  if (path.empty() || path.ends_with('/') || fs::is_directory(status)) {
    refuse_output(path, "it names a directory; give a file");
  }
  if (fs::exists(status) && access(path.c_str(), W_OK) != 0) refuse_output(path, errno_text());
  if (fs::is_other(status)) return true;
  const fs::path folder = destination_of(path).parent_path() / ".";
  if (access(folder.c_str(), W_OK | X_OK) != 0) refuse_output(path, errno_text());
  return false;
}

}  // namespace

void check_output_paths(const std::vector<std::string>& outputs,
                        const std::vector<std::string>& inputs) {
  std::vector<fs::path> taken;
  for (const std::string& path : outputs) {
    if (check_writable(path)) continue;
    const fs::path destination = destination_of(path);
    for (const std::string& input : inputs) {
      if (std::error_code absent; fs::equivalent(destination, input, absent)) {
        refuse_output(path, "it is the input; each output needs a file of its own");
      }
    }
    if (std::ranges::find(taken, destination) != taken.end()) {
      refuse_output(path, "it is named twice; each output needs a file of its own");
    }
    taken.push_back(destination);
  }
}

void OutputFiles::make_folder(const std::string& path) {
  fs::path so_far;
  for (const fs::path& part : fs::path(path)) {
    so_far /= part;
    std::error_code error;
    if (fs::is_directory(so_far, error)) continue;
    provisional_.add(so_far, [&] { return fs::create_directory(so_far, error); });
    if (error) refuse("cannot create the directory '{}': {}", so_far.string(), error.message());
  }
}

void OutputFiles::open(const std::string& path) {
  close();
  path_ = path;
  if (check_writable(path)) {
    file_.reset(std::fopen(path.c_str(), "wbe"));
    if (!file_) refuse_output(path, errno_text());
    return;
  }
  const fs::path destination = destination_of(path);
  const fs::path temporary = destination.parent_path() /
                             fmt::format(".dynreduce-{}-{:x}", getpid(), std::random_device()());
  provisional_.add(temporary, [&] {
    file_.reset(std::fopen(temporary.c_str(), "wbxe"));
    if (!file_) refuse_output(path, errno_text());
    return true;
  });
  staged_.push_back({temporary, destination});
  if (const fs::file_status replaced = output_status(path); fs::exists(replaced)) {
    std::error_code unsupported;
    fs::permissions(temporary, replaced.permissions(), unsupported);
  }
}

void OutputFiles::write(std::span<const std::byte> bytes) {
  // A signal's handler runs only between two writes to a file, so none may take long.
  constexpr std::size_t most_bytes = 8 << 20;
  while (!bytes.empty()) {
    const std::size_t piece = std::min(bytes.size(), most_bytes);
    if (std::fwrite(bytes.data(), piece, 1, file_.get()) != 1) writing_failed(path_);
    bytes = bytes.subspan(piece);
  }
}

void OutputFiles::close() {
  if (file_ && std::fclose(file_.release()) != 0) writing_failed(path_);
}

void OutputFiles::commit() {
  close();
  provisional_.keep_after([&] {
    for (const Staged& file : staged_) {
      if (std::rename(file.temporary.c_str(), file.destination.c_str()) != 0) {
        writing_failed(file.destination);
      }
    }
  });
  staged_.clear();
}

}  // namespace dynreduce::driver

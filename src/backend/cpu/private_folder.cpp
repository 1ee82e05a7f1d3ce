#include "backend/cpu/private_folder.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>

#include "core/errors.hpp"

namespace dynreduce {

PrivateFolder::PrivateFolder() {
  std::string reasons;
  const char* const chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  for (const char* parent : {chosen, "/tmp", "/var/tmp", "/dev/shm"}) {
    if (parent == nullptr || *parent == '\0') continue;
    const std::error_code error = create_in(parent);
    if (!error) return;
    reasons += fmt::format("{}: {}; ", parent, error.message());
  }
  fail(Error::Kind::compile_failed,
       "cannot make a temporary folder ({}set TMPDIR to a folder that can be written)", reasons);
}

std::error_code PrivateFolder::create_in(const char* parent) {
  constexpr std::uintmax_t room_to_compile = 2 << 20;
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(parent, error);
  if (error) return error;
  // Some file systems report no size at all.
  if (space.capacity > 0 && space.available < room_to_compile) {
    return std::make_error_code(std::errc::no_space_on_device);
  }
  std::random_device random;
  path_ = std::filesystem::absolute(parent, error) /
          fmt::format("dynreduce-{:08x}{:08x}", random(), random());
  if (error) return error;
  // With mkdtemp the janitor could start only afterwards, and a signal might come in between.
  janitor_.emplace(path_);
  if (mkdir(path_.c_str(), 0700) != 0) error.assign(errno, std::generic_category());
  return error;
}

PrivateFolder::~PrivateFolder() {
  if (!janitor_->serves_this_process()) return;
  std::error_code failed;
  std::filesystem::remove_all(path_, failed);
  janitor_.reset();
  // A process of the group may have added a file meanwhile.
  if (failed) std::filesystem::remove_all(path_, failed);
}

std::string PrivateFolder::path_of(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

void PrivateFolder::write(std::string_view name, std::string_view content) const {
  std::ofstream file(path_of(name), std::ios::binary);
  file << content;
  file.close();
  if (!file) {
    fail(Error::Kind::compile_failed, "cannot write {}: {}", path_of(name),
         std::generic_category().message(errno));
  }
}

std::optional<std::string> PrivateFolder::read(std::string_view name) const {
  std::ifstream file(path_of(name), std::ios::binary);
  if (!file) return std::nullopt;
  return std::string(std::istreambuf_iterator<char>(file), {});
}

}  // namespace dynreduce

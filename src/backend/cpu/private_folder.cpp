#include "backend/cpu/private_folder.hpp"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>

#include "core/errors.hpp"

namespace dynreduce {

PrivateFolder::PrivateFolder() {
  constexpr std::uintmax_t room_to_compile = 2 << 20;
  std::string reasons;
  const char* const chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  for (const char* parent : {chosen, "/tmp", "/var/tmp", "/dev/shm"}) {
    if (parent == nullptr || *parent == '\0') continue;
    std::error_code error;
    const std::filesystem::space_info space = std::filesystem::space(parent, error);
    // Some file systems report no size at all.
    if (!error && space.capacity > 0 && space.available < room_to_compile) {
      error = std::make_error_code(std::errc::no_space_on_device);
    }
    if (!error) path_ = std::filesystem::absolute(parent, error) / "dynreduce-XXXXXX";
    if (!error && mkdtemp(path_.data()) == nullptr) error.assign(errno, std::generic_category());
    if (!error) return;
    reasons += fmt::format("{}: {}; ", parent, error.message());
  }
  fail(Error::Kind::compile_failed,
       "cannot make a temporary folder ({}set TMPDIR to a folder that can be written)", reasons);
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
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

#include "host/cache_tool/named_file.hpp"

#include <stdexcept>

#include "cache/settings.hpp"
#include "cache/trouble.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::cache {
namespace {

bool is_users_database(const std::string& path) {
  try {
    return absolute_path(path) == user_database_path();
  } catch (const std::invalid_argument&) {
    return false;
  }
}

void with_database(const std::string& path, const std::function<void(Database&)>& work) {
  Patience patience(std::chrono::seconds(10));
  Database database(path, Access::write, patience);
  work(database);
}

}  // namespace

NamedFile::NamedFile(const std::string& name)
    : path_(name.empty() ? user_database_path() : name), was_named_(!name.empty()) {
  if (path_.empty()) refuse("DYNREDUCE_CACHE is off, so the database must be named");
}

void NamedFile::naming_trouble(const std::function<void()>& work) const {
  try {
    work();
  } catch (const Trouble& trouble) {
    const std::string message = fmt::format("'{}': {}", path_, trouble.what());
    if (trouble.kind() == Trouble::Kind::refused) refuse("{}", message);
    throw std::runtime_error(message);
  }
}

std::optional<FileStatus> NamedFile::status() const {
  std::optional<FileStatus> file;
  naming_trouble([&] { file = status_of(path_); });
  return file;
}

bool NamedFile::exists() const { return status().has_value(); }

std::int64_t NamedFile::bytes() const { return status().value_or(FileStatus()).bytes; }

bool NamedFile::is_same_file(const NamedFile& other) const {
  const std::optional<FileStatus> ours = status();
  const std::optional<FileStatus> theirs = other.status();
  return ours && theirs && ours->is_same_file(*theirs);
}

void NamedFile::open(const std::function<void(Database&)>& work) const {
  if (was_named_ || exists()) naming_trouble([&] { with_database(path_, work); });
}

void NamedFile::create_and_open(const std::function<void(Database&)>& work) const {
  naming_trouble(
      [&] { create_file(path_, is_users_database(path_) ? Readers::owner : Readers::everyone); });
  open(work);
}

void NamedFile::clear() const {
  const FileStatus file = status().value_or(FileStatus());
  bool damaged = false;
  open([&](Database& database) {
    try {
      database.clear();
      damaged = !database.structural_faults().empty();
    } catch (const Trouble& trouble) {
      if (trouble.kind() != Trouble::Kind::damaged) throw;
      damaged = true;
    }
    if (damaged) set_aside(path_, file);
  });
  if (damaged) create_and_open([](Database&) {});
}

}  // namespace dynreduce::cache

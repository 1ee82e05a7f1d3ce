#include "cache/settings.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "cache/files.hpp"

namespace dynreduce::cache {
namespace {

/// Empty if unset. A set-user-ID program sees none, since these variables choose code to run.
std::string cache_variable(const char* name) {
  const char* const value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::string path_unless_off(const std::string& value) {
  return value.empty() || value == "off" ? "" : absolute_path(value);
}

std::string& packaged_database() {
  static std::string path;
  return path;
}

/// 0 if the unit is unknown.
std::int64_t bytes_in_unit(std::string_view unit) {
  if (unit.ends_with('B')) unit.remove_suffix(1);
  constexpr std::array<std::pair<std::string_view, std::int64_t>, 4> units{
      {{"", 1}, {"K", 1'000}, {"M", 1'000'000}, {"G", 1'000'000'000}}};
  for (const auto& [name, bytes] : units) {
    if (name == unit) return bytes;
  }
  return 0;
}

}  // namespace

std::string user_database_path() {
  if (const std::string named = cache_variable("DYNREDUCE_CACHE"); !named.empty()) {
    return path_unless_off(named);
  }
  // The XDG specification says to ignore a relative path.
  std::string folder = cache_variable("XDG_CACHE_HOME");
  if (!folder.starts_with('/')) {
    const std::string home = cache_variable("HOME");
    if (home.empty()) {
      throw std::invalid_argument(
          "the kernel database has no place, as HOME is not set; set DYNREDUCE_CACHE to a file, or "
          "to off");
    }
    folder = home + "/.cache";
  }
  return absolute_path(folder + "/dynreduce/kernels.db");
}

std::string system_database_path() {
  return path_unless_off(cache_variable("DYNREDUCE_SYSTEM_CACHE"));
}

void set_packaged_database(const std::string& path) { packaged_database() = absolute_path(path); }

std::string packaged_database_path() {
  return cache_variable("DYNREDUCE_SYSTEM_CACHE") == "off" ? "" : packaged_database();
}

std::string calibration_folder() {
  if (const std::string named = cache_variable("DYNREDUCE_CALIBRATION"); !named.empty()) {
    return path_unless_off(named);
  }
  try {
    return std::filesystem::path(user_database_path()).parent_path();
  } catch (const std::invalid_argument&) {
    return "";
  }
}

std::int64_t user_database_limit() {
  constexpr const char* name = "DYNREDUCE_CACHE_LIMIT";
  const std::string text = cache_variable(name);
  return text.empty() ? default_limit_bytes : parse_size(text, name);
}

std::int64_t parse_size(const std::string& text, const char* name) {
  const char* const end = text.data() + text.size();
  std::int64_t count = 0;
  const auto [unit, error] = std::from_chars(text.data(), end, count);
  const std::int64_t unit_bytes = bytes_in_unit({unit, end});
  std::int64_t bytes = 0;
  if (error != std::errc() || count < 0 || unit_bytes == 0 ||
      __builtin_mul_overflow(count, unit_bytes, &bytes)) {
    throw std::invalid_argument(fmt::format(
        "{} is '{}'; it must be a whole number of bytes below 2^63, such as 4096, 500K, 64M or 2G",
        name, text));
  }
  return bytes;
}

}  // namespace dynreduce::cache

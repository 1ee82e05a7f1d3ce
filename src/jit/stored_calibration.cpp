#include "jit/stored_calibration.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "cache/files.hpp"
#include "cache/settings.hpp"
#include "cache/sha256.hpp"
#include "core/calibration.hpp"
#include "core/errors.hpp"
#include "core/warn.hpp"

namespace dynreduce {
namespace {

/// The number of processors tells a part of a GPU, or a smaller model of one name, from the whole.
std::string kind_of_device(const DeviceInfo& device) {
  return fmt::format("{} {} {} {}", name_of(device.backend), device.target, device.processors,
                     device.name);
}

std::string device_line(const DeviceInfo& device) {
  return fmt::format("# dynreduce calibration for {}", kind_of_device(device));
}

std::string checksum_line(std::string_view constants) {
  return "# SHA-256 of the lines below: " +
         cache::Sha256().add(std::as_bytes(std::span(constants))).hex();
}

Calibration read_calibration(const std::string& path, i64 bytes, const DeviceInfo& device) {
  constexpr i64 most_bytes = 1'000'000;
  if (bytes > most_bytes) refuse("it has {} bytes, and none has over {}", bytes, most_bytes);
  std::ifstream file(path);
  if (!file) refuse("it cannot be read: {}", std::strerror(errno));
  std::string first;
  std::string second;
  std::getline(std::getline(file, first), second);
  const std::string constants(std::istreambuf_iterator<char>(file), {});
  if (second != checksum_line(constants)) refuse("it is damaged, or was edited");
  if (first != device_line(device))
    refuse("it is for another device than this {}", kind_of_device(device));
  try {
    return parse_calibration(constants);
  } catch (const Error& error) {
    refuse("it is for the planner of another release: {}", error.what());
  }
}

/// Only its owner may write it, and the folders that it needs, or a kernel database in those would
/// be refused.
std::string new_partial_file(const std::string& path) {
  std::string partial = fmt::format("{}.{}", path, getpid());
  cache::create_file(partial, cache::Readers::everyone);
  return partial;
}

}  // namespace

std::string calibration_path(const DeviceInfo& device) {
  const std::string folder = cache::calibration_folder();
  if (folder.empty()) return "";
  std::string kind = kind_of_device(device);
  const auto is_special = [](char c) {
    return std::isalnum(c, std::locale::classic()) ? false : c != '_';
  };
  std::ranges::replace_if(kind, is_special, '-');
  return fmt::format("{}/calibration-{}.txt", folder, kind);
}

std::optional<Calibration> stored_calibration(const DeviceInfo& device) {
  const std::string path = calibration_path(device);
  // A folder that cannot be searched is the kernel database's to report.
  if (std::error_code unseen; !std::filesystem::exists(path, unseen)) return std::nullopt;
  try {
    return read_calibration(path, cache::status_of(path).value().bytes, device);
  } catch (const std::exception& error) {
    warn(fmt::format("the calibration {} is ignored, as {}. Calibrate again, or delete it", path,
                     error.what()));
    return std::nullopt;
  }
}

CalibrationWriter::CalibrationWriter(const DeviceInfo& device)
    : path_(calibration_path(device)), first_line_(device_line(device)) {
  if (path_.empty())
    refuse("a calibration would have no place; set DYNREDUCE_CALIBRATION to a folder");
  try {
    std::remove(new_partial_file(path_).c_str());
  } catch (const std::exception& error) {
    refuse("cannot write {}, as {}; set DYNREDUCE_CALIBRATION to another folder", path_,
           error.what());
  }
}

void CalibrationWriter::store(const Calibration& calibration) const {
  const std::string constants = text_of(calibration);
  const std::string partial = new_partial_file(path_);
  std::ofstream file(partial);
  file << first_line_ << '\n' << checksum_line(constants) << '\n' << constants;
  file.close();
  if (file && std::rename(partial.c_str(), path_.c_str()) == 0) return;
  const std::string reason = std::strerror(errno);
  std::remove(partial.c_str());
  fail(Error::Kind::unavailable, "cannot write {}: {}", path_, reason);
}

}  // namespace dynreduce

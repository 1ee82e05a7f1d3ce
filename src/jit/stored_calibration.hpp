// The file in which a kind of GPU keeps its calibration. docs/calibration.md has its format.
#pragma once

#include <optional>
#include <string>

#include "core/device_info.hpp"

namespace dynreduce {

/// Empty where the environment has turned calibrations off, or gives them no place.
std::string calibration_path(const DeviceInfo& device);

/// Nothing if there is no file, and with a warning, if it is damaged or meant for something else.
std::optional<Calibration> stored_calibration(const DeviceInfo& device);

/// Replaces the file whole, or not at all.
class CalibrationWriter {
 public:
  /// Throws if the file could not be written, so that no measuring is wasted.
  explicit CalibrationWriter(const DeviceInfo& device);

  void store(const Calibration& calibration) const;
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::string first_line_;
};

}  // namespace dynreduce

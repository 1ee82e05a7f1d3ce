// A calibration as a list of named numbers, and as text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/device_info.hpp"

namespace dynreduce {

struct Constant {
  /// Such as plain.launch_us or plain.tile.when_long.
  std::string name;
  std::span<double> values;
  /// Corrections may have either sign. All other constants are positive.
  bool is_correction = false;
};

/// They point into the calibration.
std::vector<Constant> constants_of(Calibration& calibration);

/// A line for each constant: its name, and its values.
std::string text_of(Calibration calibration);

/// Reads those lines, and passes over any that start with #. Throws Kind::invalid_argument, which
/// names the first line that is missing or wrong.
Calibration parse_calibration(std::string_view text);

/// That of an H100 or of an H200, whichever has the more similar bandwidth for each processor.
const Calibration& built_in_calibration(const DeviceInfo& device);

}  // namespace dynreduce

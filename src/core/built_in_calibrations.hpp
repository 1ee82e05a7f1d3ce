// The files in calibrations/, which the build copies into the library.
#pragma once

#include <string_view>

namespace dynreduce {

extern const std::string_view h100_calibration_text;
extern const std::string_view h200_calibration_text;

}  // namespace dynreduce

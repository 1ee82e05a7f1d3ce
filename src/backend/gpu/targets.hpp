// What is known of GPU targets without a device.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/device_info.hpp"

namespace dynreduce {

/// The targets that have a description of their own.
std::vector<std::string> gpu_target_names();

/// The typical device of a target, or of its nearest described relative. Refuses a name that has
/// not the form of gfx90a or sm_90.
DeviceInfo typical_gpu(std::string_view target);

/// A number that orders one vendor's targets: 90 for sm_90 and 0x90a for gfx90a. 0 for other forms.
int nvidia_generation(std::string_view target);
int amd_generation(std::string_view target);

/// For later ones, the nearest relative is a guess.
inline constexpr int last_known_amd_generation = 0x1201;

/// gfx90a for gfx90a:sramecc+:xnack-. A binary for the bare name runs under any such features.
inline std::string_view bare_target(std::string_view target) {
  return target.substr(0, target.find(':'));
}

}  // namespace dynreduce

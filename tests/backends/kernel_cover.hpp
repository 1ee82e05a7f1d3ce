#pragma once

#include <vector>

#include "core/device_info.hpp"
#include "core/signature.hpp"

namespace dynreduce::test {

/// Few kernels, in which each family that the device uses appears with every operation, every type,
/// every mode and each of its tile parameters. Each target gets another selection.
std::vector<Signature> kernel_cover(const DeviceInfo& device);

}  // namespace dynreduce::test

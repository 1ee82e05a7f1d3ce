#pragma once

#include <vector>

#include "core/device_info.hpp"
#include "core/signature.hpp"

namespace dynreduce::test {

/// Two targets can share the operations and the types between them, by their codes.
enum class Codes { all, even, odd };

/// Few kernels, in which each family that the device's solvers list appears with every operation,
/// type, mode and variant, and both irregular and not with each width of element. Each target gets
/// another selection.
std::vector<Signature> kernel_cover(const DeviceInfo& device, Codes codes);

}  // namespace dynreduce::test

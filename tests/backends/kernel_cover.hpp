#pragma once

#include <cstddef>
#include <vector>

#include "core/device_info.hpp"
#include "core/signature.hpp"

namespace dynreduce::test {

/// Targets can share the operations, types, modes and widths between them. Of every `of` turns, a
/// target takes those from `first` to before `end`.
struct Portion {
  std::size_t first = 0;
  std::size_t end = 1;
  std::size_t of = 1;
};

/// Few kernels, in which each family that the device's solvers list appears with every variant, and
/// with the portion's operations, types, modes and widths of element, both irregular and not. Each
/// target gets another selection.
std::vector<Signature> kernel_cover(const DeviceInfo& device, Portion portion);

}  // namespace dynreduce::test

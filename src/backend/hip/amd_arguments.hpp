#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <span>

#include "core/launch.hpp"
#include "kernel_templates/platform/amd_launch.h"

namespace dynreduce::hip {

/// The whole argument of a kernel for an AMD target: its own arguments, and then its launch's
/// sizes.
class AmdArguments {
 public:
  AmdArguments(std::span<const std::byte> own, const LaunchShape& shape)
      : size_(own.size() + sizeof(kernels::LaunchSizes)) {
    const kernels::LaunchSizes sizes{shape.threads, {shape.grid[0], shape.grid[1], shape.grid[2]}};
    std::memcpy(bytes_.data(), own.data(), own.size());
    std::memcpy(bytes_.data() + own.size(), &sizes, sizeof sizes);
  }

  [[nodiscard]] std::span<const std::byte> bytes() const { return {bytes_.data(), size_}; }

 private:
  alignas(8) std::array<std::byte, max_argument_bytes + sizeof(kernels::LaunchSizes)> bytes_;
  std::size_t size_;
};

}  // namespace dynreduce::hip

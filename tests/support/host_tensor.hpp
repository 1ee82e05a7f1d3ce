#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "dynreduce/types.hpp"

namespace dynreduce::test {

/// A strided tensor and the bytes around it, as they will lie in an aligned allocation.
struct HostTensor {
  HostTensor() = default;
  /// Every byte starts as `filler`. Empty strides mean packed.
  HostTensor(Type element, const std::vector<i64>& lengths, std::vector<i64> strides,
             std::size_t bytes_before, std::size_t bytes_after, std::byte filler);

  /// The element whose indices are all zero.
  [[nodiscard]] std::byte* data() { return bytes.data() + origin; }
  [[nodiscard]] const std::byte* data() const { return bytes.data() + origin; }

  /// The bytes of the element at a row-major position.
  [[nodiscard]] std::span<const std::byte> element(std::size_t position) const;

  Type type = Type::u8;
  std::vector<std::byte> bytes;
  /// In row-major order: each element's distance from data(), in elements.
  std::vector<i64> offsets;
  /// In bytes: where data() is, where the lowest element is, and how far the elements reach.
  std::size_t origin = 0;
  std::size_t lowest = 0;
  std::size_t extent = 0;
};

}  // namespace dynreduce::test

#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/launch.hpp"
#include "core/reduction.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce {

/// The bytes that a kernel receives, as kernel_templates/common/arguments.h declares them.
class ArgumentBlock {
 public:
  ArgumentBlock(const Reduction& reduction, const PerArray<const void*>& arrays,
                std::span<const Output> outputs, void* workspace);

  /// Valid until the next call.
  std::span<const std::byte> for_launch(const Launch& launch) {
    return with_geometry(std::as_bytes(std::span(launch.geometry)));
  }
  std::span<const std::byte> with_geometry(std::span<const std::byte> geometry);

 private:
  alignas(8) std::array<std::byte, max_cpu_argument_bytes> bytes_;
  std::size_t geometry_offset_;
};

/// Where the block holds each pointer: "input", "workspace", "output" and "indices", and from the
/// second operation on "output1", "indices1" and so forth, and "operand0" and so forth.
std::vector<std::pair<std::string, std::size_t>> pointer_offsets(const Computation& computation);

}  // namespace dynreduce

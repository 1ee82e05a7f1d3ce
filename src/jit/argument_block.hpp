#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/inputs.hpp"
#include "core/launch.hpp"
#include "core/reduction.hpp"
#include "dynreduce/engine.hpp"
#include "kernel_templates/common/arguments.h"

namespace dynreduce {

/// The bytes that a kernel receives, as kernel_templates/common/arguments.h declares them.
class ArgumentBlock {
 public:
  /// A transform also needs its schedule's `state_offsets`.
  ArgumentBlock(const Reduction& reduction, const PerArray<const void*>& arrays,
                std::span<const Output> outputs, void* workspace,
                std::span<const std::size_t> state_offsets = {});

  /// For a launch that has SideBuffers, with the buffers of the whole transform.
  ArgumentBlock(const Launch& launch, const PerArray<const void*>& arrays,
                std::span<const Output> outputs, void* workspace);

  /// Valid until the next call.
  std::span<const std::byte> for_launch(const Launch& launch, const RaggedInputs& ragged = {});
  std::span<const std::byte> with_geometry(std::span<const std::byte> geometry) {
    return {bytes_.data(), put(geometry, geometry_offset_)};
  }

 private:
  void bind_reduction(const Computation& computation, std::span<const double> corrections,
                      const void* input, std::span<const void* const> operands,
                      std::span<const Output> outputs, void* workspace);
  void bind_map(const Reduction& reduction, const PerArray<const void*>& arrays,
                std::span<const Output> outputs);
  /// Returns the offset of their end.
  std::size_t put(std::span<const std::byte> bytes, std::size_t offset);

  kernels::MapBuffers map_buffers_;
  alignas(8) std::array<std::byte, max_cpu_argument_bytes> bytes_;
  std::size_t geometry_offset_;
};

/// Where the block holds each pointer: "input", "workspace", "output" and "indices", and from the
/// second operation on "output1", "indices1" and so forth, and "operand0" and so forth.
std::vector<std::pair<std::string, std::size_t>> pointer_offsets(const Computation& computation);

}  // namespace dynreduce

#include "jit/argument_block.hpp"

#include <algorithm>
#include <cstring>

#include "kernel_templates/common/arguments.h"

namespace dynreduce {
namespace {

std::size_t destination_offset(std::size_t operation, std::size_t parameter_slots) {
  return sizeof(kernels::Buffers) +
         operation * (sizeof(kernels::Destination) + parameter_slots * sizeof(double));
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only written bytes are ever passed on.
ArgumentBlock::ArgumentBlock(const Reduction& reduction, const PerArray<const void*>& arrays,
                             std::span<const Output> outputs, void* workspace) {
  const std::size_t slots = reduction.computation.parameter_slots();
  const std::size_t operand_bytes = reduction.operands.size() * sizeof(void*);
  std::memcpy(&bytes_[destination_offset(outputs.size(), slots)], &arrays[1], operand_bytes);
  geometry_offset_ = destination_offset(outputs.size(), slots) + operand_bytes;
  kernels::Buffers buffers{.input = arrays[0], .workspace = workspace, .scaled = 0};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = outputs[i];
    const kernels::Destination destination{.values = output.values.data,
                                           .indices = output.indices.data,
                                           .alpha = output.alpha,
                                           .beta = output.beta,
                                           .correction = reduction.corrections[i]};
    const std::size_t start = destination_offset(i, slots);
    std::memcpy(&bytes_[start], &destination, sizeof destination);
    if (slots > 0) {
      std::byte* next = &bytes_[start + sizeof destination];
      std::fill_n(next, slots * sizeof(double), std::byte{0});
      next = std::ranges::copy(std::as_bytes(output.parameters), next).out;
      std::ranges::copy(std::as_bytes(output.whole_parameters), next);
    }
    if (output.alpha != 1 || output.beta != 0) buffers.scaled |= 1U << i;
  }
  std::memcpy(bytes_.data(), &buffers, sizeof buffers);
}

std::span<const std::byte> ArgumentBlock::with_geometry(std::span<const std::byte> geometry) {
  std::memcpy(&bytes_[geometry_offset_], geometry.data(), geometry.size());
  return {bytes_.data(), geometry_offset_ + geometry.size()};
}

std::vector<std::pair<std::string, std::size_t>> pointer_offsets(const Computation& computation) {
  std::vector<std::pair<std::string, std::size_t>> offsets{
      {"input", offsetof(kernels::Buffers, input)},
      {"workspace", offsetof(kernels::Buffers, workspace)}};
  for (std::size_t i = 0; i < computation.operations.size(); ++i) {
    const std::string number = i == 0 ? "" : std::to_string(i);
    const std::size_t start = destination_offset(i, computation.parameter_slots());
    offsets.emplace_back("output" + number, start + offsetof(kernels::Destination, values));
    if (computation.operations[i].indices) {
      offsets.emplace_back("indices" + number, start + offsetof(kernels::Destination, indices));
    }
  }
  const std::size_t first =
      destination_offset(computation.operations.size(), computation.parameter_slots());
  for (std::size_t i = 0; i < computation.operands.size(); ++i) {
    offsets.emplace_back("operand" + std::to_string(i), first + i * sizeof(void*));
  }
  return offsets;
}

}  // namespace dynreduce

#include "jit/argument_block.hpp"

#include <algorithm>
#include <cstring>

#include "core/transform.hpp"

namespace dynreduce {
namespace {

std::size_t destination_offset(std::size_t operation, std::size_t parameter_slots) {
  return sizeof(kernels::Buffers) +
         operation * (sizeof(kernels::Destination) + parameter_slots * sizeof(double));
}

static_assert(sizeof(kernels::MapBuffers::parameters) == max_parameters * sizeof(double));
static_assert(sizeof(kernels::MapBuffers::statistics) == max_operations * sizeof(void*));

void copy_parameters(const Output& output, std::byte* to) {
  to = std::ranges::copy(std::as_bytes(output.parameters), to).out;
  std::ranges::copy(std::as_bytes(output.whole_parameters), to);
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only written bytes are ever passed on.
ArgumentBlock::ArgumentBlock(const Reduction& reduction, const PerArray<const void*>& arrays,
                             std::span<const Output> outputs, void* workspace,
                             std::span<const std::size_t> state_offsets) {
  const Computation& computation = reduction.computation;
  if (!computation.map) {
    bind_reduction(computation, reduction.corrections, arrays[0],
                   std::span(arrays).subspan(1, reduction.operands.size()), outputs, workspace);
    return;
  }
  bind_map(reduction, arrays, outputs);

  // A transform's reduction reads only some of the operands, and leaves its states in the
  // workspace.
  PerArray<const void*> operands{};
  std::size_t operand_count = 0;
  for (std::size_t array = 1; array < computation.arrays(); ++array) {
    if (reduction_reads(computation, array)) operands.at(operand_count++) = arrays.at(array);
  }
  std::array<Output, max_operations> states;
  for (std::size_t i = 0; i < computation.operations.size(); ++i) {
    if (i + 1 < outputs.size()) states.at(i) = outputs[i + 1];
    states.at(i).values = static_cast<std::byte*>(workspace) + state_offsets[i];
  }
  bind_reduction(computation, reduction.corrections, arrays[0],
                 std::span(operands).first(operand_count),
                 std::span(states).first(computation.operations.size()), workspace);
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only written bytes are ever passed on.
ArgumentBlock::ArgumentBlock(const Launch& launch, const PerArray<const void*>& arrays,
                             std::span<const Output> outputs, void* workspace) {
  const SideBuffers& side = launch.side.value();
  auto* const start = static_cast<std::byte*>(workspace);
  PerArray<const void*> read{};
  for (std::size_t i = 0; const std::size_t array : side.arrays)
    read.at(i++) = side.reads_workspace ? start + array : arrays.at(array);
  std::array<Output, max_operations> written;
  for (std::size_t i = 0; const std::size_t output : side.outputs)
    written.at(i++) = outputs[output];
  constexpr std::array<double, max_operations> no_corrections{};
  const Computation& computation = launch.signature.computation;
  bind_reduction(
      computation, no_corrections, read[0], std::span(read).subspan(1, computation.operands.size()),
      std::span(written).first(computation.operations.size()), start + side.workspace_offset);
}

void ArgumentBlock::bind_map(const Reduction& reduction, const PerArray<const void*>& arrays,
                             std::span<const Output> outputs) {
  map_buffers_ = {.arrays = {}, .parameters = {reduction.setting}, .statistics = {}};
  std::ranges::copy(arrays, map_buffers_.arrays);
  copy_parameters(outputs[0], reinterpret_cast<std::byte*>(map_buffers_.parameters));
  if (row_of(reduction.computation.map.value().function).maps_elements) {
    map_buffers_.arrays[reduction.computation.arrays()] = outputs[0].values.data;
    outputs = outputs.subspan(1);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!reduction.computation.has_summands()) {
      map_buffers_.statistics[i] = outputs[i].values.data;
    } else if (const ParameterGradient& own = reduction.parameter_gradients[i]; own.is_statistic) {
      map_buffers_.statistics[own.summand == Summand::product ? 0 : 1] = outputs[i].values.data;
    }
  }
}

void ArgumentBlock::bind_reduction(const Computation& computation,
                                   std::span<const double> corrections, const void* input,
                                   std::span<const void* const> operands,
                                   std::span<const Output> outputs, void* workspace) {
  const std::size_t slots = computation.parameter_slots();
  geometry_offset_ = put(std::as_bytes(operands), destination_offset(outputs.size(), slots));
  kernels::Buffers buffers{.input = input, .workspace = workspace, .scaled = 0};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = outputs[i];
    const kernels::Destination destination{.values = output.values.data,
                                           .indices = output.indices.data,
                                           .alpha = output.alpha,
                                           .beta = output.beta,
                                           .correction = corrections[i]};
    const std::size_t start = destination_offset(i, slots);
    std::memcpy(&bytes_[start], &destination, sizeof destination);
    if (slots > 0) {
      std::byte* const next = &bytes_[start + sizeof destination];
      std::fill_n(next, slots * sizeof(double), std::byte{0});
      copy_parameters(output, next);
    }
    if (output.alpha != 1 || output.beta != 0) buffers.scaled |= 1U << i;
  }
  std::memcpy(bytes_.data(), &buffers, sizeof buffers);
}

std::span<const std::byte> ArgumentBlock::for_launch(const Launch& launch,
                                                     const RaggedInputs& ragged) {
  const Computation& computation = launch.signature.computation;
  std::size_t offset = geometry_offset_;
  if (computation.map) offset = put(std::as_bytes(std::span(&map_buffers_, 1)), offset);
  if (computation.grouping == Grouping::segments)
    offset = put(std::as_bytes(std::span(&ragged.segments, 1)), offset);
  const std::size_t end = put(std::as_bytes(std::span(launch.geometry)), offset);
  for (const auto [word, tensor] : launch.addresses) {
    const std::uint64_t address =
        launch.geometry[word] + reinterpret_cast<std::uintptr_t>(ragged.tensors[tensor].data);
    std::memcpy(&bytes_[offset + word * sizeof address], &address, sizeof address);
  }
  return {bytes_.data(), end};
}

std::size_t ArgumentBlock::put(std::span<const std::byte> bytes, std::size_t offset) {
  // GCC makes std::ranges::copy a loop over single bytes, which costs a launch microseconds.
  if (!bytes.empty()) std::memcpy(&bytes_[offset], bytes.data(), bytes.size());
  return offset + bytes.size();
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

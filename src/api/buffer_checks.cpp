#include "api/buffer_checks.hpp"

#include <array>
#include <cstdint>
#include <string>

#include "core/errors.hpp"

namespace dynreduce {
namespace {

struct UsedBuffer {
  PlacedFootprint placed;
  const char* role;
  int operation;  // -1 unless several operations need telling apart

  [[nodiscard]] std::string name() const {
    return operation < 0 ? role : fmt::format("{} of operation {}", role, operation);
  }
};

class BufferList {
 public:
  void add(const UsedBuffer& buffer, std::size_t given_bytes, std::size_t alignment) {
    const PlacedFootprint& placed = buffer.placed;
    if (placed.footprint->empty) return;
    const auto bytes = static_cast<std::size_t>(placed.footprint->extent()) * placed.element_bytes;
    if (placed.data == nullptr) refuse("the {} is null; it needs {} bytes", buffer.name(), bytes);
    if (given_bytes < bytes) {
      refuse("the {} has {} bytes; it needs {}", buffer.name(), given_bytes, bytes);
    }
    if ((reinterpret_cast<std::uintptr_t>(placed.data) & (alignment - 1)) != 0) {
      refuse("the {} at {} is misaligned; it needs a multiple of {} bytes", buffer.name(),
             placed.data, alignment);
    }
    for (const UsedBuffer& earlier : std::span(buffers_.data(), size_)) {
      if (const Overlap overlap = overlap_of(earlier.placed, placed); overlap != Overlap::no) {
        refuse("the {} at {} {} the {} at {}; it needs memory of its own", buffer.name(),
               placed.data, overlap == Overlap::yes ? "overlaps" : "may overlap", earlier.name(),
               earlier.placed.data);
      }
    }
    buffers_[size_++] = buffer;
  }

  void add_tensor(const char* role, int operation, const Footprint& footprint, Type type,
                  const void* data, std::size_t bytes) {
    const std::size_t element_bytes = size_of(type);
    add({{&footprint, data, element_bytes}, role, operation}, bytes, element_bytes);
  }

 private:
  std::array<UsedBuffer, 2 + 2 * max_operations> buffers_;
  std::size_t size_ = 0;
};

}  // namespace

void check_buffers(const Reduction& reduction, ConstBuffer input, std::span<const Output> outputs,
                   Buffer workspace, std::size_t workspace_bytes) {
  const Computation& computation = reduction.computation;
  if (outputs.size() != computation.operations.size()) {
    refuse("{} outputs were given for {} operations; give one for each", outputs.size(),
           computation.operations.size());
  }
  BufferList list;
  list.add_tensor("input", -1, reduction.input, computation.input, input.data, input.bytes);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const OperationSpec& spec = computation.operations[i];
    const Output& output = outputs[i];
    const std::size_t parameters = spec.user ? spec.user->parameters.size() : 0;
    if (output.parameters.size() != parameters) {
      refuse("{} values were given for the {} parameters of operation {}; give one for each",
             output.parameters.size(), parameters, i);
    }
    const int operation = outputs.size() == 1 ? -1 : static_cast<int>(i);
    list.add_tensor("output", operation, reduction.values, spec.output, output.values.data,
                    output.values.bytes);
    if (spec.indices) {
      list.add_tensor("index output", operation, reduction.indices, spec.index_type,
                      output.indices.data, output.indices.bytes);
    }
  }
  if (workspace_bytes > 0) {
    const Footprint one_block;
    list.add({{&one_block, workspace.data, workspace_bytes}, "workspace", -1}, workspace.bytes,
             Plan::workspace_alignment);
  }
}

}  // namespace dynreduce

#include "api/buffer_checks.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "core/errors.hpp"
#include "core/function_table.hpp"
#include "dynreduce/shards.hpp"

namespace dynreduce {
namespace {

struct UsedBuffer {
  PlacedFootprint placed;
  const char* role;
  int operation;  // -1 unless several operations need telling apart
  const OperandSpec* operand = nullptr;

  [[nodiscard]] std::string name() const {
    if (operand != nullptr) return operand->noun();
    if (role == std::string_view("tensor")) return fmt::format("list's tensor {}", operation);
    if (role == std::string_view("statistic"))
      return fmt::format("statistic in output {}", operation);
    return operation < 0 ? role : fmt::format("{} of operation {}", role, operation);
  }
};

/// All the memory from a buffer's lowest byte to its highest.
struct ByteRange {
  std::uintptr_t first;
  std::size_t count;

  /// A difference that would be negative wraps round, and is then larger than any count.
  [[nodiscard]] bool meets(ByteRange other) const {
    return first - other.first < other.count || other.first - first < count;
  }
};

ByteRange range_of(const PlacedFootprint& placed) {
  const Footprint& footprint = *placed.footprint;
  return {reinterpret_cast<std::uintptr_t>(placed.data) +
              static_cast<std::size_t>(footprint.lowest) * placed.element_bytes,
          static_cast<std::size_t>(footprint.extent()) * placed.element_bytes};
}

/// The words with which a refusal names a tensor, and says where its type is chosen.
struct TensorRole {
  const char* name;
  const char* verb;
  const char* type_member;
};

constexpr TensorRole input_role{"input", "reads", "Problem::type"};
constexpr TensorRole operand_role{"operand", "reads", "Operand::type"};
constexpr TensorRole offsets_role{"array of offsets", "reads", "Positions::type"};
constexpr TensorRole take_role{"array `take`", "reads", "Positions::type"};
constexpr TensorRole tensor_role{"tensor", "reads", "Tensor::type"};
constexpr TensorRole values_role{"output", "writes", "Operation::output_type"};
constexpr TensorRole result_role{"result", "writes", "Transform::output_type"};
constexpr TensorRole statistic_role{"statistic", "writes", "its values to null"};
constexpr TensorRole weight_role{"weight gradient", "writes", "Transform::gradient_type"};
constexpr TensorRole bias_role{"bias gradient", "writes", "Transform::gradient_type"};
constexpr TensorRole indices_role{"index output", "writes", "Operation::index_type"};

/// C++20 has no 16-bit float, so programs keep their bits in uint16_t.
bool can_hold(Type given, Type needed) {
  return given == needed || (given == Type::u16 && (needed == Type::f16 || needed == Type::bf16));
}

void check_parameter_counts(const Output& output, const std::optional<UserCode>& code,
                            std::string_view owner, std::size_t number) {
  const auto check_count = [&](std::size_t given, std::size_t named, std::string_view kind) {
    if (given == named) return;
    refuse("{} values were given for the {} {} of {} {}; give one for each", given, named, kind,
           owner, number);
  };
  check_count(output.parameters.size(), code ? code->real_parameter_count() : 0, "parameters");
  check_count(output.whole_parameters.size(), code ? code->whole_parameter_count : 0,
              "whole parameters");
}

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
    // What is only read comes first, and may share its memory.
    for (const UsedBuffer& earlier : std::span(buffers_.data(), reading_ ? 0 : size_)) {
      if (in_place_ && earlier.role == input_role.name && buffer.role == result_role.name) continue;
      if (const Overlap overlap = overlap_of(earlier.placed, placed); overlap != Overlap::no) {
        refuse("the {} at {} {} the {} at {}; it needs memory of its own{}", with_shape(buffer),
               placed.data, overlap == Overlap::yes ? "overlaps" : "may overlap",
               with_shape(earlier), earlier.placed.data,
               buffer.role == result_role.name ? ", or to be the input itself" : "");
      }
    }
    // A list's tensors come last, and each is compared only with what is written.
    if (buffer.role != tensor_role.name) buffers_[size_++] = buffer;
  }

  void add_tensor(const TensorRole& role, int operation, const Footprint& footprint, Type type,
                  const ConstBuffer& given, const OperandSpec* operand = nullptr) {
    const std::size_t element_bytes = size_of(type);
    const UsedBuffer buffer{{&footprint, given.data, element_bytes}, role.name, operation, operand};
    if (given.type && !can_hold(*given.type, type)) {
      refuse("the {0} has elements of {1}, but the problem {2} {3}; pass {3}, or set {4}",
             buffer.name(), name_of(*given.type), role.verb, name_of(type), role.type_member);
    }
    if (given.starts_at_data && !footprint.empty && footprint.lowest < 0) {
      refuse(
          "negative strides reach {} elements before the start of the {}; pass a pointer to the "
          "element whose indices are all zero",
          -footprint.lowest, buffer.name());
    }
    add(buffer, given.bytes, element_bytes);
  }

  /// They come last. A list may have thousands, so the usual one passes by a few comparisons.
  void add_listed(std::span<const ListedTensor> listed, const TensorBuffers& tensors) {
    std::array<ByteRange, most_buffers> written;
    for (std::size_t i = 0; i < size_; ++i) written[i] = range_of(buffers_[i].placed);
    for (std::size_t i = 0; i < listed.size(); ++i) {
      const ListedTensor& tensor = listed[i];
      const ConstBuffer given = tensors[i];
      const std::size_t element_bytes = size_of(tensor.type);
      const ByteRange own = range_of({&tensor.footprint, given.data, element_bytes});
      const bool is_usual =
          given.data != nullptr && given.type.value_or(tensor.type) == tensor.type &&
          tensor.footprint.lowest == 0 && given.bytes >= own.count &&
          (own.first & (element_bytes - 1)) == 0 &&
          std::ranges::none_of(std::span(written).first(size_),
                               [own](ByteRange other) { return own.meets(other); });
      if (!is_usual)
        add_tensor(tensor_role, static_cast<int>(i), tensor.footprint, tensor.type, given);
    }
  }

  void add_block(const char* role, ConstBuffer block, std::size_t bytes, std::size_t alignment) {
    if (bytes > 0) add({{&one_block_, block.data, bytes}, role, -1}, block.bytes, alignment);
  }

  void add_input(const Reduction& reduction, ConstBuffer input,
                 std::span<const ConstBuffer> operands) {
    const std::vector<OperandSpec>& specs = reduction.computation.operands;
    const std::optional<Segmentation>& segments = reduction.segments;
    if (operands.size() != specs.size() + (segments ? segments->buffers() : 0)) {
      refuse("{} buffers were given for {} operands{}{}; give one for each", operands.size(),
             specs.size(), segments && segments->offsets ? " and the offsets" : "",
             segments && segments->take ? " and `take`" : "");
    }
    has_operands_ = !specs.empty();
    reading_ = true;
    add_tensor(input_role, -1, reduction.input, reduction.computation.input, input);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      add_tensor(operand_role, -1, reduction.operands[i], specs[i].type, operands[i], &specs[i]);
    }
    if (segments && segments->offsets) {
      add_tensor(offsets_role, -1, segments->offsets->footprint, segments->offsets->type,
                 operands[specs.size()]);
    }
    if (segments && segments->take) {
      add_tensor(take_role, -1, segments->take->footprint, segments->take->type, operands.back());
    }
    reading_ = false;
  }

  void add_outputs(const Reduction& reduction, std::span<const Output> outputs) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const OperationSpec& spec = reduction.computation.operations[i];
      const Output& output = outputs[i];
      check_parameter_counts(output, spec.user, "operation", i);
      const int operation = outputs.size() == 1 ? -1 : static_cast<int>(i);
      add_tensor(values_role, operation, reduction.values, spec.output, output.values);
      if (spec.indices) {
        add_tensor(indices_role, operation, reduction.indices, spec.index_type, output.indices);
      }
    }
  }

  void add_transform_outputs(const Reduction& reduction, ConstBuffer input,
                             std::span<const Output> outputs) {
    const MapSpec& map = reduction.computation.map.value();
    const bool full_size = row_of(map.function).maps_elements;
    in_place_ = reduction.fits_in_place && outputs[0].values.data == input.data;
    add_tensor(result_role, -1, full_size ? reduction.mapped : reduction.values, map.output,
               outputs[0].values);
    for (std::size_t i = 1; i < outputs.size(); ++i) {
      if (reduction.computation.has_summands()) {
        const ParameterGradient& gradient = reduction.parameter_gradients[i - 1];
        add_tensor(gradient.summand == Summand::product ? weight_role : bias_role, -1,
                   gradient.place, map.statistics[0], outputs[i].values);
        continue;
      }
      if (outputs[i].values.data == nullptr) continue;
      add_tensor(statistic_role, static_cast<int>(i), reduction.values,
                 map.statistics[full_size ? i - 1 : i], outputs[i].values);
    }
  }

 private:
  static constexpr std::size_t most_buffers = 4 + max_operands + 2 * max_operations;

  /// Among several arrays, the shape helps to tell which one is meant.
  [[nodiscard]] std::string with_shape(const UsedBuffer& buffer) const {
    const Footprint* const footprint = buffer.placed.footprint;
    if (!has_operands_ || footprint == &one_block_) return buffer.name();
    return fmt::format("{} of shape {}", buffer.name(), listed(footprint->lengths));
  }

  bool has_operands_ = false;
  bool reading_ = false;
  bool in_place_ = false;
  Footprint one_block_;
  std::array<UsedBuffer, most_buffers> buffers_;
  std::size_t size_ = 0;
};

void check_output_count(const Computation& computation, std::span<const Output> outputs) {
  if (outputs.size() != computation.operations.size()) {
    refuse("{} outputs were given for {} operations; give one for each", outputs.size(),
           computation.operations.size());
  }
}

void check_transform_outputs(const Reduction& reduction, std::span<const Output> outputs) {
  const Computation& computation = reduction.computation;
  const MapSpec& map = computation.map.value();
  if (const std::size_t wanted = reduction.parameter_gradients.size();
      computation.has_summands() && outputs.size() != 1 + wanted) {
    refuse("{} outputs were given for {}; give one for the result, and {} for the wanted gradients",
           outputs.size(), name_of(map.function), wanted);
  }
  const std::size_t most = map.statistics.size() + (row_of(map.function).maps_elements ? 1 : 0);
  if (outputs.empty() || outputs.size() > most) {
    refuse("{} outputs were given for {}; give one for the result, and up to {} for statistics",
           outputs.size(), name_of(map.function), most - 1);
  }
  static const std::optional<UserCode> no_text;
  for (std::size_t i = 0; i < most; ++i) {
    const Output output = i < outputs.size() ? outputs[i] : Output{};
    if (output.alpha != 1 || output.beta != 0) {
      refuse("output {} has alpha {} and beta {}; those of a transform must be 1 and 0", i,
             output.alpha, output.beta);
    }
    const auto& code = i == 0 ? map.user : map.user ? computation.operations[i - 1].user : no_text;
    check_parameter_counts(output, code, "output", i);
  }
}

}  // namespace

void check_buffers(const Reduction& reduction, ConstBuffer input,
                   std::span<const ConstBuffer> operands, std::span<const Output> outputs,
                   Buffer workspace, std::size_t workspace_bytes) {
  if (reduction.list) refuse("the problem has a list; run it with run_list or reduce_list");
  const bool transforms = reduction.computation.map.has_value();
  if (transforms) {
    check_transform_outputs(reduction, outputs);
  } else {
    check_output_count(reduction.computation, outputs);
  }
  BufferList list;
  list.add_input(reduction, input, operands);
  if (transforms) {
    list.add_transform_outputs(reduction, input, outputs);
  } else {
    list.add_outputs(reduction, outputs);
  }
  list.add_block("workspace", workspace, workspace_bytes, Plan::workspace_alignment);
}

void check_list_buffers(const Reduction& reduction, const TensorBuffers& tensors,
                        std::span<const Output> outputs, Buffer workspace,
                        std::size_t workspace_bytes) {
  if (!reduction.list) refuse("the problem has no list; run it with run or reduce");
  const std::vector<ListedTensor>& listed = reduction.list->tensors;
  if (tensors.size() != listed.size()) {
    refuse("{} buffers were given for a list of {} tensors; give one for each", tensors.size(),
           listed.size());
  }
  check_output_count(reduction.computation, outputs);
  BufferList list;
  list.add_outputs(reduction, outputs);
  list.add_block("workspace", workspace, workspace_bytes, Plan::workspace_alignment);
  list.add_listed(listed, tensors);
}

void check_shard_buffers(const Reduction& shard, ConstBuffer input,
                         std::span<const ConstBuffer> operands, Buffer states,
                         std::size_t states_bytes, Buffer workspace, std::size_t workspace_bytes) {
  BufferList list;
  list.add_input(shard, input, operands);
  list.add_block("states buffer", states, states_bytes, ShardPlan::states_alignment);
  list.add_block("workspace", workspace, workspace_bytes, Plan::workspace_alignment);
}

void check_merge_buffers(std::span<const ConstBuffer> parts, Buffer merged,
                         std::size_t states_bytes) {
  BufferList target;
  target.add_block("buffer for the merged states", merged, states_bytes,
                   ShardPlan::states_alignment);
  const auto start = reinterpret_cast<std::uintptr_t>(merged.data);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto other = reinterpret_cast<std::uintptr_t>(parts[i].data);
    if (other != start && std::max(start, other) - std::min(start, other) < states_bytes) {
      refuse("the merged states at {} overlap part {} at {}; they may only be exactly that part",
             merged.data, i, parts[i].data);
    }
  }
}

void check_finish_buffers(const Reduction& whole, ConstBuffer states, std::size_t states_bytes,
                          std::span<const Output> outputs) {
  check_output_count(whole.computation, outputs);
  BufferList list;
  list.add_block("states buffer", states, states_bytes, ShardPlan::states_alignment);
  list.add_outputs(whole, outputs);
}

}  // namespace dynreduce

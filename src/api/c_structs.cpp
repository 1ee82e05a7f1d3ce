#include "api/c_structs.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/type_table.hpp"

namespace dynreduce::c {
namespace {

static_assert(DYNREDUCE_MAX_RANK == max_rank && DYNREDUCE_MAX_OPERATIONS == max_operations);
static_assert(DYNREDUCE_MAX_OPERANDS == max_operands);
static_assert(DYNREDUCE_MAX_PARAMETERS == max_parameters);
static_assert(DYNREDUCE_MAX_STATE_BYTES == max_state_bytes);
static_assert(DYNREDUCE_WORKSPACE_ALIGNMENT == Plan::workspace_alignment);
static_assert(DYNREDUCE_STATES_ALIGNMENT == ShardPlan::states_alignment);
static_assert(DYNREDUCE_UNCHECKED == Buffer::unchecked);

/// Far above any release's struct, so that an unset size is seldom taken for a real one.
constexpr std::size_t max_struct_size = 1024;

std::size_t struct_size_at(const void* start, const char* name) {
  std::size_t size = 0;
  std::memcpy(&size, start, sizeof size);
  if (size <= sizeof size || size > max_struct_size || size % sizeof size != 0) {
    refuse("a {} has struct_size {}; set it to sizeof({})", name, size, name);
  }
  return size;
}

/// One element of the caller's array. Members that its release lacks become zero, their default.
/// Those that ours lacks must be zero, or a request would be dropped in silence.
template <class Struct>
Struct read_struct(const Struct* array, const char* name, std::size_t index = 0) {
  const std::size_t size = struct_size_at(array, name);
  const std::span bytes(reinterpret_cast<const unsigned char*>(array) + index * size, size);
  if (const std::size_t own = struct_size_at(bytes.data(), name); own != size) {
    refuse("{} {} has struct_size {} but the first has {}; they must be equal", name, index, own,
           size);
  }
  const std::size_t known = std::min(size, sizeof(Struct));
  if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; })) {
    refuse("a {} of {} bytes sets a member past the {} that release {} knows; use a later library",
           name, size, known, dynreduce_version());
  }
  Struct copy{};
  std::memcpy(&copy, bytes.data(), known);
  return copy;
}

std::size_t count_within(auto count, int least, int most, const char* name) {
  if (std::cmp_less(count, least) || std::cmp_greater(count, most)) {
    refuse("`{}` is {}; it must be from {} to {}", name, count, least, most);
  }
  return static_cast<std::size_t>(count);
}

template <class T>
std::vector<T> list_from(const T* first, std::size_t count, const char* name) {
  if (count > 0) required(first, name);
  return {first, first + count};
}

std::vector<std::int64_t> list_or_none(const std::int64_t* first, std::size_t count) {
  return {first, first == nullptr ? first : first + count};
}

std::optional<Type> type_or_default(dynreduce_type code, const char* name) {
  if (code == DYNREDUCE_TYPE_DEFAULT) return std::nullopt;
  return type_from(code, name);
}

void check_reserved(std::int32_t reserved) {
  if (reserved != 0) refuse("`reserved` is {}; it must be 0", reserved);
}

Axes axes_from(const dynreduce_problem& problem) {
  if (problem.axis_count == DYNREDUCE_ALL_AXES) return Axes::all();
  const std::size_t count =
      count_within(problem.axis_count, DYNREDUCE_ALL_AXES, max_rank, "axis_count");
  return list_from(problem.axes, count, "axes");
}

std::vector<std::string> names_from(const char* const* given, std::int32_t given_count,
                                    const char* field, const char* count_field) {
  const std::size_t count = count_within(given_count, 0, max_parameters, count_field);
  std::vector<std::string> names;
  for (const char* name : list_from(given, count, field)) {
    if (name == nullptr) refuse("parameter {} has a null name; each needs one", names.size());
    names.emplace_back(name);
  }
  return names;
}

Operation operation_from(const dynreduce_operation& given) {
  check_reserved(given.reserved);
  return {.op = static_cast<Op>(given.op),
          .output_type = type_or_default(given.output_type, "output_type"),
          .accumulator = type_or_default(given.accumulator, "accumulator"),
          .indices = given.indices != 0,
          .index_type = type_or_default(given.index_type, "index_type").value_or(Type::i64),
          .correction = given.correction,
          .expression = given.expression == nullptr ? "" : given.expression,
          .definition = given.definition == nullptr ? "" : given.definition,
          .parameters =
              names_from(given.parameters, given.parameter_count, "parameters", "parameter_count"),
          .value_type = type_or_default(given.value_type, "value_type"),
          .state_bytes = given.state_bytes,
          .whole_parameters = names_from(given.whole_parameters, given.whole_parameter_count,
                                         "whole_parameters", "whole_parameter_count"),
          .round_to_nearest = given.round_to_nearest != 0};
}

std::vector<Operand> operands_from(const dynreduce_problem& problem) {
  std::vector<Operand> operands(
      count_within(problem.operand_count, 0, max_operands, "operand_count"));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto given = read_struct(&required(problem.operands, "operands"), "dynreduce_operand", i);
    const std::size_t rank = count_within(given.rank, 0, max_rank, "rank");
    operands[i] = {.role = static_cast<Role>(given.role),
                   .type = type_from(given.type, "type"),
                   .lengths = list_from(given.lengths, rank, "lengths"),
                   .strides = list_or_none(given.strides, rank),
                   .name = given.name == nullptr ? "" : given.name};
  }
  return operands;
}

std::vector<Operation> operations_from(const dynreduce_problem& problem) {
  std::vector<Operation> operations(count_within(problem.operation_count,
                                                 problem.transform == nullptr ? 1 : 0,
                                                 max_operations, "operation_count"));
  if (!operations.empty()) required(problem.operations, "operations");
  for (std::size_t i = 0; i < operations.size(); ++i) {
    operations[i] = operation_from(read_struct(problem.operations, "dynreduce_operation", i));
  }
  return operations;
}

Transform transform_from(const dynreduce_transform* transform, const Problem& problem) {
  const auto given = read_struct(transform, "dynreduce_transform");
  std::size_t rank = problem.lengths.size();
  for (const Operand& operand : problem.operands) rank = std::max(rank, operand.lengths.size());
  Transform result{
      .function = static_cast<Function>(given.function),
      .output_type = type_or_default(given.output_type, "output_type"),
      .strides = list_or_none(given.strides, rank),
      .expression = given.expression == nullptr ? "" : given.expression,
      .parameters =
          names_from(given.parameters, given.parameter_count, "parameters", "parameter_count"),
      .whole_parameters = names_from(given.whole_parameters, given.whole_parameter_count,
                                     "whole_parameters", "whole_parameter_count")};
  check_reserved(given.reserved);
  if (given.weight_gradient != nullptr)
    result.weight_gradient = list_or_none(given.weight_gradient, problem.lengths.size());
  if (given.bias_gradient != nullptr)
    result.bias_gradient = list_or_none(given.bias_gradient, problem.lengths.size());
  result.gradient_type = type_or_default(given.gradient_type, "gradient_type");
  if (given.eps != nullptr) result.eps = *given.eps;
  if (given.ignore_index != nullptr) result.ignore_index = *given.ignore_index;
  if (given.results == nullptr) return result;
  for (const char* name : std::span(given.results, problem.operations.size())) {
    if (name == nullptr) refuse("result {} has a null name; each needs one", result.results.size());
    result.results.emplace_back(name);
  }
  return result;
}

std::optional<Positions> positions_from(const dynreduce_positions* positions) {
  if (positions == nullptr) return std::nullopt;
  const auto given = read_struct(positions, "dynreduce_positions");
  check_reserved(given.reserved);
  return Positions{.type = type_or_default(given.type, "type").value_or(Type::i64),
                   .length = given.length,
                   .stride = given.stride == nullptr ? 1 : *given.stride};
}

EmptyValue empty_from(const double* real, const std::int64_t* whole) {
  if (real != nullptr && whole != nullptr)
    refuse("both `empty` and `whole_empty` are set; one of them must be null");
  if (real != nullptr) return *real;
  return whole != nullptr ? EmptyValue(*whole) : std::nullopt;
}

Segments segments_from(const dynreduce_segments* segments) {
  const auto given = read_struct(segments, "dynreduce_segments");
  check_reserved(given.reserved);
  return {.offsets = positions_from(given.offsets),
          .take = positions_from(given.take),
          .empty = empty_from(given.empty, given.whole_empty),
          .check = given.unchecked == 0};
}

List tensor_list_from(const dynreduce_list* list) {
  const auto given = read_struct(list, "dynreduce_list");
  check_reserved(given.reserved);
  List result{.tensors = std::vector<Tensor>(count_within(
                  given.tensor_count, 0, std::numeric_limits<int>::max(), "tensor_count")),
              .each = given.each != 0,
              .empty = empty_from(given.empty, given.whole_empty)};
  for (std::size_t i = 0; i < result.tensors.size(); ++i) {
    const auto tensor = read_struct(&required(given.tensors, "tensors"), "dynreduce_tensor", i);
    const std::size_t rank = count_within(tensor.rank, 0, max_rank, "rank");
    result.tensors[i] = {.type = type_or_default(tensor.type, "type"),
                         .lengths = list_from(tensor.lengths, rank, "lengths"),
                         .strides = list_or_none(tensor.strides, rank)};
  }
  return result;
}

}  // namespace

// Types and back ends count from 1 in C, where 0 asks for the default.
Type type_from(dynreduce_type code, const char* name) {
  return static_cast<Type>(count_within(code, 1, all_types.size(), name) - 1);
}

dynreduce_type code_of(Type type) { return static_cast<dynreduce_type>(type) + 1; }

dynreduce_backend code_of(Backend backend) { return static_cast<dynreduce_backend>(backend) + 1; }

EngineOptions options_from(const dynreduce_engine_options* options) {
  if (options == nullptr) return {};
  const auto given = read_struct(options, "dynreduce_engine_options");
  EngineOptions result{.device = given.device};
  if (count_within(given.backend, 0, DYNREDUCE_BACKEND_CPU, "backend") != 0) {
    result.backend = static_cast<Backend>(given.backend - 1);
  }
  return result;
}

Problem problem_from(const dynreduce_problem* problem, std::size_t index) {
  const auto given = read_struct(&required(problem, "problem"), "dynreduce_problem", index);
  const std::size_t rank = count_within(given.rank, 0, max_rank, "rank");
  Problem result{.type = type_from(given.type, "type"),
                 .lengths = list_from(given.lengths, rank, "lengths"),
                 .strides = list_or_none(given.strides, rank),
                 .axes = axes_from(given),
                 .operations = operations_from(given),
                 .nan = static_cast<Nan>(given.nan),
                 .ties = static_cast<Ties>(given.ties),
                 .reproducible = given.reproducible != 0,
                 .static_geometry = given.static_geometry != 0,
                 .operands = operands_from(given)};
  if (given.transform != nullptr) result.transform = transform_from(given.transform, result);
  if (given.segments != nullptr) result.segments = segments_from(given.segments);
  if (given.list != nullptr) result.list = tensor_list_from(given.list);
  if (given.output_strides != nullptr || given.index_strides != nullptr) {
    const std::size_t kept = output_lengths(result).size();
    result.output_strides = list_or_none(given.output_strides, kept);
    result.index_strides = list_or_none(given.index_strides, kept);
  }
  return result;
}

Shard shard_from(const dynreduce_shard* shard, std::size_t rank) {
  if (shard == nullptr) return {};
  const auto given = read_struct(shard, "dynreduce_shard");
  return {list_or_none(given.whole_lengths, rank), list_or_none(given.offsets, rank),
          given.first_index};
}

TensorBuffers tensors_from(const dynreduce_array* arrays, std::size_t count) {
  if (count > 0) required(arrays, "arrays");
  return TensorBuffers(std::span(arrays, count));
}

Arrays::Arrays(const dynreduce_array* arrays, std::size_t count)
    : count_(count_within(count, 1, most, "array_count")) {
  required(arrays, "arrays");
  for (std::size_t i = 0; i < count_; ++i) buffers_.at(i) = {arrays[i].data, arrays[i].bytes};
}

Outputs::Outputs(const dynreduce_output* outputs, int count)
    : count_(count_within(count, 1, 1 + max_operations, "output_count")) {
  required(outputs, "outputs");
  for (std::size_t i = 0; i < count_; ++i) {
    const auto given = read_struct(outputs, "dynreduce_output", i);
    if (given.parameter_count > 0) required(given.parameters, "parameters");
    if (given.whole_parameter_count > 0) required(given.whole_parameters, "whole_parameters");
    outputs_[i] = {.values = {given.values, given.values_bytes},
                   .indices = {given.indices, given.indices_bytes},
                   .alpha = given.alpha == nullptr ? 1 : *given.alpha,
                   .beta = given.beta == nullptr ? 0 : *given.beta,
                   .parameters = {given.parameters, given.parameter_count},
                   .whole_parameters = {given.whole_parameters, given.whole_parameter_count}};
  }
}

}  // namespace dynreduce::c

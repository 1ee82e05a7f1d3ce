// What a kernel computes, with every default filled in and nothing of the shape.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/operands.hpp"
#include "core/operation_table.hpp"
#include "core/user_code.hpp"
#include "dynreduce/problem.hpp"

namespace dynreduce {

/// What a sum within a backward function adds, as in kernel_templates/ops/gradient_sums.h.
enum class Summand { gradient, product, saved };
std::string_view name_of(Summand summand);

struct OperationSpec {
  Op op = Op::sum;
  /// f32 or f64; i64 or u64 for sums and products of integers; otherwise the input's type.
  Type accumulator = Type::f32;
  /// The accumulator that a shard's states name. The output's type never widens it, so that plans
  /// with different outputs can share states.
  Type recorded = Type::f32;
  Type output = Type::f32;
  /// Whether an integer sum or product may wrap, as it does in its default output.
  bool wraps = false;
  /// Whether an integer output is rounded, and not truncated.
  bool rounds = false;
  /// Whether indices are written beside the values. False for argmin and argmax.
  bool indices = false;
  Type index_type = Type::i64;
  /// With a definition, `op` and `accumulator` mean nothing.
  std::optional<UserCode> user{};
  std::optional<Summand> summand{};

  /// Whether the operation has to know where each element is.
  [[nodiscard]] bool tracks_positions() const {
    return indices || row_of(op).yield == Yield::index;
  }
  [[nodiscard]] std::size_t parameter_count() const { return user ? user->parameters.size() : 0; }
  [[nodiscard]] std::size_t whole_parameter_count() const {
    return user ? user->whole_parameter_count : 0;
  }
  [[nodiscard]] std::size_t real_parameter_count() const {
    return parameter_count() - whole_parameter_count();
  }
  bool operator==(const OperationSpec&) const = default;
};

/// What one operation is given: the input's elements, or the values of its expression.
struct Elements {
  Type type = Type::f32;
  bool omit_nan = false;
  bool reproducible = false;
  bool masked = false;
  std::optional<Type> weights{};

  /// Whether an output may have fewer than the reduced axes hold.
  [[nodiscard]] bool may_be_absent() const { return omit_nan || masked; }
};

/// What follows the reduction in a transform.
struct MapSpec {
  Function function = Function::expression;
  Type output = Type::f32;
  /// The precision of its arithmetic: f32 or f64.
  Type real = Type::f32;
  /// The types of the outputs that have one value for each reduction.
  std::vector<Type> statistics{};
  std::optional<UserCode> user{};
  /// For a norm's backward function: whether the weight is the same all along a reduction, and so
  /// stays out of its sums. Only the shape tells, so computation_of leaves it false.
  bool has_steady_weight = false;

  bool operator==(const MapSpec&) const = default;
};

/// How elements find their outputs. Each way has solvers of its own.
enum class Grouping { axes, segments, list };

struct Computation {
  Type input = Type::f32;
  std::vector<OperationSpec> operations;
  bool omit_nan = false;
  bool reproducible = false;
  /// Whether each operation's values are its states, as they are before its finish. For shards.
  bool unfinished = false;
  std::vector<OperandSpec> operands{};
  /// Whether a NaN in the factor of a dot product leaves its element out.
  bool omits_nan_factors = false;
  std::optional<MapSpec> map{};
  Grouping grouping = Grouping::axes;
  /// Whether the input's rows are picked by `take`.
  bool takes = false;
  /// Whether states tell if the mask left any element, so that a segment with none can get `empty`.
  bool notes_selection = false;

  /// Those that are read.
  [[nodiscard]] std::size_t arrays() const { return 1 + operands.size(); }
  [[nodiscard]] Type type_of_array(std::size_t array) const {
    return array == 0 ? input : operands[array - 1].type;
  }
  /// The number of the first such array, or 0 where there is none.
  [[nodiscard]] std::size_t array_that(bool (OperandSpec::*acts)() const) const;
  [[nodiscard]] std::size_t mask_array() const { return array_that(&OperandSpec::masks); }
  [[nodiscard]] std::size_t weights_array() const { return array_that(&OperandSpec::weighs); }
  [[nodiscard]] std::size_t array_named(std::string_view name) const;
  [[nodiscard]] bool is_masked() const { return mask_array() != 0; }

  [[nodiscard]] bool tracks_positions() const;
  [[nodiscard]] Elements elements_of(const OperationSpec& spec) const;
  /// The room for parameters that each operation has in the kernel's arguments. It is 0 only if all
  /// are built in.
  [[nodiscard]] std::size_t parameter_slots() const;
  [[nodiscard]] bool has_user_text() const { return parameter_slots() > 0; }
  /// Whether it is a backward function, or a part of one.
  [[nodiscard]] bool has_summands() const { return operations.front().summand.has_value(); }
  bool operator==(const Computation&) const = default;
};

/// Checks the problem's operations and types, and fills in their defaults. Settings that cannot
/// change a result are dropped, so that they cost no further kernel. The shape is not looked at.
Computation computation_of(const Problem& problem);

/// What stands in the signature of a kernel that reads only offsets and `take`.
const Computation& computation_of_positions();

/// The computation that stops at the states, without what only finishing needs.
Computation unfinished(Computation computation);

/// Such as "f16:norm2/f32>f16". A user's text appears as its digest.
std::string text_of(const Computation& computation);

}  // namespace dynreduce

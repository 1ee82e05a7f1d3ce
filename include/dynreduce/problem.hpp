// What to reduce, described without any data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "dynreduce/export.h"
#include "dynreduce/types.hpp"

namespace dynreduce {

inline constexpr int max_rank = 32;
inline constexpr int max_operations = 8;
/// Of one problem: a mask, and three other arrays beside the input.
inline constexpr int max_operands = 4;
/// Of one user-defined operation.
inline constexpr int max_parameters = 6;
inline constexpr int max_state_bytes = 64;

/// The axes to reduce: all of them by default, or a list such as `{0, -1}`.
/// The order of the list is the order in which indices number the reduced elements.
class Axes {
 public:
  Axes() = default;
  Axes(std::initializer_list<int> list) : list_(list) {}
  Axes(std::vector<int> list) : list_(std::move(list)) {}

  static Axes all() { return {}; }
  /// Each element is then a reduction of one.
  static Axes none() { return {std::vector<int>()}; }

  /// No value stands for all axes, and an empty list for none.
  [[nodiscard]] const std::optional<std::vector<int>>& list() const { return list_; }

 private:
  std::optional<std::vector<int>> list_;
};

/// One result to compute.
struct Operation {
  Op op = Op::sum;
  /// The default depends on the operation and the input's type.
  std::optional<Type> output_type{};
  /// A wider accumulator than the default. A narrower one is raised to the default.
  std::optional<Type> accumulator{};
  /// For min, max and absmax: also return where the extreme is.
  bool indices = false;
  /// i64 or i32. It is also the default output type of argmin and argmax.
  Type index_type = Type::i64;
  /// For var and std: the divisor is n - correction.
  double correction = 0;

  // The next six are for user-defined operations, which docs/user-operations.md describes.
  // Their text is compiled and run as C++, so it must be trusted.

  /// Applied to each element `x` before `op`, such as "x > t".
  std::string expression{};
  /// In place of `op`: text that defines `struct Reduction`.
  std::string definition{};
  /// The names of the text's scalar parameters. Each run gives their values, in its Output.
  std::vector<std::string> parameters{};
  /// What the expression's value, or the definition's result, is converted to. By default f32 for
  /// floats of up to 32 bits, and f64 for other inputs.
  std::optional<Type> value_type{};
  /// At least the size of the definition's State. 0 stands for the size of `x`.
  std::size_t state_bytes = 0;
  /// Further parameters, for a text whose `x` is an integer. They have its type, so their values
  /// are never rounded.
  std::vector<std::string> whole_parameters{};

  /// For an integer output: round to nearest even, where the usual rule truncates.
  bool round_to_nearest = false;
};

/// What an operand is for.
enum class Role {
  /// A further input, which a user's text may name. A Transform's functions know theirs by name,
  /// such as `weight`, `bias` and `target`.
  input,
  /// A mask of bool. An element where it is false is left out, whatever it holds.
  where,
  /// For sum, mean, var and std.
  weights,
  /// The second array of a dot product, for sum. Unlike a weight, a NaN in it is omitted on
  /// request.
  factor,
  /// The opposite of `where`, as in numpy.ma: an element where it is true is left out.
  unless,
};

/// A further array that is read beside the input. They all broadcast against each other, as in
/// NumPy.
///
///     Problem pooled{.lengths = {batch, tokens, 768}, .axes = {1}, .operations = {{Op::mean}},
///                    .operands = {{Role::where, Type::boolean, {batch, tokens, 1}}}};
struct Operand {
  Role role = Role::input;
  Type type = Type::f32;
  std::vector<std::int64_t> lengths{};
  std::vector<std::int64_t> strides{};
  /// Only for Role::input.
  std::string name{};
};

/// Reduces, and then maps each element with what its reduction gave (docs/transforms.md). A run's
/// first Output gets the result, which may be the input itself. Any further ones get the function's
/// statistics, which have the lengths of the kept axes; one with null values is passed over.
///
///     Problem norm{.lengths = {tokens, 768}, .axes = {1},
///                  .operands = {{.lengths = {768}, .name = "weight"}},
///                  .transform = Transform{Function::rms_norm}};
struct Transform {
  Function function = Function::expression;
  /// By default the input's type, or for a backward function that of `x` or `y`. For quantize there
  /// is no default.
  std::optional<Type> output_type{};
  /// Of the result, one for each axis. Those of cross_entropy are the problem's output_strides.
  std::vector<std::int64_t> strides{};
  /// By default 1e-6 for rms_norm, and 1e-5 for layer_norm.
  std::optional<double> eps{};
  /// For cross_entropy: the target that gives a loss of 0.
  std::int64_t ignore_index = -100;

  // The rest is for Function::expression, whose statistics are the problem's operations. The other
  // functions have their own, so the problem lists none.

  /// It may use `x`, the results, the inputs and the parameters. It must be trusted.
  std::string expression{};
  /// A name for each of the problem's operations.
  std::vector<std::string> results{};
  /// As in an Operation. Each run gives their values, in its first Output.
  std::vector<std::string> parameters{};
  std::vector<std::string> whole_parameters{};

  // For a norm's backward function, which has these outputs in place of statistics.

  /// The lengths of the weight and of the bias whose gradients are wanted. They broadcast to the
  /// input's. Each gradient takes the next Output, and is packed in row-major order.
  std::optional<std::vector<std::int64_t>> weight_gradient{};
  std::optional<std::vector<std::int64_t>> bias_gradient{};
  /// Theirs. By default the weight's, or without one that of the arithmetic.
  std::optional<Type> gradient_type{};
};

/// An array of positions along an axis, on the engine's device.
struct Positions {
  /// i64 or i32.
  Type type = Type::i64;
  std::int64_t length = 0;
  std::int64_t stride = 1;
};

/// What stands in for the result for n = 0, if anything does.
using EmptyValue = std::optional<std::variant<double, std::int64_t>>;

/// Cuts the one reduced axis into segments, or reads it through a list of positions, or both
/// (docs/segments.md). A run takes a buffer for the offsets and then one for `take`, after those of
/// the operands.
///
///     Problem bags{.lengths = {words, 128}, .axes = {0}, .operations = {{Op::sum}},
///                  .segments = Segments{.offsets = Positions{.length = bag_count + 1},
///                                       .take = Positions{.length = token_count}}};
struct Segments {
  /// One more than there are segments, and never falling. The outputs keep the reduced axis, and
  /// their entry i reduces the positions from offsets[i] up to offsets[i + 1]. An index counts from
  /// the start of the axis.
  std::optional<Positions> offsets{};
  /// The input is read as if it had been gathered by these. Offsets and indices count in them, and
  /// operands broadcast against the gathered shape.
  std::optional<Positions> take{};
  /// The value of a segment that has no element, or none that the mask leaves, in place of the
  /// result for n = 0. Its index is always -1.
  EmptyValue empty{};
  /// Whether a run refuses bad offsets and positions, for which a GPU waits once. Otherwise, and
  /// while the stream is captured, they are clamped, and no access leaves the buffers.
  bool check = true;
};

/// One tensor of a List.
struct Tensor {
  /// By default the problem's. Where that is f32 or f64, it may be any narrower float.
  std::optional<Type> type{};
  std::vector<std::int64_t> lengths{};
  std::vector<std::int64_t> strides{};
};

/// Tensors that are reduced as if all were flattened in row-major order and joined. They stand in
/// place of the input, so the problem has no lengths, axes or operands.
struct List {
  std::vector<Tensor> tensors{};
  /// Gives the outputs one axis, with an entry for each tensor. An index then counts within its own
  /// tensor, and is -1 for an empty one.
  bool each = false;
  /// The value of an output with no element.
  EmptyValue empty{};
};

/// A reduction of one tensor. Strides count elements, and none means packed in row-major order.
///
///     Problem row_norms{.type = Type::f16, .lengths = {64, 4096}, .axes = {1},
///                       .operations = {{Op::norm2}}};
struct Problem {
  Type type = Type::f32;
  std::vector<std::int64_t> lengths{};
  /// They may be zero, negative or overlapping.
  std::vector<std::int64_t> strides{};
  Axes axes{};
  /// From one to max_operations, all served by one read of the input.
  std::vector<Operation> operations{};
  Nan nan = Nan::propagate;
  Ties ties = Ties::first;
  /// Makes the bits of a result depend on the reduced values alone.
  bool reproducible = false;
  /// One for each kept axis, shared by the values of all operations.
  std::vector<std::int64_t> output_strides{};
  /// Likewise for the indices that min, max and absmax return on request.
  std::vector<std::int64_t> index_strides{};
  /// Compiles the lengths and strides into the kernels, at the price of a compile per shape.
  bool static_geometry = false;
  /// With these, `axes` counts in the shape to which all the arrays broadcast.
  std::vector<Operand> operands{};
  std::optional<Transform> transform{};
  std::optional<Segments> segments{};
  std::optional<List> list{};
};

/// The lengths of the kept axes, which every output has but a transform's full-size result. With
/// offsets, the number of segments stands in place of the reduced axis.
DYNREDUCE_API std::vector<std::int64_t> output_lengths(const Problem& problem);

/// The type of the values in one of a run's Outputs.
DYNREDUCE_API Type output_type(const Problem& problem, std::size_t operation = 0);

}  // namespace dynreduce

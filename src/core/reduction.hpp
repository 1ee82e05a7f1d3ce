#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/computation.hpp"
#include "core/footprint.hpp"
#include "core/list.hpp"
#include "core/segments.hpp"
#include "dynreduce/problem.hpp"

namespace dynreduce {

/// The most elements in a view. It keeps counts exact in f64 and plans small.
inline constexpr i64 max_elements = i64{1} << 48;

/// One of the caller's axes.
struct LogicalAxis {
  i64 length = 1;
  /// That of the leading array.
  i64 stride = 0;
  bool reduced = false;
  /// For a reduced axis, its step in the returned index.
  i64 position_stride = 0;
  /// For a kept axis, its steps in the outputs.
  i64 value_stride = 0;
  i64 index_stride = 0;
  /// 0 where an array is broadcast.
  PerArray<i64> strides{};
};

/// A backward function's output for a weight or a bias: a sum over the axes along which that is
/// broadcast.
struct ParameterGradient {
  Summand summand;
  /// It is packed, and has a length for each axis of the input.
  Footprint place;
  /// Whether the transform's own sums are its elements, and are written as a statistic.
  bool is_statistic = false;
};

/// A problem that has been checked, with every default filled in.
struct Reduction {
  Computation computation;
  std::vector<LogicalAxis> axes;
  /// One for each operation.
  std::vector<double> corrections;
  Ties ties = Ties::first;
  bool static_geometry = false;
  /// Whether a second stage follows, which reads the input backwards.
  bool is_read_again = false;
  i64 outputs = 1;
  /// Elements reduced into each output, or where that varies, the most that one can have.
  i64 count = 1;
  Footprint input;
  Footprint values;
  Footprint indices;
  std::vector<Footprint> operands;
  /// A transform's result, or else the array with the most bytes to read. Its order in memory
  /// decides how all are walked.
  std::size_t lead = 0;

  // For a transform. Its statistics have the footprint `values`.
  Footprint mapped;
  /// Whether each element of the result would lie on the input's own, given the same pointer.
  bool fits_in_place = false;
  /// The bits of the one number that a built-in function takes.
  std::uint64_t setting = 0;
  /// In the order of the outputs that follow the result.
  std::vector<ParameterGradient> parameter_gradients;

  std::optional<Segmentation> segments;
  /// With one, `axes` has a kept axis for `each`, and then a reduced one of length `count`.
  std::shared_ptr<const TensorList> list;

  [[nodiscard]] bool has_uneven_counts() const {
    return (segments && segments->offsets) || (list && list->each);
  }
  /// With a transform's result.
  [[nodiscard]] std::size_t arrays() const {
    return computation.arrays() + (computation.map ? 1 : 0);
  }
  [[nodiscard]] const Footprint& footprint_of(std::size_t array) const {
    return array == 0 ? input : array <= operands.size() ? operands[array - 1] : mapped;
  }
  /// Its elements' bytes, without the repeats of broadcasting.
  [[nodiscard]] i64 distinct_bytes(std::size_t array) const;
};

/// Throws an Error that names what is wrong with the problem, if anything is.
Reduction checked(const Problem& problem);

/// Likewise, but for what check_indices_fit would find. A shard's indices are not its own.
Reduction checked_but_for_indices(const Problem& problem);

/// Refuses a type of index that cannot hold all numbers below `count`.
void check_indices_fit(const Computation& computation, i64 count);

/// Such as "[2, 3]".
std::string listed(std::span<const i64> numbers);

}  // namespace dynreduce

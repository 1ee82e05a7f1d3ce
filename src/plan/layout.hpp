// A reduction's axes in memory order, as few as they can be.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/reduction.hpp"
#include "core/signature.hpp"

namespace dynreduce {

struct Axis {
  i64 length = 1;
  /// That of the leading array, in elements. It is never negative.
  i64 stride = 0;
  bool reduced = false;
  /// For a reduced axis, its step in an element's position. 0 if no operation tracks positions.
  i64 position_stride = 0;
  /// Those of all the arrays, the leading one too.
  PerArray<i64> strides{};

  /// The axis of so many steps, each as long as `factor` of this one's.
  [[nodiscard]] Axis in_steps_of(i64 factor, i64 steps) const;
};

/// Appends an outer axis, merged into the last one where it merely carries on from it.
void append_merged(std::vector<Axis>& axes, const Axis& next);

struct OutputAxis {
  i64 length = 1;
  i64 value_stride = 0;
  i64 index_stride = 0;
};

struct ArrayPlace {
  /// From the caller's pointer to the lowest element.
  i64 origin = 0;
  /// From that element to the highest, both included.
  i64 extent = 0;
  /// From the lowest element to the one at which all the axes start. It is 0 for the leading array.
  i64 start = 0;
};

/// Kernels number the outputs by counting through the kept axes, innermost fastest, and only
/// `output_axes` says where an output's number is stored. So the input's axes merge whatever the
/// outputs' strides are.
///
/// Among equal extremes the lowest position wins. For Ties::last, positions count backwards.
struct Layout {
  /// By rising stride, with broadcast axes last. Each has a length of 2 or more, except that an
  /// empty reduction has one reduced axis of length 0.
  std::vector<Axis> axes;
  /// One for the input, for each operand, and for a transform's result.
  PerArray<ArrayPlace> arrays{};
  std::size_t array_count = 1;
  std::size_t lead = 0;
  /// The position of the elements at which all reduced axes start.
  i64 first_position = 0;

  /// Innermost first.
  std::vector<OutputAxis> output_axes;
  /// Where output 0 is stored.
  i64 value_origin = 0;
  i64 index_origin = 0;

  /// Whether every output is stored at its own number.
  [[nodiscard]] bool packed_output() const;
};

/// Flips, sorts and merges the axes of a reduction that has at least one output. The leading
/// array decides their order, and they merge only where every array agrees.
Layout normalise(const Reduction& reduction);

/// For a transform: what a step along each of the caller's axes adds to an output's number.
std::vector<i64> output_number_strides(const Reduction& reduction);

/// How each array can be read if lanes run along these axes, which the leading array has side by
/// side. Without operands there is nothing to tell.
Readings readings_along(const Layout& layout, std::span<const Axis> axes);

/// Outermost first, with strides, such as "R64:68040 K68040:1". Those of operands follow a "/".
std::string text_of(const Layout& layout);

}  // namespace dynreduce

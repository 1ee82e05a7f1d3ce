// A reduction's axes in memory order, as few as they can be.
#pragma once

#include <string>
#include <vector>

#include "core/reduction.hpp"

namespace dynreduce {

struct Axis {
  i64 length = 1;
  /// In elements, and never negative.
  i64 stride = 0;
  bool reduced = false;
  /// For a reduced axis, its step in an element's position. 0 if no operation tracks positions.
  i64 position_stride = 0;
};

/// Appends an outer axis, merged into the last one where it merely carries on from it.
void append_merged(std::vector<Axis>& axes, const Axis& next);

struct OutputAxis {
  i64 length = 1;
  i64 value_stride = 0;
  i64 index_stride = 0;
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
  /// From the caller's pointer to the lowest element, where all the axes start.
  i64 origin = 0;
  /// From that element to the highest, both included.
  i64 extent = 0;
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

/// Flips, sorts and merges the axes of a reduction that has at least one output.
Layout normalise(const Reduction& reduction);

/// Outermost first, with strides, such as "R64:68040 K68040:1".
std::string text_of(const Layout& layout);

}  // namespace dynreduce

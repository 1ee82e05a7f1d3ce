// The checked form of a problem's Segments.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/footprint.hpp"
#include "dynreduce/problem.hpp"

namespace dynreduce {

struct PlacedPositions : Positions {
  Footprint footprint;
};

struct Segmentation {
  /// The number of the one reduced axis. With `take`, its length is that of `take`, and the input's
  /// stride along it is that between rows. Its strides in the outputs are those between segments.
  std::size_t axis = 0;
  /// 1 without offsets.
  i64 count = 1;
  /// The input's own length along the axis.
  i64 rows = 0;
  std::optional<PlacedPositions> offsets{};
  std::optional<PlacedPositions> take{};
  EmptyValue empty{};
  bool check = true;

  /// How many follow those of the operands in a run.
  [[nodiscard]] std::size_t buffers() const { return (offsets ? 1 : 0) + (take ? 1 : 0); }
};

struct Computation;

/// Refuses what is wrong with the segments, whatever the shape.
void check_segments(const Problem& problem);

/// Refuses a value for empty segments or tensors that an output's integers cannot hold.
void check_empty_fits(const EmptyValue& empty, const Computation& computation);

}  // namespace dynreduce

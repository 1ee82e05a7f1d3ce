// The checked form of a problem's List.
#pragma once

#include <compare>
#include <vector>

#include "core/footprint.hpp"
#include "dynreduce/problem.hpp"

namespace dynreduce {

struct ListedTensor {
  struct Axis {
    i64 length;
    i64 stride;

    auto operator<=>(const Axis&) const = default;
  };

  Type type = Type::f32;
  i64 count = 0;
  /// How many elements the tensors before it have.
  i64 elements_before = 0;
  /// From the caller's pointer to the element at which the axes start.
  i64 origin = 0;
  /// Innermost first, and as few as they can be. Where an operation tracks positions, counting
  /// through them gives the row-major order. Otherwise they are flipped and sorted by stride. There
  /// are none if the elements then lie side by side.
  std::vector<Axis> axes;
  Footprint footprint;

  [[nodiscard]] bool is_run() const { return axes.empty(); }
};

struct TensorList {
  std::vector<ListedTensor> tensors;
  bool each = false;
  EmptyValue empty{};
  i64 elements = 0;
};

/// Whether a list of the common type may hold a tensor of this one.
bool widens_to(Type own, Type common);

/// Refuses a problem that has more than a list may have, and any bad tensor.
TensorList checked_list(const Problem& problem, bool tracks_positions);

}  // namespace dynreduce

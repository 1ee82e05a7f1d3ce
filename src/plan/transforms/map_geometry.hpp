// Fills in kernel_templates/common/map_geometry.h.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernel_templates/common/map_geometry.h"
#include "plan/solver.hpp"

namespace dynreduce::transforms {

/// The axes of a kernel's two walks, innermost first. An axis's position_stride is its step in the
/// number of the reduction.
struct Walks {
  /// Parts the layout's axes into kept and reduced ones, with single elements as items.
  explicit Walks(const Layout& layout);
  /// For a GPU's second stage: so many of the innermost axes make the items, kept or not.
  Walks(const Layout& layout, i64 item_axes);

  /// Makes the innermost axis of the items count slots. An irregular run gets enough for any
  /// alignment.
  void cut_items(i64 elements, bool irregular);
  /// Likewise for the outputs, whose innermost axis must be a whole number of slots.
  void cut_outputs(i64 elements);

  [[nodiscard]] i64 output_count() const;
  [[nodiscard]] i64 item_count() const;
  /// Of both walks, beyond the innermost of each.
  [[nodiscard]] i64 outer_axes() const;
  /// Whether the geometry of a tuned kernel has room for them.
  [[nodiscard]] bool fit_tuned_kernels(const Layout& layout) const;

  std::vector<Axis> outputs;
  std::vector<Axis> items;
  /// Elements in a slot, and the axis along which they lie.
  i64 vector = 1;
  Axis along_slot{};
  /// In a GPU's second stage, its strides lead from one period to the next.
  std::optional<Axis> period;
};

/// Completes the shape with what follows from the walks. `wide` says whether counters have 64 bits.
std::vector<std::uint64_t> map_geometry(const Request& request, const Walks& walks,
                                        kernels::MapShape shape, bool wide);

}  // namespace dynreduce::transforms

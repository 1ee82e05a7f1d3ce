// Which memory a strided tensor touches.
#pragma once

#include <cstddef>
#include <vector>

#include "core/arithmetic.hpp"

namespace dynreduce {

/// In elements, relative to the one whose indices are all zero.
struct Footprint {
  struct Step {
    i64 stride;  // not negative
    i64 last;    // the axis's length less one, and so at least 1
  };

  /// As the caller gave them. For messages, and only in problems with operands.
  std::vector<i64> lengths;
  std::vector<Step> steps;
  i64 lowest = 0;
  i64 highest = 0;
  bool empty = false;

  /// From the lowest element to the highest, both included.
  [[nodiscard]] i64 extent() const { return empty ? 0 : highest - lowest + 1; }
};

/// Deciding overlap is NP-hard, so the search gives up on contrived strides.
enum class Overlap { no, yes, undecided };

Overlap overlaps_itself(const Footprint& footprint);

struct PlacedFootprint {
  const Footprint* footprint;
  const void* data;
  std::size_t element_bytes;
};

/// Whether the two share a byte. Tensors that merely interleave do not. It allocates nothing.
Overlap overlap_of(const PlacedFootprint& a, const PlacedFootprint& b);

}  // namespace dynreduce

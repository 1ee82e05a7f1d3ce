#include "core/shapes.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/reduction.hpp"

namespace dynreduce {
namespace {

/// The farthest that an element may lie from another, so that byte offsets fit in 63 bits.
constexpr i64 max_extent = i64{1} << 59;

}  // namespace

void check_lengths(std::span<const i64> lengths, std::string_view what) {
  if (lengths.size() > max_rank) {
    refuse("the {} has {} axes; at most {} are allowed", what, lengths.size(), max_rank);
  }
  i64 elements = 1;
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    if (lengths[axis] < 0) {
      refuse("axis {} has length {}; a length must be 0 or more", axis, lengths[axis]);
    }
    if (__builtin_mul_overflow(elements, std::max<i64>(lengths[axis], 1), &elements) ||
        elements > max_elements) {
      refuse("the lengths {} overflow: their product may be at most 2^48", listed(lengths));
    }
  }
}

std::vector<i64> strides_or_packed(const std::vector<i64>& strides, std::span<const i64> lengths,
                                   std::string_view what) {
  if (strides.size() == lengths.size()) return strides;
  if (!strides.empty()) {
    refuse("the {} has {} axes but {} strides {}; give one for each axis, or none", what,
           lengths.size(), strides.size(), listed(strides));
  }
  std::vector<i64> packed(lengths.size());
  i64 stride = 1;
  for (std::size_t axis = lengths.size(); axis-- > 0;) {
    packed[axis] = stride;
    stride *= std::max<i64>(lengths[axis], 1);
  }
  return packed;
}

Footprint footprint_of(std::span<const i64> lengths, std::span<const i64> strides,
                       std::string_view what) {
  Footprint footprint;
  footprint.empty = std::ranges::find(lengths, 0) != lengths.end();
  for (std::size_t axis = 0; axis < lengths.size() && !footprint.empty; ++axis) {
    const i64 last = lengths[axis] - 1;
    if (last == 0) continue;
    const i64 room = (max_extent - footprint.extent()) / last;
    if (strides[axis] > room || strides[axis] < -room) {
      refuse("the {}'s lengths {} and strides {} overflow: they may span at most 2^59 elements",
             what, listed(lengths), listed(strides));
    }
    (strides[axis] < 0 ? footprint.lowest : footprint.highest) += strides[axis] * last;
    footprint.steps.push_back({std::abs(strides[axis]), last});
  }
  return footprint;
}

Footprint output_footprint(std::span<const i64> lengths, std::span<const i64> strides,
                           std::string_view what) {
  Footprint footprint = footprint_of(lengths, strides, what);
  if (const Overlap overlap = overlaps_itself(footprint); overlap != Overlap::no) {
    refuse("the {} with lengths {} and strides {} {} itself; each element needs its own place",
           what, listed(lengths), listed(strides),
           overlap == Overlap::yes ? "overlaps" : "may overlap");
  }
  return footprint;
}

}  // namespace dynreduce

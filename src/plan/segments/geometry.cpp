#include "plan/segments/geometry.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <variant>

#include "core/errors.hpp"

namespace dynreduce::segments {
namespace {

bool carries_on(const LogicalAxis& inner, const LogicalAxis& outer) {
  const auto follows = [&](i64 inner_stride, i64 outer_stride) {
    return inner_stride * inner.length == outer_stride;
  };
  return std::ranges::equal(inner.strides, outer.strides, follows) &&
         follows(inner.value_stride, outer.value_stride) &&
         follows(inner.index_stride, outer.index_stride);
}

kernels::segments::PositionArray array_of(const std::optional<PlacedPositions>& positions) {
  if (!positions) return {};
  return {positions->length > 1 ? positions->stride : 0, size_of(positions->type)};
}

}  // namespace

std::vector<LogicalAxis> kept_axes_of(const Reduction& reduction) {
  std::vector<LogicalAxis> sorted = reduction.axes;
  std::erase_if(sorted, [](const LogicalAxis& axis) { return axis.reduced || axis.length == 1; });
  // Nothing is read of an empty array, and its strides may be anything.
  if (reduction.count == 0) {
    for (LogicalAxis& axis : sorted) axis.strides = {axis.stride = 0};
  }
  std::ranges::sort(sorted, {}, [](const LogicalAxis& axis) {
    return std::tuple(axis.strides[0] == 0, std::abs(axis.strides[0]), std::abs(axis.value_stride));
  });
  std::vector<LogicalAxis> axes;
  for (const LogicalAxis& axis : sorted) {
    if (!axes.empty() && carries_on(axes.back(), axis)) {
      axes.back().length *= axis.length;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.size() > kernels::segments::max_kept_axes) {
    refuse(
        "the arrays have {} kept axes that cannot be joined; with segments, at most {} are allowed",
        axes.size(), kernels::segments::max_kept_axes);
  }
  return axes;
}

kernels::segments::Axis axis_of(const Reduction& reduction) {
  const Segmentation& segments = reduction.segments.value();
  return {.length = static_cast<kernels::u64>(reduction.count),
          .segments = static_cast<kernels::u64>(segments.count),
          .offsets = array_of(segments.offsets),
          .take = array_of(segments.take),
          .rows = static_cast<kernels::u64>(segments.rows)};
}

kernels::segments::Finishing finishing_of(const Reduction& reduction) {
  using kernels::segments::Filling;
  kernels::segments::Finishing finishing{reduction.ties == Ties::last, Filling::none, 0, 0};
  const EmptyValue& given =
      reduction.list ? reduction.list->empty : reduction.segments.value().empty;
  if (!given) return finishing;
  const auto& empty = *given;
  const auto* const whole = std::get_if<std::int64_t>(&empty);
  finishing.filling = whole != nullptr ? Filling::whole : Filling::real;
  finishing.whole = whole != nullptr ? *whole : 0;
  finishing.real_bits = std::bit_cast<kernels::u64>(
      std::visit([](auto value) { return static_cast<double>(value); }, empty));
  return finishing;
}

}  // namespace dynreduce::segments

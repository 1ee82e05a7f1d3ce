#include "core/reduction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "core/backward.hpp"
#include "core/errors.hpp"
#include "core/transform.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

/// The farthest that an element may lie from another, so that byte offsets fit in 63 bits.
constexpr i64 max_extent = i64{1} << 59;

void check_lengths(std::span<const i64> lengths, std::string_view what = "input") {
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

/// The reduced axes, counted from the front, in the caller's order.
std::vector<int> reduced_axes(const Problem& problem, std::span<const i64> lengths) {
  const auto rank = static_cast<int>(lengths.size());
  std::vector<int> axes;
  const auto& list = problem.axes.list();
  if (!list) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }
  for (const int given : *list) {
    if (rank == 0) refuse("axis {} is out of range: an input of rank 0 has no axes", given);
    if (given < -rank || given >= rank) {
      refuse("axis {} is out of range: an input of rank {} has axes {} to {}", given, rank, -rank,
             rank - 1);
    }
    const int axis = given < 0 ? given + rank : given;
    if (std::ranges::find(axes, axis) != axes.end()) {
      refuse("axis {} is repeated; each axis may be listed once", axis);
    }
    axes.push_back(axis);
  }
  return axes;
}

std::vector<i64> kept_lengths(std::span<const i64> lengths, const std::vector<int>& reduced) {
  std::vector<i64> kept;
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    if (std::ranges::find(reduced, axis) == reduced.end()) kept.push_back(lengths[axis]);
  }
  return kept;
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

/// Those to which all the arrays broadcast.
std::vector<i64> checked_lengths(const Problem& problem) {
  check_lengths(problem.lengths);
  if (problem.operands.empty() || takes_targets(problem)) return problem.lengths;
  const std::vector<OperandSpec> specs = operand_specs(problem);
  for (std::size_t i = 0; i < specs.size(); ++i)
    check_lengths(problem.operands[i].lengths, specs[i].noun());
  std::vector<i64> lengths = broadcast_lengths(problem);
  check_lengths(lengths);
  return lengths;
}

/// Notes the array's strides in the last of the axes, and returns its footprint.
Footprint place_array(Reduction& reduction, std::size_t array, const std::vector<i64>& lengths,
                      const std::vector<i64>& given_strides, std::string_view what) {
  const std::vector<i64> strides = strides_or_packed(given_strides, lengths, what);
  const auto axes = std::span(reduction.axes).last(lengths.size());
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    axes[i].strides.at(array) = lengths[i] == axes[i].length ? strides[i] : 0;
  }
  return footprint_of(lengths, strides, what);
}

void place_operands(Reduction& reduction, const Problem& problem, const std::vector<i64>& kept) {
  reduction.input.lengths = problem.lengths;
  reduction.values.lengths = reduction.indices.lengths = kept;
  for (std::size_t array = 1; const Operand& operand : problem.operands) {
    reduction.operands.push_back(place_array(reduction, array, operand.lengths, operand.strides,
                                             reduction.computation.operands[array - 1].noun()));
    reduction.operands.back().lengths = operand.lengths;
    if (reduction.distinct_bytes(array) > reduction.distinct_bytes(reduction.lead))
      reduction.lead = array;
    ++array;
  }
}

/// Targets have the kept axes alone, and so are broadcast along the classes.
void place_targets(Reduction& reduction, const Problem& problem, const std::vector<int>& reduced,
                   const std::vector<i64>& kept) {
  const Operand& target = problem.operands.front();
  if (reduced.size() != 1) {
    refuse("cross_entropy is given {} axes; it takes one, that of the classes", reduced.size());
  }
  if (target.lengths != kept) {
    refuse("the target has the shape {}; it must be {}, that of the input {} without axis {}",
           listed(target.lengths), listed(kept), listed(problem.lengths), reduced[0]);
  }
  std::vector<i64> lengths = kept;
  std::vector<i64> strides = strides_or_packed(target.strides, kept, "target");
  lengths.insert(lengths.begin() + reduced[0], 1);
  strides.insert(strides.begin() + reduced[0], 0);
  reduction.operands.push_back(place_array(reduction, 1, lengths, strides, "target"));
  reduction.input.lengths = problem.lengths;
  reduction.values.lengths = reduction.operands.back().lengths = kept;
  reduction.mapped.empty = true;
}

void place_result(Reduction& reduction, const Problem& problem, const std::vector<i64>& lengths) {
  const Transform& transform = problem.transform.value();
  if (transform.function != Function::expression && lengths != problem.lengths) {
    refuse(
        "the operands of {} broadcast the input's shape {} to {}; each must broadcast to the "
        "input's",
        name_of(transform.function), listed(problem.lengths), listed(lengths));
  }
  const std::vector<i64> strides = strides_or_packed(transform.strides, lengths, "result");
  reduction.mapped = output_footprint(lengths, strides, "result");
  reduction.mapped.lengths = lengths;
  reduction.lead = reduction.computation.arrays();
  reduction.fits_in_place =
      size_of(reduction.computation.input) == size_of(reduction.computation.map.value().output);
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    LogicalAxis& axis = reduction.axes[i];
    axis.strides.at(reduction.lead) = strides[i];
    reduction.fits_in_place &= axis.length == 1 || axis.strides[0] == strides[i];
  }
}

}  // namespace

i64 Reduction::distinct_bytes(std::size_t array) const {
  auto bytes = static_cast<i64>(size_of(computation.type_of_array(array)));
  for (const LogicalAxis& axis : axes) bytes *= axis.strides.at(array) == 0 ? 1 : axis.length;
  return bytes;
}

std::string listed(std::span<const i64> numbers) {
  return fmt::format("[{}]", fmt::join(numbers, ", "));
}

void check_indices_fit(const Computation& computation, i64 count) {
  for (const OperationSpec& spec : computation.operations) {
    const Type type = spec.indices ? spec.index_type : spec.output;
    if (spec.tracks_positions() && computation.is_masked() && !is_signed_integer(type) &&
        !is_float(type)) {
      refuse("{} cannot hold the index -1 of an output that the mask leaves empty; choose i64",
             name_of(type));
    }
    if (spec.tracks_positions() && log2_up(count) > exact_bits(type)) {
      refuse("{} cannot hold the indices of {} reduced elements; choose i64", name_of(type), count);
    }
  }
}

Reduction checked(const Problem& problem) {
  Reduction reduction = checked_but_for_indices(problem);
  for (const OperationSpec& spec : reduction.computation.operations) {
    if (spec.tracks_positions() && reduction.count == 0 && reduction.outputs > 0 &&
        !reduction.computation.is_masked()) {
      refuse("{} over an axis of length 0 has no index; every reduced axis needs an element",
             name_of(spec.op));
    }
  }
  check_indices_fit(reduction.computation, reduction.count);
  return reduction;
}

Reduction checked_but_for_indices(const Problem& problem) {
  Reduction reduction;
  reduction.computation = computation_of(problem);
  for (const Operation& operation : problem.operations) {
    reduction.corrections.push_back(operation.correction);
  }
  reduction.corrections.resize(reduction.computation.operations.size());
  if (problem.ties != Ties::first && problem.ties != Ties::last) {
    refuse("{} is not a tie rule; choose first (0) or last (1)", static_cast<int>(problem.ties));
  }
  reduction.ties = problem.ties;
  reduction.static_geometry = problem.static_geometry;

  const std::vector<i64> lengths = checked_lengths(problem);
  const std::vector<int> reduced = reduced_axes(problem, lengths);
  const std::vector<i64> kept = kept_lengths(lengths, reduced);
  reduction.axes.resize(lengths.size());
  for (std::size_t i = 0; i < lengths.size(); ++i) reduction.axes[i].length = lengths[i];
  reduction.input = place_array(reduction, 0, problem.lengths, problem.strides, "input");
  const auto value_strides = strides_or_packed(problem.output_strides, kept, "output");
  reduction.values = output_footprint(kept, value_strides, "output");
  const bool has_indices = std::ranges::any_of(problem.operations, &Operation::indices);
  const auto index_strides =
      has_indices ? strides_or_packed(problem.index_strides, kept, "index output") : value_strides;
  if (has_indices) reduction.indices = output_footprint(kept, index_strides, "index output");

  if (takes_targets(problem)) {
    place_targets(reduction, problem, reduced, kept);
  } else {
    if (!problem.operands.empty()) place_operands(reduction, problem, kept);
    if (problem.transform) place_result(reduction, problem, lengths);
  }
  if (problem.transform) reduction.setting = setting_of(*problem.transform, reduction.computation);
  for (auto axis = reduced.rbegin(); axis != reduced.rend(); ++axis) {
    reduction.axes[*axis].reduced = true;
    reduction.axes[*axis].position_stride = reduction.count;
    reduction.count *= lengths[*axis];
  }
  for (std::size_t i = 0, next_kept = 0; i < reduction.axes.size(); ++i) {
    LogicalAxis& axis = reduction.axes[i];
    axis.stride = axis.strides.at(reduction.lead);
    if (axis.reduced) continue;
    axis.value_stride = value_strides[next_kept];
    axis.index_stride = index_strides[next_kept++];
    reduction.outputs *= axis.length;
  }
  if (reduction.computation.has_summands()) place_gradients(reduction, problem);
  return reduction;
}

std::vector<i64> output_lengths(const Problem& problem) {
  const std::vector<i64> lengths = checked_lengths(problem);
  return kept_lengths(lengths, reduced_axes(problem, lengths));
}

Type output_type(const Problem& problem, std::size_t operation) {
  const Computation computation = computation_of(problem);
  std::vector<Type> types;
  if (const std::optional<MapSpec>& map = computation.map) {
    types = map->statistics;
    if (row_of(map->function).maps_elements) types.insert(types.begin(), map->output);
  } else {
    for (const OperationSpec& spec : computation.operations) types.push_back(spec.output);
  }
  if (operation >= types.size()) {
    refuse("there is no {} {}; the problem has {}, counted from 0",
           computation.map ? "output" : "operation", operation, types.size());
  }
  return types[operation];
}

}  // namespace dynreduce

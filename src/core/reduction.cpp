#include "core/reduction.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "core/backward.hpp"
#include "core/errors.hpp"
#include "core/shapes.hpp"
#include "core/transform.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

/// The reduced axes, counted from the front, in the caller's order.
std::vector<int> reduced_axes(const Problem& problem, std::size_t axis_count) {
  const auto rank = static_cast<int>(axis_count);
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

/// Those to which all the arrays broadcast.
std::vector<i64> common_lengths(const Problem& problem) {
  check_lengths(problem.lengths);
  if (problem.operands.empty() || takes_targets(problem)) return problem.lengths;
  const std::vector<OperandSpec> specs = operand_specs(problem);
  for (std::size_t i = 0; i < specs.size(); ++i)
    check_lengths(problem.operands[i].lengths, specs[i].noun());
  std::vector<i64> lengths = broadcast_lengths(problem);
  check_lengths(lengths);
  return lengths;
}

struct Shape {
  std::vector<i64> lengths;
  /// Counted from the front, in the caller's order.
  std::vector<int> reduced;
  /// The lengths of the outputs.
  std::vector<i64> kept;
};

/// The problem whose input has been gathered by `take`.
Problem gathered(const Problem& problem, std::size_t rank, int axis) {
  const i64 taken = problem.segments.value().take.value().length;
  const auto own = axis - static_cast<i64>(rank - problem.lengths.size());
  if (own < 0) {
    refuse("`take` picks along axis {}, which only an operand has; the input must have it", axis);
  }
  if (problem.lengths[own] == 0 && taken > 0) {
    refuse("`take` has {} positions along an axis of length 0; it must have none", taken);
  }
  Problem result = problem;
  result.lengths[own] = taken;
  return result;
}

Shape segmented_shape(const Problem& problem) {
  check_segments(problem);
  check_lengths(problem.lengths);
  const Segments& segments = problem.segments.value();
  std::size_t rank = problem.lengths.size();
  for (const Operand& operand : problem.operands) rank = std::max(rank, operand.lengths.size());
  Shape shape{{}, reduced_axes(problem, rank), {}};
  if (shape.reduced.size() != 1) {
    refuse("{} axes are reduced; `offsets` and `take` need exactly one, so name their axis",
           shape.reduced.size());
  }
  const int axis = shape.reduced[0];
  shape.lengths = common_lengths(segments.take ? gathered(problem, rank, axis) : problem);
  if (segments.take && shape.lengths[axis] != segments.take->length) {
    refuse("an operand has length {} along axis {}; it must be 1, as that of `take` is",
           shape.lengths[axis], axis);
  }
  shape.kept = kept_lengths(shape.lengths, shape.reduced);
  if (segments.offsets) shape.kept.insert(shape.kept.begin() + axis, segments.offsets->length - 1);
  check_lengths(shape.kept, "output");
  return shape;
}

/// With a list, it is that of the outputs alone.
Shape shape_of(const Problem& problem) {
  if (problem.list) {
    const std::vector<i64> kept(problem.list->each ? 1 : 0, std::ssize(problem.list->tensors));
    return {kept, {}, kept};
  }
  if (problem.segments) return segmented_shape(problem);
  Shape shape{common_lengths(problem), {}, {}};
  shape.reduced = reduced_axes(problem, shape.lengths.size());
  shape.kept = kept_lengths(shape.lengths, shape.reduced);
  return shape;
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

std::optional<PlacedPositions> placed(const std::optional<Positions>& given,
                                      std::string_view what) {
  if (!given) return std::nullopt;
  PlacedPositions positions{*given, footprint_of({&given->length, 1}, {&given->stride, 1}, what)};
  positions.footprint.lengths = {given->length};
  return positions;
}

void place_segments(Reduction& reduction, const Problem& problem, std::size_t axis) {
  const Segments& given = problem.segments.value();
  check_empty_fits(given.empty, reduction.computation);
  Segmentation& segments = reduction.segments.emplace(
      Segmentation{.axis = axis,
                   .count = given.offsets ? given.offsets->length - 1 : 1,
                   .rows = reduction.axes[axis].length,
                   .offsets = placed(given.offsets, "array of offsets"),
                   .take = placed(given.take, "array `take`"),
                   .empty = given.empty,
                   .check = given.check});
  if (!given.take) return;
  const std::size_t own = axis - (reduction.axes.size() - problem.lengths.size());
  segments.rows = problem.lengths[own];
  reduction.axes[axis].strides[0] =
      segments.rows > 1 ? strides_or_packed(problem.strides, problem.lengths, "input")[own] : 0;
}

void place_list(Reduction& reduction, const Problem& problem) {
  const auto list = std::make_shared<const TensorList>(
      checked_list(problem, reduction.computation.tracks_positions()));
  check_empty_fits(list->empty, reduction.computation);
  reduction.list = list;
  reduction.input.empty = true;
  reduction.count = list->each ? 0 : list->elements;
  for (const ListedTensor& tensor : list->tensors)
    reduction.count = std::max(reduction.count, tensor.count);
  reduction.axes.push_back({.length = reduction.count, .reduced = true, .position_stride = 1});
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
        !reduction.computation.is_masked() && !reduction.has_uneven_counts()) {
      refuse("{} over an axis of length 0 has no index; every reduced axis needs an element",
             name_of(spec.op));
    }
    if (row_of(spec.op).yield == Yield::index && reduction.has_uneven_counts() &&
        !is_signed_integer(spec.output) && !is_float(spec.output)) {
      refuse("{} cannot hold the index -1 of an empty segment or tensor; choose i64",
             name_of(spec.output));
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

  const auto [lengths, reduced, kept] = shape_of(problem);
  reduction.axes.resize(lengths.size());
  for (std::size_t i = 0; i < lengths.size(); ++i) reduction.axes[i].length = lengths[i];
  if (problem.list) {
    place_list(reduction, problem);
  } else {
    reduction.input = place_array(reduction, 0, problem.lengths, problem.strides, "input");
  }
  if (problem.segments) place_segments(reduction, problem, reduced[0]);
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
    if (axis.reduced && !(reduction.segments && reduction.segments->offsets)) continue;
    axis.value_stride = value_strides[next_kept];
    axis.index_stride = index_strides[next_kept];
    reduction.outputs *= kept[next_kept++];
  }
  if (reduction.computation.has_summands()) place_gradients(reduction, problem);
  return reduction;
}

std::vector<i64> output_lengths(const Problem& problem) { return shape_of(problem).kept; }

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

#include "general_path/pass.hpp"

#include <algorithm>
#include <tuple>

#include "core/backward.hpp"
#include "core/merged_axes.hpp"
#include "core/transform.hpp"

namespace dynreduce::general_path {
namespace {

/// Shorter rows are quicker to gather across than to fold.
constexpr i64 least_folded_elements = 192;
/// Such rows then stay in the first-level cache from one element to the next.
constexpr i64 most_gathered_rows = 128;
constexpr i64 least_task_elements = 1 << 16;
/// For each lane. It keeps the workspace far smaller than the input.
constexpr i64 least_split_elements = 256;
constexpr i64 most_tasks = 256;
/// With fewer spans, tasks share them.
constexpr i64 enough_spans = 32;

Source source_of(const Reduction& reduction, std::size_t array, Type value, bool has_avx2) {
  const Type stored = reduction.computation.type_of_array(array);
  return {array, stored, value, loader_of(stored, value, has_avx2)};
}

/// Those of a transform's map, and of a backward function's sums.
Sources named_sources(const Reduction& reduction, bool has_avx2) {
  const Computation& computation = reduction.computation;
  const Type real = computation.map.value().real;
  const auto named = [&](std::string_view name, Neutral neutral) {
    const std::size_t array = computation.array_named(name);
    return array == 0 ? Source{.value = real, .neutral = neutral}
                      : source_of(reduction, array, real, has_avx2);
  };
  const Source input = source_of(reduction, 0, real, has_avx2);
  if (!computation.has_summands())
    return {input, named("weight", Neutral::one), named("bias", Neutral::minus_zero)};
  return {input, source_of(reduction, saved_array(computation), real, has_avx2),
          named("mean", Neutral::zero), named("rstd", Neutral::one), named("weight", Neutral::one)};
}

Pass pass_for(const Reduction& reduction, const OperationSpec& spec, bool has_avx2) {
  const Computation& computation = reduction.computation;
  const Routines routines = routines_of({computation, spec, has_avx2});
  Pass pass{
      .operations = {routines}, .spec = spec, .has_avx2 = has_avx2, .kept = {}, .reduced = {}};
  if (spec.summand) {
    pass.sources = named_sources(reduction, has_avx2);
  } else {
    pass.sources[0] = source_of(reduction, 0, routines.value, has_avx2);
  }
  if (const std::size_t weights = computation.weights_array())
    pass.sources[weights_slot] = source_of(reduction, weights, routines.weight, has_avx2);
  if (const std::size_t mask = computation.mask_array()) {
    pass.mask = source_of(reduction, mask, Type::i32, has_avx2);
    pass.mask_is_inverted = computation.operands[mask - 1].role == Role::unless;
  }
  // An extreme passes over NaNs by itself.
  pass.omits_nans = {computation.omit_nan && counts_present(spec), computation.omits_nan_factors};
  return pass;
}

/// In the order of memory, or in that of positions, so that an element's number is its position.
std::vector<LogicalAxis> merged(std::vector<LogicalAxis> axes, bool by_position) {
  std::ranges::stable_sort(axes, {}, [&](const LogicalAxis& axis) {
    return std::tuple(by_position ? axis.position_stride : 0, axis.stride == 0,
                      std::abs(axis.stride));
  });
  std::vector<LogicalAxis> fewest;
  for (const LogicalAxis& axis : axes) {
    append_merged_by(fewest, axis, &LogicalAxis::strides, &LogicalAxis::value_stride,
                     &LogicalAxis::index_stride);
  }
  if (fewest.empty()) fewest.emplace_back();
  return fewest;
}

void place_axes(Pass& pass, const Reduction& reduction, std::vector<LogicalAxis> axes) {
  const bool is_empty = std::ranges::count(axes, 0, &LogicalAxis::length) > 0;
  pass.count = 1;
  for (LogicalAxis& axis : axes) {
    // Nothing is read of an empty array, and its strides may be anything. Targets are still read.
    if (is_empty)
      axis.strides = {axis.stride = 0, takes_targets(reduction.computation) ? axis.strides[1] : 0};
    (axis.reduced ? pass.reduced : pass.kept).push_back(axis);
    if (axis.reduced) pass.count *= axis.length;
  }
  if (reduction.segments) {
    pass.groups = pass.reduced.front();
    pass.groups.length = reduction.segments->count;
  } else {
    pass.reduced = merged(pass.reduced, pass.spec.tracks_positions());
  }
  if (reduction.list && reduction.list->each) {
    pass.groups = pass.kept.front();
    pass.kept.clear();
  }
  pass.kept = merged(pass.kept, false);
}

void choose_lanes(Pass& pass, const Reduction& reduction) {
  if (pass.kept.front().length < lanes_in_block)
    std::iter_swap(pass.kept.begin(),
                   std::ranges::max_element(pass.kept, {}, &LogicalAxis::length));
  const LogicalAxis& across = pass.kept.front();
  const LogicalAxis& along = pass.reduced.front();
  const bool is_long = pass.count / pass.groups.length >= least_folded_elements;
  const bool is_nearer = along.stride != 0 &&
                         (across.stride == 0 || std::abs(along.stride) < std::abs(across.stride)) &&
                         along.length >= lanes_in_block && !reduction.computation.takes;
  pass.folds = across.length == 1 || (is_long && (is_nearer || across.length < lanes_in_block / 2));

  // The lowest level takes 16 tiles, and each other one 16 states of the level below.
  const i64 lowest = i64{cascade_radix} * steps_in_tile * (pass.folds ? lanes_in_block : 1);
  pass.levels = 3;
  for (i64 held = lowest * cascade_radix; held < pass.count; held *= cascade_radix) ++pass.levels;
  const i64 room = round_down(cascade_bytes / (pass.levels * pass.state_bytes()), lanes_in_block);
  i64 most = pass.maps ? room_of_line : pass.has_absences() ? most_counted_lanes : most_lanes;
  if (is_nearer) most = most_gathered_rows;
  pass.lanes = static_cast<int>(
      pass.folds ? lanes_in_block
                 : std::min({room, most, round_up(across.length, lanes_in_block)}));
  const std::size_t widest =
      std::max(size_of(pass.operations[0].value), size_of(pass.operations[0].weight));
  pass.line_lanes =
      pass.has_absences() ? room_of_line : room_of_line * 8 / static_cast<int>(widest);
}

/// Tasks follow from the shape alone, so the number of threads changes no bit.
void share_out(Pass& pass) {
  pass.line_spans = ceil_div(pass.kept.front().length, pass.span_outputs());
  pass.spans = pass.line_spans * pass.groups.length;
  for (const LogicalAxis& axis : std::span(pass.kept).subspan(1)) pass.spans *= axis.length;
  const i64 span_elements =
      (pass.count / pass.groups.length + lanes_in_block) * pass.span_outputs();
  pass.task_spans =
      std::max(ceil_div(least_task_elements, span_elements), ceil_div(pass.spans, most_tasks));
  pass.splits =
      std::max<i64>(std::min({enough_spans / pass.spans, span_elements / least_task_elements,
                              span_elements / (least_split_elements * pass.lanes)}),
                    1);
}

void append(std::vector<Pass>& passes, Pass pass, const Reduction& reduction,
            const std::vector<LogicalAxis>& axes) {
  place_axes(pass, reduction, axes);
  if (pass.groups.length == 0 || std::ranges::count(pass.kept, 0, &LogicalAxis::length) > 0) return;
  choose_lanes(pass, reduction);
  share_out(pass);
  passes.push_back(std::move(pass));
}

/// A sum over the axes along which the parameter is broadcast.
void append_gradient(std::vector<Pass>& passes, const Reduction& reduction, std::size_t number,
                     bool has_avx2) {
  const ParameterGradient& gradient = reduction.parameter_gradients[number];
  const MapSpec& map = reduction.computation.map.value();
  Pass pass = pass_for(reduction, sum_of(gradient.summand, map.real, map.statistics[0]), has_avx2);
  pass.output = 1 + number;
  pass.sources[norm_weight_slot] = {.value = map.real, .neutral = Neutral::one};
  std::vector<LogicalAxis> axes = reduction.axes;
  i64 stride = 1;
  for (std::size_t i = axes.size(); i-- > 0;) {
    axes[i].reduced = gradient.place.lengths[i] == 1;
    axes[i].value_stride = axes[i].index_stride = axes[i].reduced ? 0 : stride;
    stride *= gradient.place.lengths[i];
  }
  append(passes, std::move(pass), reduction, axes);
}

Pass transform_pass(const Reduction& reduction, bool has_avx2) {
  const Computation& computation = reduction.computation;
  Pass pass = pass_for(reduction, computation.operations.front(), has_avx2);
  for (const OperationSpec& spec : std::span(computation.operations).subspan(1))
    pass.operations.push_back(routines_of({computation, spec, has_avx2}));
  pass.maps = true;
  pass.map_sources = named_sources(reduction, has_avx2);
  if (pass.operations.front().map.takes_integers) pass.map_sources[0] = pass.sources[0];
  if (takes_targets(computation))
    pass.map_sources[1] = source_of(reduction, 1, Type::i64, has_avx2);
  pass.store = storer_of(computation.map.value(), has_avx2);
  return pass;
}

}  // namespace

int Pass::state_bytes() const {
  int bytes = 0;
  for (const Routines& each : operations) bytes += each.accumulation.state_bytes;
  return bytes;
}

std::vector<Pass> passes_of(const Reduction& reduction, bool has_avx2) {
  std::vector<Pass> passes;
  if (reduction.computation.map) {
    // The map may overwrite what these read.
    for (std::size_t i = 0; i < reduction.parameter_gradients.size(); ++i)
      append_gradient(passes, reduction, i, has_avx2);
    append(passes, transform_pass(reduction, has_avx2), reduction, reduction.axes);
    return passes;
  }
  for (std::size_t i = 0; const OperationSpec& spec : reduction.computation.operations) {
    Pass pass = pass_for(reduction, spec, has_avx2);
    pass.correction = reduction.corrections[i];
    pass.output = i++;
    append(passes, std::move(pass), reduction, reduction.axes);
  }
  return passes;
}

}  // namespace dynreduce::general_path

#include "plan/cpu/spans.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "plan/formula.hpp"
#include "plan/walks.hpp"

namespace dynreduce::cpu {
namespace {

using kernels::cpu::max_axes;

constexpr Family merge_family{"merge", "cpu/merge.h", "cpu::Merge"};

// Tasks follow from the shape alone. Smaller ones than this cost more to hand out than they save,
// and this many are enough for the largest processors.
constexpr i64 least_task_bytes = 64 << 10;
constexpr i64 most_useful_tasks = 256;
constexpr i64 fewest_tasks = 4;
constexpr i64 most_workspace_bytes = 4 << 20;

/// The counts that follow from a solver's spans.
struct Division {
  Division(const Shape& shape, const Spans& spans)
      : inner(spans.has_inner ? shape.reduced[0] : Axis{}),
        run(shape.reduced[spans.run]),
        runs(shape.count == 0 ? 0 : shape.count / (inner.length * run.length)),
        run_tiles(ceil_div(run.length, tile_steps * spans.ways)),
        tiles(runs * run_tiles),
        line_pieces(ceil_div(spans.line_outputs, spans.span_outputs)),
        span_count(shape.outputs / spans.line_outputs * line_pieces),
        wanted_tasks(tasks_for(shape.outputs * std::max<i64>(shape.count, 1) * shape.read_bytes)) {}

  Axis inner;
  Axis run;
  i64 runs;
  i64 run_tiles;
  i64 tiles;
  i64 line_pieces;
  i64 span_count;
  i64 wanted_tasks;
};

i64 partial_row_bytes(const Shape& shape) {
  return round_up(shape.outputs, block_lanes) * shape.state_bytes;
}

/// The number of splits that results from asking for so many, none of them empty.
i64 feasible_splits(const Division& division, i64 wanted) {
  if (division.tiles == 0) return 1;
  const i64 split_tiles =
      std::min(ceil_div(division.tiles, std::max<i64>(wanted, 1)), most_tiles_in_a_cascade);
  return ceil_div(division.tiles, split_tiles);
}

/// Splits make tasks where spans are few. Each costs a fold and a trip through the workspace, which
/// must stay small beside its share of the input.
i64 best_splits(const Shape& shape, const Spans& spans, const Division& division) {
  const i64 states_bytes = spans.ways * spans.inner_pitch * shape.state_bytes;
  const auto splits_costing = [&](i64 trip_weight) {
    return shape.count * shape.element_bytes /
           (32 * states_bytes + trip_weight * shape.state_bytes);
  };
  // A few tasks are worth a higher price, since without them processors stand idle.
  const i64 worthwhile = std::max(splits_costing(256),
                                  std::min(splits_costing(16), fewest_tasks / division.span_count));
  return feasible_splits(division,
                         std::min({division.wanted_tasks / division.span_count, worthwhile,
                                   most_workspace_bytes / partial_row_bytes(shape)}));
}

/// Tasks of whole spans cost little, so there may be twice as many, which finish closer together.
/// In a transform each has more to prepare.
i64 spans_of_task(const Request& request, const Shape& shape, const Division& division) {
  const i64 affordable = shape.outputs * shape.count * shape.read_bytes / least_task_bytes;
  const i64 tasks = request.reduction.computation.unfinished
                        ? division.wanted_tasks
                        : std::clamp(affordable, division.wanted_tasks, 2 * division.wanted_tasks);
  return ceil_div(division.span_count, tasks);
}

i64 most_parts_of(const Shape& shape, const Spans& spans, i64 tasks) {
  using kernels::cpu::TaskPart;
  if (spans.part_outputs == 0 || tasks > TaskPart::most_tasks) return 1;
  const i64 affordable = shape.outputs * shape.count * shape.read_bytes / least_task_bytes / tasks;
  return std::clamp<i64>(std::min(spans.span_outputs / spans.part_outputs, affordable), 1,
                         TaskPart::most_parts);
}

bool has_gathered(const Readings& readings) {
  return std::ranges::count(readings, Reading::gathered) > 0;
}

/// For one step of a block. The columns kernel copies what is broadcast along the run only once.
double gathering_cycles(const Request& request, const Spans& spans, const Axis& run) {
  double cycles = 0;
  for (std::size_t i = 0; i < request.layout.array_count; ++i) {
    if (spans.readings.at(i) != Reading::gathered) continue;
    const bool once = spans.whole_tiles && spans.keeps_states && run.strides.at(i) == 0;
    cycles += request.device.cpu_tuning.gathering_cycles / (once ? tile_steps : 1);
  }
  return cycles;
}

double estimated_us(const Request& request, const Shape& shape, const Spans& spans,
                    const Division& division) {
  const CpuTuning& tuning = request.device.cpu_tuning;
  const Effort effort = effort_of(request.reduction.computation);
  const i64 steps = ceil_div(division.run.length, spans.ways);
  const i64 whole = spans.whole_tiles ? division.run.length / (spans.ways * tile_steps) : 0;
  const i64 partial = ceil_div(steps - whole * tile_steps, spans.partial_steps);
  const auto real = [](i64 n) { return static_cast<double>(n); };
  const double per_block_step =
      spans.access_cycles * static_cast<double>(request.layout.array_count) +
      gathering_cycles(request, spans, division.run) +
      effort.per_element / tuning.instructions_per_cycle;
  const double per_block_run =
      real(whole * tile_steps + partial * (spans.partial_steps + 1)) * per_block_step +
      real(whole + partial) *
          ((spans.keeps_states ? 4 : 1) + effort.per_tile / tuning.instructions_per_cycle);
  const i64 blocks = ceil_div(spans.ways * spans.span_outputs * spans.inner_pitch, block_lanes);
  const double per_span = tuning.cycles_per_span + real(division.tiles) * tuning.cycles_per_tile +
                          real(blocks) * real(division.runs) * per_block_run;
  const double per_output = spans.fold_cycles + effort.per_output / block_lanes;
  const double per_output_bytes =
      real(shape.count * shape.element_bytes + output_bytes(request.reduction.computation));
  return (real(division.span_count) * per_span +
          real(shape.outputs) * (per_output + per_output_bytes / tuning.bytes_per_cycle)) /
         tuning.cycles_per_us;
}

std::vector<Axis> axes_of_runs(const Shape& shape, const Spans& spans) {
  std::vector<Axis> axes;
  for (std::size_t i = spans.has_inner ? 1 : 0; i < shape.reduced.size(); ++i) {
    if (i != spans.run) axes.push_back(shape.reduced[i]);
  }
  return axes;
}

}  // namespace

i64 tasks_for(i64 bytes) {
  const i64 small_tasks = std::clamp<i64>(bytes / least_task_bytes, 1, 48);
  return std::clamp(bytes / (8 * least_task_bytes), small_tasks, most_useful_tasks);
}

Shape::Shape(const Request& request, bool wide_index, bool may_gather)
    : outputs(request.reduction.outputs),
      count(request.reduction.count),
      element_bytes(static_cast<i64>(
          size_of(request.reduction.computation.type_of_array(request.layout.lead)))),
      read_bytes(element_bytes),
      wide(wide_index),
      gathers(may_gather),
      state_bytes(dynreduce::state_bytes(request.reduction.computation, wide)),
      max_lanes(kernels::cpu::max_lanes(state_bytes)) {
  for (const Axis& axis : request.layout.axes) (axis.reduced ? reduced : kept).push_back(axis);
  for (std::size_t i = 0; i < request.layout.array_count && count > 0; ++i) {
    if (i != request.layout.lead)
      read_bytes += request.reduction.distinct_bytes(i) / (outputs * count);
  }
  if (gathers) max_lanes = std::min(max_lanes, max_copied_lanes);
  if (kept.empty()) kept.emplace_back();
  if (reduced.empty()) reduced.push_back({.reduced = true});
}

i64 even_pieces(i64 line_outputs, i64 most, i64 unit) {
  if (line_outputs <= most) return line_outputs;
  return round_up(ceil_div(line_outputs, ceil_div(line_outputs, round_down(most, unit))), unit);
}

std::span<const Axis> line_axes(const Shape& shape) {
  const auto last = std::ranges::adjacent_find(shape.kept, [&](const Axis& in, const Axis& out) {
    return !shape.gathers || out.stride != in.stride * in.length;
  });
  return {shape.kept.begin(), last == shape.kept.end() ? last : last + 1};
}

Line line_over(std::span<const Axis> axes, i64 most_span_outputs) {
  Line line;
  for (const Axis& axis : axes) {
    line.axes = axes.first(line.axes.size() + 1);
    line.unit = line.outputs;
    line.outputs *= axis.length;
    if (line.outputs > most_span_outputs) break;
  }
  // Whole blocks of lanes waste the least.
  const i64 in_blocks = std::lcm(line.unit, i64{block_lanes});
  line.span_outputs = even_pieces(line.outputs, most_span_outputs,
                                  in_blocks <= most_span_outputs ? in_blocks : line.unit);
  return line;
}

Spans spans_of_rows(const Request& request, const Shape& shape, i64 most) {
  const Line line = line_over(line_axes(shape), most);
  Readings readings = readings_along(request.layout, std::span(shape.reduced).first(1));
  for (std::size_t i = 0; i < request.layout.array_count; ++i) {
    const auto turns = [&](const Axis& in, const Axis& out) {
      return out.strides.at(i) != in.strides.at(i) * in.length;
    };
    if (std::ranges::adjacent_find(line.axes, turns) != line.axes.end())
      readings.at(i) = Reading::gathered;
  }
  return {.line_outputs = line.outputs,
          .span_outputs = line.span_outputs,
          .readings = readings,
          .access_cycles = request.device.cpu_tuning.transposing_cycles};
}

i64 lookahead_for_rows(const Shape& shape) {
  const i64 next_run = shape.reduced.size() > 1 ? shape.reduced[1].stride * shape.element_bytes : 0;
  return std::max(next_run, one_stream_lookahead);
}

i64 register_bytes(const DeviceInfo& device) {
  return device.target == "x86-64-v4" ? 64 : device.target == "x86-64-v3" ? 32 : 16;
}

bool allows_parts(const Request& request, const Shape& shape) {
  return !request.reduction.computation.unfinished && !shape.gathers;
}

double merge_cycles(const Request& request) {
  return 1 + effort_of(request.reduction.computation).per_merge /
                 request.device.cpu_tuning.instructions_per_cycle;
}

void append_merge(Schedule& schedule, const Request& request, const Shape& shape,
                  kernels::cpu::Partials partials, const kernels::OutputMap<max_axes>& map) {
  const i64 outputs_worth_a_task = least_task_bytes / (partials.splits * shape.state_bytes);
  const i64 task_outputs =
      std::min(round_up(std::max<i64>(outputs_worth_a_task, 128), block_lanes), shape.max_lanes);
  schedule.launches.push_back(cpu_launch(
      request, {.family = &merge_family, .wide = shape.wide}, ceil_div(shape.outputs, task_outputs),
      kernels::cpu::MergeGeometry{shape.outputs, task_outputs, partials, map}));
  schedule.workspace_bytes = partials.splits * partial_row_bytes(shape);
}

Offer SpanSolver::offer(const Request& request) const {
  // Offsets in the input always have 64 bits. Only positions and outputs are counted in Index.
  const Reduction& reduction = request.reduction;
  const bool needs_wide = std::max({reduction.count, reduction.values.extent(),
                                    reduction.indices.extent()}) >= i64{1} << 31;
  Offer offer;
  for (const bool gathers : {false, true}) {
    if (gathers && (gathering_ != Gathering::where_needed || request.layout.array_count == 1))
      break;
    if (!needs_wide) add_choices(request, false, gathers, offer);
    if (needs_wide || request.search.both_widths) add_choices(request, true, gathers, offer);
  }
  if (!offer.choices.empty()) offer.refusal = {};
  return offer;
}

void SpanSolver::add_choices(const Request& request, bool wide, bool gathers, Offer& offer) const {
  if (std::ranges::count(kernels_, wide, &Variant::wide) == 0) {
    if (offer.refusal.empty()) offer.refusal = "it has no kernel that counts in 64 bits";
    return;
  }
  const Shape shape(request, wide, gathers);
  const Fit fitted = fit(request, shape);
  if (const auto* refusal = std::get_if<std::string_view>(&fitted)) {
    offer.refusal = *refusal;
    return;
  }
  const auto& spans = std::get<Spans>(fitted);
  // If nothing is gathered after all, the spans that were offered first serve as well.
  if (gathers && !has_gathered(spans.readings)) return;
  if (!gathers && has_gathered(spans.readings)) {
    offer.refusal = "an array neither lies like the largest nor is broadcast along its lanes";
    return;
  }
  const Division division(shape, spans);
  Choice choice{.variant = {.family = kernels_[0].family,
                            .loads = spans.partial_steps,
                            .wide = wide,
                            .readings = spans.readings},
                .width = spans.span_outputs,
                .depth = spans.ways,
                .splits = best_splits(shape, spans, division),
                .estimated_us = estimated_us(request, shape, spans, division)};
  offer.choices.push_back(choice);
  for (const i64 wanted :
       request.search.limits(wide, request.reduction.computation).further_splits) {
    choice.splits = feasible_splits(division, wanted);
    const auto same = [&](const Choice& other) {
      return other.splits == choice.splits && other.variant == choice.variant;
    };
    if (std::ranges::none_of(offer.choices, same)) offer.choices.push_back(choice);
  }
}

Schedule SpanSolver::schedule(const Request& request, const Choice& choice) const {
  Shape shape(request, choice.variant.wide, has_gathered(choice.variant.readings));
  // A transform asks for smaller spans, which are still in the cache when it maps them.
  if (choice.reach > 0) shape.max_lanes = std::min(shape.max_lanes, choice.reach);
  const Spans spans = std::get<Spans>(fit(request, shape));
  const Division division(shape, spans);
  const i64 task_spans = spans_of_task(request, shape, division);
  const i64 tasks = ceil_div(division.span_count, task_spans) * choice.splits;
  const kernels::cpu::SpanGeometry geometry{
      .first_position = request.layout.first_position,
      .line_outputs = spans.line_outputs,
      .line_pieces = division.line_pieces,
      .span_outputs = spans.span_outputs,
      .spans = division.span_count,
      .task_spans = task_spans,
      .most_parts = most_parts_of(shape, spans, tasks),
      .ways = spans.ways,
      .inner_pitch = spans.inner_pitch,
      .inner_length = division.inner.length,
      .inner_position_stride = division.inner.position_stride,
      .run_length = division.run.length,
      .run_position_stride = division.run.position_stride,
      .run_tiles = division.run_tiles,
      .tiles = division.tiles,
      .split_tiles = ceil_div(division.tiles, choice.splits),
      .partials = {choice.splits, round_up(shape.outputs, block_lanes)},
      .spread = spans.spread ? 1 : 0,
      .turning_blocks = spans.turning_blocks,
      .map = output_map<max_axes>(request.reduction, request.layout, shape.wide)};

  Schedule schedule;
  schedule.launches.push_back(cpu_launch(request, choice.variant, tasks, geometry));
  schedule.launches[0].shape.most_parts = static_cast<std::uint32_t>(geometry.most_parts);
  const std::vector<Axis> runs = axes_of_runs(shape, spans);
  for (std::size_t i = 0; i < request.layout.array_count; ++i) {
    const ArrayPlace& place = request.layout.arrays.at(i);
    const auto bytes = static_cast<i64>(size_of(request.reduction.computation.type_of_array(i)));
    append_geometry(schedule.launches[0].geometry,
                    kernels::cpu::ArrayGeometry{
                        .start = place.origin + place.start,
                        .end = place.origin + place.extent,
                        .run_stride = division.run.strides.at(i),
                        .inner_stride = division.inner.strides.at(i),
                        .lookahead_bytes = spans.lookahead_bytes * bytes / shape.element_bytes,
                        .kept = walk_over<max_axes>(seen_by(i, shape.kept), true),
                        .runs = walk_over<max_axes>(seen_by(i, runs), true)});
  }
  if (choice.splits > 1) append_merge(schedule, request, shape, geometry.partials, geometry.map);
  return schedule;
}

std::vector<Variant> SpanSolver::variants(const Computation& computation,
                                          const DeviceInfo& /*device*/) const {
  std::vector<Variant> variants;
  const std::vector<Readings> all =
      gathering_ == Gathering::always ? std::vector<Readings>(1)
      : gathering_ == Gathering::never
          ? all_readings(computation, {Reading::constant})
          : all_readings(computation, {Reading::constant, Reading::gathered});
  for (const Readings& readings : all) {
    for (const Variant& kernel : kernels_) {
      if (has_kernel(computation, kernel)) variants.emplace_back(kernel).readings = readings;
    }
  }
  for (const bool wide : {false, true}) variants.push_back({.family = &merge_family, .wide = wide});
  return variants;
}

}  // namespace dynreduce::cpu

std::span<const dynreduce::Solver* const> dynreduce::cpu_solvers() {
  static const std::array solvers{
      &cpu::sieve_solver(),      &cpu::columns_solver(),         &cpu::rows_solver(),
      &cpu::short_rows_solver(), &cpu::shallow_columns_solver(), &cpu::tiny_rows_solver(),
      &cpu::general_solver()};
  return solvers;
}

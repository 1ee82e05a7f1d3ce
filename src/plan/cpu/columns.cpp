// Wins where the innermost axis is kept, for a few very long rows, and for short reduced runs under
// a long reduced axis.
#include <algorithm>
#include <optional>

#include "core/type_table.hpp"
#include "plan/cpu/spans.hpp"

namespace dynreduce::cpu {
namespace {

constexpr Family columns_family{"columns", "cpu/columns.h", "cpu::Columns"};

/// Beyond these, the rows kernel and gathering do better.
constexpr i64 longest_inner_axis = 64;
constexpr i64 longest_run_as_span = 512;
constexpr i64 widest_gap_bytes = 31;
/// Those of 64 MiB.
constexpr i64 most_tasks_in_cache = 128;

bool can_read(const Shape& shape, const Readings& readings) {
  return shape.gathers || std::ranges::count(readings, Reading::gathered) == 0;
}

/// What lies below the kept axis: a short reduced axis, a gap, both, or nothing.
std::optional<Spans> with_inner_lanes(const Request& request, const Shape& shape) {
  const std::vector<Axis>& axes = request.layout.axes;
  if (axes.empty() || axes[0].stride == 0) return std::nullopt;
  // The lanes in a gap are reduced like any others, and a user's text must not see them.
  const i64 widest_gap = request.reduction.computation.has_user_text() ? 0 : widest_gap_bytes;
  const auto leaves_small_gap = [&](const Axis& axis, i64 below) {
    return axis.stride >= below && (axis.stride - below) * shape.element_bytes <= widest_gap;
  };
  const Axis& first = axes[0];
  if (first.reduced && first.stride == 1 && first.length <= longest_inner_axis &&
      shape.reduced.size() > 1 && leaves_small_gap(axes[1], first.length) &&
      axes[1].stride <= shape.max_lanes &&
      can_read(shape, readings_along(request.layout, std::span(axes).first(2)))) {
    return Spans{.run = 1, .has_inner = true, .inner_pitch = axes[1].stride};
  }
  // Across wider gaps, a span is one short run, and a tile has several of them.
  if (first.reduced && first.stride == 1 && first.length <= longest_run_as_span &&
      request.layout.array_count == 1 && axes.size() > 1 && axes[1].reduced &&
      axes[1].length >= tile_steps && first.length <= shape.max_lanes) {
    return Spans{.run = 1, .has_inner = true, .inner_pitch = first.length};
  }
  if (!leaves_small_gap(first, 1)) return std::nullopt;
  return Spans{.inner_pitch = first.stride};
}

/// Joins rows until a span is wide enough to outweigh the work on each tile, as far as the run
/// stays long enough to pay for the fold.
i64 ways_to_join(const Shape& shape, i64 row_lanes, i64 run_length) {
  // Each task folds a span of its own, which should follow some 64 steps.
  const i64 bytes = shape.outputs * shape.count * shape.element_bytes;
  const i64 task_blocks = bytes / tasks_for(bytes) / (64 * block_lanes * shape.element_bytes);
  const i64 wide_enough =
      std::min(std::clamp<i64>(task_blocks, 8, 32) * block_lanes, shape.max_lanes);
  const i64 affordable = std::min(wide_enough / row_lanes, shape.count / (4 * tile_steps));
  const i64 to_fill_blocks = 4 * block_lanes / row_lanes;
  return power_of_two_below(
      std::min(std::max(affordable, to_fill_blocks), run_length / tile_steps));
}

/// Wider spans stream better, up to the size of the cache, but leave fewer to share out.
i64 most_span_outputs(const Shape& shape, i64 pitch, bool has_parts) {
  const i64 all_lanes = shape.outputs * pitch;
  i64 lanes = std::max(all_lanes / 32, page_bytes / shape.element_bytes);
  // An input that fits the caches streams well in narrow spans too, which spare it the splits.
  // With parts, spans become narrow only where threads would stand idle.
  const i64 tasks = tasks_for(all_lanes * shape.count * shape.element_bytes);
  const i64 narrowest = 2 * each_stream_lookahead / shape.element_bytes;
  if (!has_parts && tasks <= most_tasks_in_cache && shape.kept[0].length * pitch > lanes &&
      all_lanes / narrowest >= tasks * 2 / 3) {
    lanes = std::min(lanes, std::max(round_up(all_lanes / (2 * tasks), block_lanes), narrowest));
  }
  return std::min(lanes, shape.max_lanes) / pitch;
}

double fold_cycles(const Request& request, const Shape& shape, const Spans& spans) {
  const i64 row_lanes = spans.span_outputs * spans.inner_pitch;
  const i64 block_merges = (spans.ways - 1) * row_lanes / block_lanes + 8 * log2_up(spans.ways);
  const i64 inner_length = spans.has_inner ? shape.reduced[0].length : 1;
  const i64 single_merges = spans.inner_pitch == 1 ? 0 : 2 * inner_length;
  return merge_cycles(request) *
         (static_cast<double>(block_merges) / static_cast<double>(spans.span_outputs) +
          static_cast<double>(single_merges));
}

/// The lanes in gaps cost as much as any. That counts for more against gathering where a block
/// takes several registers.
double gap_cycles(const Request& request, const Shape& shape) {
  const Type accumulator = request.reduction.computation.operations[0].accumulator;
  const i64 value_bytes = shape.element_bytes == 8 || size_of(accumulator) == 8 ? 8 : 4;
  const i64 further_registers = block_lanes * value_bytes / register_bytes(request.device) - 1;
  return static_cast<double>(further_registers);
}

class ColumnsSolver final : public SpanSolver {
 public:
  ColumnsSolver()
      : SpanSolver({{.family = &columns_family, .loads = partial_steps},
                    {.family = &columns_family, .loads = partial_steps, .wide = true}},
                   Gathering::where_needed) {}

 private:
  [[nodiscard]] Fit fit(const Request& request, const Shape& shape) const override {
    const std::optional<Spans> inner = with_inner_lanes(request, shape);
    if (!inner) return "no axis is contiguous, or nearly so";
    Spans spans = *inner;
    const bool has_parts = allows_parts(request, shape) && spans.inner_pitch == 1;
    const i64 most = most_span_outputs(shape, spans.inner_pitch, has_parts);
    std::vector<Axis> lanes;
    if (shape.kept[0].stride == spans.inner_pitch) {
      const Line line = line_over(line_axes(shape), most);
      spans.line_outputs = line.outputs;
      spans.span_outputs =
          spans.inner_pitch == 1 ? line.span_outputs : even_pieces(line.outputs, most, line.unit);
      lanes.assign(line.axes.begin(), line.axes.end());
    }

    const i64 row_lanes = spans.line_outputs * spans.inner_pitch;
    const Axis& run = shape.reduced[spans.run];
    const bool whole_rows = spans.span_outputs == spans.line_outputs;
    if (spans.has_inner) lanes.push_back(shape.reduced[0]);
    spans.readings = readings_along(request.layout, lanes);
    // Where rows are joined, an array that does not go on in the next as in this one is gathered.
    lanes.push_back(run);
    const Readings joined = readings_along(request.layout, lanes);
    if (whole_rows && run.stride == row_lanes && can_read(shape, joined)) {
      spans.ways = ways_to_join(shape, row_lanes, run.length);
      spans.readings = joined;
    }
    const i64 row_bytes = run.stride * shape.element_bytes;
    spans.spread = whole_rows && run.length * row_bytes >= 4 * page_bytes;
    const bool one_stream = !spans.spread && spans.ways * row_bytes <= page_bytes / 4;
    spans.lookahead_bytes = one_stream ? one_stream_lookahead : each_stream_lookahead;
    const i64 span_bytes = spans.span_outputs * spans.inner_pitch * shape.element_bytes;
    if (!one_stream && spans.ways == 1 && span_bytes >= 2 * each_stream_lookahead) {
      const i64 lanes_ahead = each_stream_lookahead / shape.element_bytes;
      if (run.length > tile_steps) spans.turning_blocks = lanes_ahead / block_lanes;
      if (has_parts) spans.part_outputs = lanes_ahead;
    }
    if (!spans.has_inner && spans.inner_pitch > 1) spans.access_cycles = gap_cycles(request, shape);
    spans.fold_cycles = fold_cycles(request, shape, spans);
    return spans;
  }
};

}  // namespace

const Solver& columns_solver() {
  static const ColumnsSolver solver;
  return solver;
}

}  // namespace dynreduce::cpu

// Wins where the innermost axis is kept, for a few very long rows, and for short reduced runs under
// a long reduced axis.
#include <algorithm>

#include "plan/solvers/cpu_spans.hpp"

namespace dynreduce::cpu {
namespace {

constexpr Family columns_family{"columns", "cpu/columns.h", "cpu::Columns"};

/// An inner axis is folded one element at a time, which adds to the rounding error.
constexpr i64 longest_inner_axis = 16;

/// Joins rows until a span fills a page: a tile's steps are then streams of their own, and several
/// streams are read faster than one. The run must remain long enough to pay for the fold.
i64 ways_to_join(const Shape& shape, i64 row_lanes, i64 run_length) {
  const i64 page_lanes = std::min(page_bytes / shape.element_bytes, shape.max_lanes);
  const i64 to_fill_a_page = std::min(page_lanes / row_lanes, shape.count / (8 * tile_steps));
  const i64 to_fill_blocks = 4 * block_lanes / row_lanes;
  return power_of_two_below(
      std::min(std::max(to_fill_a_page, to_fill_blocks), run_length / tile_steps));
}

/// Wider spans stream better, up to the size of the cache, but leave fewer to share out.
i64 widest_span(const Shape& shape, i64 inner_length) {
  const i64 lanes = std::max(shape.outputs * inner_length / 32, page_bytes / shape.element_bytes);
  return std::min(lanes, shape.max_lanes) / inner_length;
}

class ColumnsSolver final : public SpanSolver {
 public:
  ColumnsSolver() : SpanSolver(columns_family) {}

 private:
  [[nodiscard]] Fit fit(const Task& task, const Shape& shape) const override {
    const Axis& kept = shape.kept[0];
    const Axis& innermost = shape.reduced[0];
    if (kept.stride != 1 && innermost.stride != 1) return "no axis is contiguous";

    Spans spans;
    spans.has_inner = kept.stride != 1 && shape.reduced.size() > 1 &&
                      innermost.length <= longest_inner_axis && kept.stride == innermost.length;
    const i64 inner_length = spans.has_inner ? innermost.length : 1;
    spans.run = spans.has_inner ? 1 : 0;
    spans.line_outputs = kept.stride == inner_length ? kept.length : 1;
    spans.span_outputs = even_pieces(spans.line_outputs, widest_span(shape, inner_length),
                                     spans.has_inner ? 1 : block_lanes);

    const i64 row_lanes = spans.line_outputs * inner_length;
    const Axis& run = shape.reduced[spans.run];
    if (run.stride == row_lanes && spans.span_outputs == spans.line_outputs) {
      spans.ways = ways_to_join(shape, row_lanes, run.length);
    }
    spans.lookahead_bytes = spans.ways * run.stride * shape.element_bytes <= page_bytes / 4
                                ? one_stream_lookahead
                                : each_stream_lookahead;
    const auto per_output = [&](i64 merges) {
      return static_cast<double>(merges) / static_cast<double>(spans.span_outputs);
    };
    const i64 block_merges = (spans.ways - 1) * row_lanes / block_lanes + 8 * log2_up(spans.ways);
    spans.fold_cycles =
        merge_cycles(task) * (per_output(block_merges) + 2 * static_cast<double>(inner_length - 1));
    return spans;
  }
};

}  // namespace

const Solver& columns_solver() {
  static const ColumnsSolver solver;
  return solver;
}

}  // namespace dynreduce::cpu

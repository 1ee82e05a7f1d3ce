// These win where each output has four elements at most, and finishing it is much of the work.
#include <algorithm>

#include "plan/cpu/spans.hpp"

namespace dynreduce::cpu {
namespace {

constexpr Family shallow_columns_family{"shallow-columns", "cpu/single_tile.h",
                                        "cpu::ShallowColumns"};
constexpr Family tiny_rows_family{"tiny-rows", "cpu/single_tile.h", "cpu::TinyRows"};

constexpr std::string_view not_one_tile = "the reduced elements are not one axis of 1 to 4";

bool fits_one_tile(const Shape& shape) {
  return shape.reduced.size() == 1 && shape.count >= 1 && shape.count <= partial_steps;
}

class ShallowColumnsSolver final : public SpanSolver {
 public:
  ShallowColumnsSolver()
      : SpanSolver({{.family = &shallow_columns_family, .loads = partial_steps}}) {}

 private:
  [[nodiscard]] Fit fit(const Request& request, const Shape& shape) const override {
    const Axis& kept = shape.kept[0];
    if (!fits_one_tile(shape)) return not_one_tile;
    if (kept.stride != 1) return "no kept axis is contiguous";
    return Spans{
        .line_outputs = kept.length,
        .span_outputs = even_pieces(kept.length, 4 * page_bytes / shape.element_bytes, block_lanes),
        .lookahead_bytes = each_stream_lookahead,
        .readings = readings_along(request.layout, {&kept, 1}),
        .keeps_states = false};
  }
};

class TinyRowsSolver final : public SpanSolver {
 public:
  TinyRowsSolver()
      : SpanSolver({{.family = &tiny_rows_family, .loads = partial_steps}},
                   Gathering::where_needed) {}

 private:
  [[nodiscard]] Fit fit(const Request& request, const Shape& shape) const override {
    if (!fits_one_tile(shape)) return not_one_tile;
    if (shape.count > 1 && shape.reduced[0].stride != 1) return "no reduced axis is contiguous";
    Spans spans = spans_of_rows(request, shape, max_copied_lanes);
    spans.lookahead_bytes = one_stream_lookahead;
    spans.keeps_states = false;
    return spans;
  }
};

}  // namespace

const Solver& shallow_columns_solver() {
  static const ShallowColumnsSolver solver;
  return solver;
}

const Solver& tiny_rows_solver() {
  static const TinyRowsSolver solver;
  return solver;
}

}  // namespace dynreduce::cpu

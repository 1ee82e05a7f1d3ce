// Wins for many contiguous reduced runs of up to a few dozen elements.
#include <algorithm>

#include "plan/cpu/spans.hpp"

namespace dynreduce::cpu {
namespace {

constexpr Family short_rows_family{"short-rows", "cpu/short_rows.h", "cpu::ShortRows"};

/// A span's rows are read several times, and must stay in the cache meanwhile.
constexpr i64 longest_short_row = 64;

class ShortRowsSolver final : public SpanSolver {
 public:
  ShortRowsSolver()
      : SpanSolver({{.family = &short_rows_family, .loads = partial_steps}},
                   Gathering::where_needed) {}

 private:
  [[nodiscard]] Fit fit(const Request& request, const Shape& shape) const override {
    const Axis& run = shape.reduced[0];
    if (run.stride != 1) return "no reduced axis is contiguous";
    if (run.length > longest_short_row) return "the rows are long";
    const i64 most = std::clamp<i64>(page_bytes / (run.length * shape.element_bytes), block_lanes,
                                     std::min(max_copied_lanes, shape.max_lanes));
    Spans spans = spans_of_rows(request, shape, most);
    spans.lookahead_bytes = lookahead_for_rows(shape);
    spans.whole_tiles = false;
    return spans;
  }
};

}  // namespace

const Solver& short_rows_solver() {
  static const ShortRowsSolver solver;
  return solver;
}

}  // namespace dynreduce::cpu

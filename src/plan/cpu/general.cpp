// Accepts every task. It wins where no axis is contiguous, or all the inner ones are tiny.
#include <algorithm>

#include "plan/cpu/spans.hpp"

namespace dynreduce::cpu {
namespace {

constexpr Family general_family{"general", "cpu/general.h", "cpu::General"};

/// The innermost reduced axis that fills tiles, or else the longest.
std::size_t run_to_gather(const Shape& shape) {
  const auto run = std::ranges::max_element(shape.reduced, {}, [](const Axis& axis) {
    return std::min<i64>(axis.length, partial_steps);
  });
  return run - shape.reduced.begin();
}

class GeneralSolver final : public SpanSolver {
 public:
  GeneralSolver()
      : SpanSolver({{.family = &general_family, .loads = partial_steps},
                    {.family = &general_family, .loads = partial_steps, .wide = true}},
                   Gathering::always) {}

 private:
  [[nodiscard]] Fit fit(const Request& request, const Shape& shape) const override {
    Spans spans{.run = run_to_gather(shape), .access_cycles = block_lanes, .whole_tiles = false};
    const Axis& run = shape.reduced[spans.run];
    const i64 most_lanes = std::min(max_copied_lanes, shape.max_lanes);
    // A span of rows is read a few steps at a time, so it must be small or have few streams.
    const i64 row_bytes = shape.kept[0].stride * shape.element_bytes;
    const bool of_rows = run.stride < shape.kept[0].stride && run.length > tile_steps;
    // Short rows have too few ways to fill blocks.
    const i64 least = run.length < 2 * block_lanes * tile_steps ? 2 * block_lanes : 4;
    const i64 most =
        of_rows ? std::clamp<i64>(2 * page_bytes / row_bytes, least, most_lanes) : most_lanes;

    const Line line = line_over(shape.kept, most);
    spans.line_outputs = line.outputs;
    spans.span_outputs = of_rows && most >= block_lanes
                             ? line.span_outputs
                             : even_pieces(line.outputs, most, line.unit);
    // A way's lanes must be as many in every span.
    if (spans.line_outputs % spans.span_outputs != 0 && most < block_lanes)
      spans.span_outputs = line.unit;
    if (spans.line_outputs % spans.span_outputs == 0) {
      spans.ways =
          power_of_two_below(std::min(most_lanes / spans.span_outputs, run.length / tile_steps));
    }
    spans.fold_cycles = merge_cycles(request) * static_cast<double>(spans.ways - 1) / block_lanes;
    return spans;
  }
};

}  // namespace

const Solver& general_solver() {
  static const GeneralSolver solver;
  return solver;
}

}  // namespace dynreduce::cpu

// Wins for contiguous reduced runs of a few dozen elements or more.
#include <algorithm>

#include "plan/cpu/spans.hpp"

namespace dynreduce::cpu {
namespace {

constexpr Family rows_family{"rows", "cpu/rows.h", "cpu::Rows"};

/// Takes in one tile what would otherwise leave a second half empty.
constexpr int longer_partial_steps = 6;

class RowsSolver final : public SpanSolver {
 public:
  RowsSolver()
      : SpanSolver({{.family = &rows_family, .loads = partial_steps},
                    {.family = &rows_family, .loads = longer_partial_steps},
                    {.family = &rows_family, .loads = partial_steps, .wide = true}}) {}

 private:
  /// The sieve takes that one's place among a computation's 12 kernels.
  [[nodiscard]] bool has_kernel(const Computation& computation,
                                const Variant& kernel) const override {
    return kernel.loads != longer_partial_steps || !has_sieve(computation);
  }

  [[nodiscard]] Fit fit(const Request& request, const Shape& shape) const override {
    const Axis& run = shape.reduced[0];
    if (run.stride != 1) return "no reduced axis is contiguous";
    // Long rows are read as one stream each. Short ones are taken in bulk, within the cache.
    const i64 rows = std::clamp<i64>(4 * page_bytes / (run.length * shape.element_bytes), 8, 64);
    const i64 most = std::min(rows, shape.max_lanes / block_lanes);
    const i64 rest = ceil_div(run.length % (tile_steps * block_lanes), block_lanes);
    const double for_operands =
        request.layout.array_count > 1 ? request.device.cpu_tuning.operand_cycles_per_row : 0;
    const bool longer = !shape.wide && rest > partial_steps && rest <= longer_partial_steps &&
                        !has_sieve(request.reduction.computation);
    return Spans{.ways = block_lanes,
                 .line_outputs = shape.kept[0].length,
                 .span_outputs =
                     even_pieces(shape.kept[0].length, most, most >= block_lanes ? block_lanes : 1),
                 .part_outputs = allows_parts(request, shape) ? block_lanes : 0,
                 .lookahead_bytes = run.length * shape.element_bytes <= page_bytes / 2 || most == 1
                                        ? lookahead_for_rows(shape)
                                        : each_stream_lookahead,
                 .partial_steps = longer ? longer_partial_steps : partial_steps,
                 .readings = readings_along(request.layout, {&run, 1}),
                 .fold_cycles = 2 * merge_cycles(request) + for_operands};
  }
};

}  // namespace

const Solver& rows_solver() {
  static const RowsSolver solver;
  return solver;
}

}  // namespace dynreduce::cpu

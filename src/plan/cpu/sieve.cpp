// Wins for extremes, truths and counts, wherever a run or a line of outputs fills a register.
#include <algorithm>
#include <cstdint>

#include "core/type_table.hpp"
#include "kernel_templates/cpu/sieve/geometry.h"
#include "plan/cpu/spans.hpp"
#include "plan/formula.hpp"
#include "plan/walks.hpp"

namespace dynreduce::cpu {
namespace {

using kernels::cpu::least_sieved_bytes;
using kernels::cpu::SieveGeometry;
using kernels::cpu::SieveStep;

constexpr Family sieve_family{"sieve", "cpu/sieve/kernel.h", "cpu::SieveKernel"};
/// Its positions are scalars, so 64 bits cost it nothing, and one kernel serves all sizes.
constexpr Variant sieve_variant{.family = &sieve_family, .wide = true};

/// A kernel can be interrupted only between pieces.
constexpr i64 most_piece_elements = 1 << 20;
/// Of a strided run. Shorter ones are gathered more quickly.
constexpr i64 least_strided_length = 16;
/// A split of columns costs about as much as so many rows do.
constexpr i64 rows_like_a_split = 32;
/// A longer contiguous axis pays for a fold of its own.
constexpr i64 widest_item_bytes = 1024;
/// What a run costs beside its elements, and one that is then searched for an index.
constexpr double cycles_per_run = 20;
constexpr double cycles_per_located_run = 60;

bool yields(const Computation& computation, Yield yield) {
  return row_of(computation.operations[0].op).yield == yield;
}

/// Whether it is likely that some early element settles the result.
bool tests_truth(const Computation& computation) {
  return yields(computation, Yield::truth) ||
         (computation.input == Type::boolean && !yields(computation, Yield::count));
}

enum class Lanes : std::uint8_t { along_runs, along_outputs };

/// A short contiguous axis is one item of a longer one, if there is any, which spares it a fold of
/// its own. Otherwise it is the run itself.
std::size_t axis_of_run(const Shape& shape) {
  const Axis& inner = shape.reduced[0];
  if (inner.stride != 1 || inner.length * shape.element_bytes > widest_item_bytes) return 0;
  for (std::size_t i = 1; i < shape.reduced.size(); ++i) {
    const Axis& outer = shape.reduced[i];
    // Any positions must rise, or fall, from each element to the next.
    const bool in_order =
        inner.position_stride == 0 || outer.position_stride / inner.position_stride >= inner.length;
    if (outer.stride >= inner.length && outer.length >= least_strided_length && in_order) return i;
  }
  return 0;
}

/// How one request is cut up.
struct Sifting {
  Sifting(const Request& request, Lanes lanes)
      : shape(request, true, false),
        along_rows(lanes == Lanes::along_runs),
        run_axis(along_rows ? axis_of_run(shape) : 0),
        item_length(run_axis > 0 ? shape.reduced[0].length : 1),
        run(shape.reduced[run_axis]),
        runs(shape.count / (run.length * item_length)),
        line(along_rows ? 1 : shape.kept[0].length),
        wanted_tasks(tasks_for(shape.outputs * shape.count * shape.element_bytes)) {
    if (along_rows || line * shape.element_bytes < least_sieved_bytes) return;
    // Narrower strips make tasks at no cost, as long as they stream well.
    const i64 unit = least_sieved_bytes / shape.element_bytes;
    const i64 widest =
        std::clamp<i64>(shape.outputs * shape.element_bytes / wanted_tasks, page_bytes,
                        kernels::cpu::most_strip_bytes - least_sieved_bytes);
    strip = even_pieces(line, widest / shape.element_bytes, unit);
    // The last strip takes in a remainder that would not fill a register.
    line_strips = ceil_div(line - unit + 1, strip);
  }

  [[nodiscard]] i64 items() const { return shape.outputs / line * line_strips; }

  [[nodiscard]] std::vector<Axis> axes_of_runs() const {
    std::vector<Axis> axes;
    for (std::size_t i = 1; i < shape.reduced.size(); ++i) {
      if (i != run_axis) axes.push_back(shape.reduced[i]);
    }
    return axes;
  }

  /// To an element that will be read a few pages later, and so never into a gap.
  [[nodiscard]] i64 lookahead_bytes() const {
    const i64 step = std::max<i64>(run.stride, 1) * shape.element_bytes;
    if (!along_rows) return round_up(std::max(kernels::cpu::strip_rows * step, page_bytes), step);
    const i64 next = (runs > 1 ? axes_of_runs()[0] : shape.kept[0]).stride * shape.element_bytes;
    const i64 run_bytes = run.length * step;
    if (run_bytes < 2 * one_stream_lookahead && next > run_bytes)
      return next * ceil_div(page_bytes, run_bytes);
    return round_up(one_stream_lookahead, step);
  }

  [[nodiscard]] i64 best_splits() const {
    const i64 wanted = wanted_tasks / items();
    if (along_rows) return wanted;
    const i64 rows_of_cost = rows_like_a_split / shape.element_bytes;
    return std::min(wanted, std::max(shape.count / (32 * rows_of_cost),
                                     std::min(shape.count / (4 * rows_of_cost), 4 / items())));
  }

  /// Fills in the pieces and the splits, of which there may be fewer than wanted.
  void cut(SieveGeometry& geometry, i64 wanted_splits) const {
    const i64 unit =
        along_rows ? least_sieved_bytes / shape.element_bytes : kernels::cpu::strip_rows;
    const i64 splits = std::max<i64>(wanted_splits, 1);
    const i64 length =
        std::min(run.length / ceil_div(splits, runs), most_piece_elements / (strip * item_length));
    geometry.piece_length = std::min(std::max(round_down(length, unit), unit), run.length);
    geometry.run_pieces = run.length / geometry.piece_length;
    geometry.pieces = runs * geometry.run_pieces;
    geometry.split_pieces = ceil_div(geometry.pieces, splits);
    geometry.partials = {ceil_div(geometry.pieces, geometry.split_pieces),
                         round_up(shape.outputs, block_lanes)};
  }

  Shape shape;
  bool along_rows;
  std::size_t run_axis;
  i64 item_length;
  Axis run;
  i64 runs;
  i64 line;
  i64 wanted_tasks;
  i64 strip = 1;
  i64 line_strips = 1;
};

bool is_possible(const Request& request, const Sifting& sifting) {
  const Computation& computation = request.reduction.computation;
  const auto fills_register = [&](const Axis& axis) {
    return axis.stride == 1 && axis.length * sifting.shape.element_bytes >= least_sieved_bytes;
  };
  if (!sifting.along_rows) {
    return fills_register(sifting.shape.kept[0]) && !computation.tracks_positions() &&
           !yields(computation, Yield::count);
  }
  return fills_register(sifting.run) ||
         (sifting.run.stride > 1 && sifting.run.length >= least_strided_length);
}

double as_real(i64 n) { return static_cast<double>(n); }

double cycles_of_run(const Request& request, const Sifting& sifting) {
  const Computation& computation = request.reduction.computation;
  const i64 bytes = sifting.shape.element_bytes;
  const i64 lanes = least_sieved_bytes / bytes;
  const Axis& run = sifting.run;
  const i64 in_register = (lanes - sifting.item_length) / run.stride + 1;
  double per_item = sifting.item_length >= lanes ? as_real(ceil_div(sifting.item_length, lanes) + 2)
                    : in_register * sifting.item_length >= 4 ? 1 / as_real(in_register)
                                                             : as_real(sifting.item_length) / 2;
  // Outputs that share cache lines each read them anew.
  if (!request.layout.axes[0].reduced)
    per_item += as_real(std::min<i64>(run.stride * bytes, least_sieved_bytes)) / 48;
  // Where the run may be settled early, the other kernels can lose any factor.
  const bool may_stop = tests_truth(computation) && request.layout.axes[0].reduced;
  const i64 read = may_stop ? std::min<i64>(run.length, 256) : run.length;
  const bool searches = computation.tracks_positions() && !tests_truth(computation);
  const double per_run =
      (searches ? cycles_per_located_run : cycles_per_run) * (run.stride == 1 ? 1 : 2);
  // The other kernels, with which it is compared, take longer over wider elements. Without AVX-512
  // they slow down about twice as much as this one does.
  const double weight = register_bytes(request.device) == 64 ? 1 : 0.55;
  return weight * (per_run * 8 / as_real(4 + bytes) + as_real(read) * per_item / 2);
}

double estimated_us(const Request& request, const Sifting& sifting) {
  const CpuTuning& tuning = request.device.cpu_tuning;
  const Shape& shape = sifting.shape;
  const i64 loads = sifting.runs * round_up(sifting.run.length, kernels::cpu::strip_rows) *
                    (ceil_div(sifting.strip * shape.element_bytes, least_sieved_bytes) + 2);
  const double per_output =
      sifting.along_rows ? as_real(sifting.runs) * cycles_of_run(request, sifting)
                         : (as_real(loads) / 2 + tuning.cycles_per_span) / as_real(sifting.strip);
  const i64 bytes = shape.count * shape.element_bytes + output_bytes(request.reduction.computation);
  return as_real(shape.outputs) * (per_output + as_real(bytes) / tuning.bytes_per_cycle) /
         tuning.cycles_per_us;
}

class SieveSolver final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return sieve_family.name; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    if (!has_sieve(request.reduction.computation))
      return {.refusal = "it takes one extreme, truth or count, with no operands"};
    if (request.reduction.count == 0) return {.refusal = "the reductions are empty"};
    Offer offer;
    for (const Lanes lanes : {Lanes::along_runs, Lanes::along_outputs}) {
      const Sifting sifting(request, lanes);
      if (!is_possible(request, sifting)) continue;
      const i64 best_splits = std::max<i64>(sifting.best_splits(), 1);
      Choice choice{.variant = sieve_variant,
                    .width = sifting.strip,
                    .splits = best_splits,
                    .estimated_us = estimated_us(request, sifting)};
      offer.choices.push_back(choice);
      for (const i64 splits : request.search.wide.further_splits) {
        choice.splits = splits;
        if (splits != best_splits) offer.choices.push_back(choice);
      }
    }
    if (offer.choices.empty()) offer.refusal = "no run is long, and no line of outputs is";
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    using kernels::cpu::max_axes;
    const Sifting sifting(request, choice.width == 1 ? Lanes::along_runs : Lanes::along_outputs);
    const Shape& shape = sifting.shape;
    const ArrayPlace& place = request.layout.arrays[0];
    SieveGeometry geometry{};
    geometry.step = sifting.along_rows ? SieveStep::rows : SieveStep::columns;
    geometry.start = place.origin + place.start;
    geometry.first_position = request.layout.first_position;
    geometry.lookahead_bytes = sifting.lookahead_bytes();
    geometry.outputs = shape.outputs;
    geometry.items = sifting.items();
    geometry.task_items = ceil_div(geometry.items, sifting.wanted_tasks);
    geometry.line_outputs = sifting.line;
    geometry.line_strips = sifting.line_strips;
    geometry.strip_outputs = sifting.strip;
    geometry.item_length = sifting.item_length;
    geometry.item_position_stride = shape.reduced[0].position_stride;
    geometry.run_length = sifting.run.length;
    geometry.run_stride = sifting.run.stride;
    geometry.run_position_stride = sifting.run.position_stride;
    sifting.cut(geometry, choice.splits);
    geometry.stops_early =
        sifting.runs == 1 || !request.reduction.computation.tracks_positions() ? 1 : 0;
    geometry.kept = walk_over<max_axes>(shape.kept, true);
    geometry.runs = walk_over<max_axes>(sifting.axes_of_runs(), true);
    geometry.map = output_map<max_axes>(request.reduction, request.layout, true);
    return launches_of(request, shape, geometry);
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& /*device*/) const override {
    // Its merge is among the kernels of the other solvers.
    return has_sieve(computation) ? std::vector{sieve_variant} : std::vector<Variant>();
  }

 private:
  static Schedule launches_of(const Request& request, const Shape& shape, SieveGeometry geometry) {
    Schedule schedule;
    const i64 splits = geometry.partials.splits;
    if (splits > 1 && geometry.step == SieveStep::rows) {
      geometry.step = SieveStep::reset;
      schedule.launches.push_back(cpu_launch(request, sieve_variant, 1, geometry));
      geometry.step = SieveStep::split_rows;
      schedule.launches.push_back(
          cpu_launch(request, sieve_variant, shape.outputs * splits, geometry));
      schedule.launches.back().shape.tasks_claim_work = true;
      schedule.workspace_bytes =
          sizeof(kernels::cpu::Progress) + shape.outputs * splits * kernels::cpu::most_sifted_bytes;
      return schedule;
    }
    const i64 tasks = ceil_div(geometry.items, geometry.task_items) * splits;
    schedule.launches.push_back(cpu_launch(request, sieve_variant, tasks, geometry));
    if (splits > 1) append_merge(schedule, request, shape, geometry.partials, geometry.map);
    return schedule;
  }
};

}  // namespace

bool has_sieve(const Computation& computation) {
  if (computation.operations.size() != 1 || computation.arrays() != 1 || computation.unfinished ||
      computation.has_user_text() || computation.map || is_fp8(computation.input)) {
    return false;
  }
  // Keys do not order the zeros as reproducible mode does, and cannot leave NaNs out of a count.
  const OperationRow& row = row_of(computation.operations[0].op);
  if (row.method == Method::extremes)
    return !computation.reproducible || !is_float(computation.input);
  return row.method == Method::logic && !computation.omit_nan &&
         (row.yield == Yield::truth || row.term == Term::nonzero);
}

const Solver& sieve_solver() {
  static const SieveSolver solver;
  return solver;
}

}  // namespace dynreduce::cpu

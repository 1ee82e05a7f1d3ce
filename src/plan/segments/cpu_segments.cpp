// The CPU's solvers for segments. `segment-rows` wins where the reduced axis is the innermost or
// the kept one is tiny, and `segment-columns` where a kept axis fills vectors. Both accept
// everything.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/type_table.hpp"
#include "kernel_templates/cpu/segments/geometry.h"
#include "plan/cpu/spans.hpp"
#include "plan/formula.hpp"
#include "plan/segments/geometry.hpp"
#include "plan/walks.hpp"

namespace dynreduce::cpu {
namespace {

using kernels::cpu::least_rows_in_ways;
using kernels::cpu::segment_ways;

constexpr Family segment_rows_family{"segment-rows", "cpu/segments/rows.h", "cpu::SegmentRows"};
constexpr Family segment_columns_family{"segment-columns", "cpu/segments/columns.h",
                                        "cpu::SegmentColumns"};

constexpr i64 cached_chunk_bytes = 256 << 10;

/// How the outputs of a segment are cut into spans, and its work into tasks.
struct SegmentWork {
  SegmentWork(const Reduction& reduction, bool along_columns, bool wide)
      : kept(segments::kept_axes_of(reduction)),
        reduced(segments::reduced_axis_of(reduction)),
        segment_count(reduction.segments.value().count),
        outputs(reduction.outputs / segment_count),
        state_size(state_bytes(reduction.computation, wide)),
        line_outputs(kept.empty() || !(along_columns || interleaves()) ? 1 : kept[0].length),
        span_outputs(even_pieces(line_outputs, kernels::cpu::max_lanes(state_size), block_lanes)),
        line_pieces(ceil_div(line_outputs, span_outputs)),
        spans(outputs / line_outputs * line_pieces),
        rows_per_end(along_columns ? 8 : 16),
        work(reduction.count + rows_per_end * segment_count),
        most_chunk_rows(most_tiles_in_a_cascade * tile_steps * (along_columns ? 1 : block_lanes)) {
    const double bytes = static_cast<double>(work) * static_cast<double>(outputs) *
                         static_cast<double>(size_of(reduction.computation.input));
    const auto all_bytes = static_cast<i64>(std::min(bytes, 0x1p60));
    // A task starts with two searches, so it gets twice the usual bytes.
    const i64 tasks = tasks_for(all_bytes / 2);
    task_spans = ceil_div(spans, tasks);
    wanted_chunks = ceil_div(tasks, spans);
    // A long segment is then read once for each output, so a chunk must stay in the cache.
    if (!along_columns && span_outputs > 1)
      wanted_chunks = std::max(wanted_chunks, ceil_div(all_bytes, spans * cached_chunk_bytes));
  }

  /// Whether a few outputs of a row lie closer to each other than to the next row.
  [[nodiscard]] bool interleaves() const {
    return kept[0].length <= block_lanes && reduced.strides[0] != 0 &&
           std::abs(kept[0].strides[0]) < std::abs(reduced.strides[0]);
  }

  /// The accuracy rules need so many.
  [[nodiscard]] i64 feasible_chunks(i64 wanted) const {
    return std::max(wanted, ceil_div(work, most_chunk_rows));
  }

  /// A chunk's borders cost as much as some dozens of rows.
  [[nodiscard]] i64 best_chunks() const {
    return feasible_chunks(std::min(wanted_chunks, work / 64));
  }

  std::vector<LogicalAxis> kept;
  LogicalAxis reduced;
  i64 segment_count;
  /// Of one segment.
  i64 outputs;
  i64 state_size;
  i64 line_outputs;
  i64 span_outputs;
  i64 line_pieces;
  i64 spans;
  i64 rows_per_end;
  i64 work;
  i64 most_chunk_rows;
  i64 task_spans = 1;
  i64 wanted_chunks = 1;
};

/// Of copying one element that lies so far from the last. A far one brings its own cache line.
double copying_cycles(i64 stride, Type type) {
  // These are taken apart in registers.
  if (stride >= 2 && stride <= 4) return 0.5;
  const auto bytes = static_cast<double>(std::abs(stride)) * static_cast<double>(size_of(type));
  return 1 + std::min(bytes, 64.0) / 8;
}

/// Whether `segment-columns` will first try plain sums (kernel_templates/cpu/segments/plain_sums.h)
/// on rows that are narrower than a block. Wider ones suit that solver best in any case.
bool sums_narrow_rows_plainly(const Request& request, const SegmentWork& work) {
  const Computation& computation = request.reduction.computation;
  const OperationSpec& spec = computation.operations.front();
  const bool is_plain = computation.operations.size() == 1 && !spec.user && !computation.omit_nan &&
                        !computation.reproducible && is_float(computation.input) &&
                        !work.kept.empty();
  if (!is_plain || register_bytes(request.device) < 64) return false;
  const Type real = computation.input == Type::f64 ? Type::f64 : Type::f32;
  const bool is_weighted = computation.arrays() == 2 && computation.weights_array() == 1 &&
                           work.kept[0].strides.at(1) == 0;
  const bool is_extreme = (spec.op == Op::min || spec.op == Op::max) && !spec.indices;
  const bool is_sum = (spec.op == Op::sum || spec.op == Op::mean) && spec.accumulator == real;
  return (computation.arrays() == 1 ? is_sum || is_extreme
                                    : is_weighted && is_sum && spec.op == Op::sum) &&
         (spec.output == real || spec.output == computation.input) &&
         work.kept[0].strides[0] == 1 && work.kept[0].value_stride == 1;
}

/// The lanes of a way in the long segments of `segment-columns`, or 0 if they have no ways.
i64 way_lanes_of(const Computation& computation, const SegmentWork& work) {
  if (computation.takes || work.kept.empty()) return 0;
  // A user's text must not see what lies in a gap.
  const bool allows_gaps = computation.arrays() == 1 && !computation.has_user_text();
  const i64 lanes = std::max(work.span_outputs, allows_gaps ? work.reduced.strides[0] : 0);
  bool suits =
      lanes < block_lanes && segment_ways * lanes <= kernels::cpu::max_lanes(work.state_size);
  for (std::size_t i = 0; i < computation.arrays(); ++i)
    suits = suits && work.reduced.strides.at(i) == lanes * work.kept[0].strides.at(i);
  return suits ? lanes : 0;
}

double span_cycles(const Request& request, const SegmentWork& work, bool along_columns) {
  const auto rows = static_cast<double>(request.reduction.count);
  const auto ends = static_cast<double>(work.segment_count);
  const double per_block = 2 + effort_of(request.reduction.computation).per_element / 2;
  if (!along_columns) {
    // A short segment takes as many steps as the longest of 16, and a longer one folds its lanes.
    const double in_lanes = 1.5 * std::min(rows, 128 * ends);
    return (rows / 8 * per_block + std::max((per_block + 8) * ends, in_lanes) + 100) *
           static_cast<double>(work.span_outputs);
  }
  const auto blocks = static_cast<double>(ceil_div(work.span_outputs, block_lanes));
  const double per_row = 4 + blocks * per_block;
  const i64 way_lanes = way_lanes_of(request.reduction.computation, work);
  const auto way_blocks = static_cast<double>(ceil_div(segment_ways * way_lanes, block_lanes));
  const double per_long_row = way_lanes > 0 ? (4 + way_blocks * per_block) / segment_ways : per_row;
  const auto with_long_rows = [&](double long_rows, double per_other_row) {
    return long_rows * per_long_row + (rows - long_rows) * per_other_row;
  };
  // The lengths are unknown. This allows for a fifth of the rows in segments too long for that try.
  if (rows <= 2000 * ends && sums_narrow_rows_plainly(request, work))
    return with_long_rows(std::max(0.2 * rows, way_lanes > 0 ? rows - 256 * ends : 0), 1 + blocks) +
           12 * ends;
  return with_long_rows(std::max(0.0, rows - least_rows_in_ways * ends), per_row) +
         (4 * per_row + 60) * ends;
}

double segment_cycles(const Request& request, const SegmentWork& work, bool along_columns) {
  const Reduction& reduction = request.reduction;
  const Computation& computation = reduction.computation;
  double per_element = 0;
  for (std::size_t i = 0; i < computation.arrays(); ++i) {
    const Type type = computation.type_of_array(i);
    if (along_columns) {
      const i64 stride = work.kept.empty() ? 0 : work.kept[0].strides.at(i);
      per_element += stride == 0 || stride == 1 ? 0 : copying_cycles(stride, type);
    } else if (i == 0 && computation.takes) {
      per_element += 1;
    } else if (const i64 stride = work.reduced.strides.at(i); stride != 1) {
      per_element += copying_cycles(stride, type);
    }
  }
  const auto rows = static_cast<double>(reduction.count);
  const double per_span = span_cycles(request, work, along_columns);
  // Each span of a row that `take` picks comes from afar.
  const double per_span_taken = computation.takes ? 16 * rows : 0;
  return (per_span + per_span_taken) * static_cast<double>(work.spans) +
         per_element * rows * static_cast<double>(work.outputs);
}

/// Rows that `take` picks are as far apart as pages, whatever their stride.
i64 rows_ahead_for(const Computation& computation, const SegmentWork& work, std::size_t array) {
  const i64 row_elements = array == 0 && computation.takes
                               ? work.span_outputs
                               : std::abs(work.reduced.strides.at(array));
  const auto element_bytes = static_cast<i64>(size_of(computation.type_of_array(array)));
  const i64 bytes = computation.takes ? 4 * page_bytes : page_bytes;
  // Single elements take so little time that more of them must be under way.
  const i64 most_taken = work.span_outputs < block_lanes ? kernels::cpu::most_taken_rows_ahead : 32;
  return std::clamp<i64>(bytes / element_bytes / std::max<i64>(row_elements, 1), tile_steps,
                         computation.takes ? most_taken : 256);
}

/// A table that stays in the second-level cache is read soonest with no prefetches, unless it has
/// f16, whose widening takes so many instructions that the processor cannot read far ahead by
/// itself. Wide rows from main memory arrive sooner in that cache, which can await more lines at
/// once than the first.
kernels::cpu::Fetching fetching_for(const Reduction& reduction, const SegmentWork& work) {
  using kernels::cpu::Fetching;
  if (!reduction.computation.takes) return Fetching::near;
  const auto element_bytes = static_cast<i64>(size_of(reduction.computation.input));
  const i64 table_elements = reduction.footprint_of(0).extent();
  if (table_elements < (1 << 20) / element_bytes && reduction.computation.input != Type::f16)
    return Fetching::none;
  const bool is_far = table_elements > (32 << 20) / element_bytes;
  return is_far && work.span_outputs * element_bytes >= 256 ? Fetching::far : Fetching::near;
}

kernels::Walk<kernels::cpu::max_axes> kept_walk(const SegmentWork& work, const auto& axis_for) {
  std::vector<Axis> axes(work.kept.size());
  std::ranges::transform(work.kept, axes.begin(), axis_for);
  return walk_over<kernels::cpu::max_axes>(axes, true);
}

class SegmentSolver final : public Solver {
 public:
  explicit SegmentSolver(const Family& family)
      : family_(family), along_columns_(&family == &segment_columns_family) {}

  [[nodiscard]] std::string_view name() const override { return family_.name; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    const bool needs_wide = reduction.count > max_narrow_index;
    Offer offer;
    for (const bool wide : {false, true}) {
      if (wide ? !needs_wide && !request.search.both_widths : needs_wide) continue;
      const SegmentWork work(reduction, along_columns_, wide);
      Choice choice{.variant = {.family = &family_, .wide = wide},
                    .width = work.span_outputs,
                    .splits = work.best_chunks(),
                    .estimated_us = segment_cycles(request, work, along_columns_) /
                                    request.device.cpu_tuning.cycles_per_us};
      offer.choices.push_back(choice);
      for (const i64 wanted : request.search.limits(wide, reduction.computation).further_splits) {
        choice.splits = work.feasible_chunks(wanted);
        if (choice.splits == wanted && wanted != work.best_chunks())
          offer.choices.push_back(choice);
      }
    }
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Reduction& reduction = request.reduction;
    const SegmentWork work(reduction, along_columns_, choice.variant.wide);
    const i64 slot_pitch = round_up(work.span_outputs, block_lanes);
    kernels::cpu::SegmentGeometry geometry{
        .axis = segments::axis_of(reduction),
        .finishing = segments::finishing_of(reduction),
        .chunks = choice.splits,
        .rows_per_end = work.rows_per_end,
        .joins = 0,
        .slot_pitch = slot_pitch,
        .borders_start = 2 * choice.splits * work.spans * slot_pitch * work.state_size,
        .line_outputs = work.line_outputs,
        .line_pieces = work.line_pieces,
        .span_outputs = work.span_outputs,
        .spans = work.spans,
        .task_spans = work.task_spans,
        .way_lanes = way_lanes_of(reduction.computation, work),
        .outputs = kept_walk(work,
                             [](const LogicalAxis& axis) {
                               return Axis{axis.length, axis.value_stride, false,
                                           axis.index_stride};
                             }),
        .value_stride = work.reduced.value_stride,
        .index_stride = work.reduced.index_stride};
    Schedule schedule;
    schedule.launches.push_back(launch_of(request, choice, work, geometry));
    if (geometry.chunks > 1) {
      geometry.joins = 1;
      schedule.launches.push_back(launch_of(request, choice, work, geometry));
      schedule.workspace_bytes =
          geometry.borders_start + geometry.chunks * i64{sizeof(kernels::cpu::Border)};
    }
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& /*computation*/,
                                              const DeviceInfo& /*device*/) const override {
    return {{.family = &family_}, {.family = &family_, .wide = true}};
  }

 private:
  static Launch launch_of(const Request& request, const Choice& choice, const SegmentWork& work,
                          const kernels::cpu::SegmentGeometry& geometry) {
    const Computation& computation = request.reduction.computation;
    const i64 tasks = ceil_div(geometry.spans, geometry.task_spans) * geometry.chunks;
    Launch launch = cpu_launch(request, choice.variant, tasks, geometry);
    for (std::size_t i = 0; i < computation.arrays(); ++i) {
      const auto seen_by_array = [&](const LogicalAxis& axis) {
        return Axis{axis.length, axis.strides.at(i)};
      };
      append_geometry(launch.geometry, kernels::cpu::SegmentArray{
                                           .end = request.reduction.footprint_of(i).highest + 1,
                                           .row_stride = work.reduced.strides.at(i),
                                           .rows_ahead = rows_ahead_for(computation, work, i),
                                           .fetching = fetching_for(request.reduction, work),
                                           .kept = kept_walk(work, seen_by_array)});
    }
    return launch;
  }

  const Family& family_;
  bool along_columns_;
};

}  // namespace
}  // namespace dynreduce::cpu

std::span<const dynreduce::Solver* const> dynreduce::cpu_segment_solvers() {
  static const cpu::SegmentSolver rows(cpu::segment_rows_family);
  static const cpu::SegmentSolver columns(cpu::segment_columns_family);
  static const std::array<const Solver*, 2> solvers{&rows, &columns};
  return solvers;
}

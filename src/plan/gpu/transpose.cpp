// Wins where few elements make an output and the input is a transposed view. The other kernels
// would then spend their time on writes that each touch a memory sector of their own.
#include <algorithm>

#include "plan/gpu/splits.hpp"
#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

/// For each of a thread's outputs.
constexpr int transpose_loads = 2;

constexpr Family transpose_family =
    gpu_family({"transpose", "gpu/transpose.h", "gpu::TransposeKernel",
                patch_outputs / patch_threads* transpose_loads});

/// A thread holds eight states. Where arithmetic takes the time, scattered writes do no harm.
bool suits_patches(i64 state_bytes, const Effort& effort) {
  return state_bytes <= 16 && effort.per_element <= 20;
}

Variant transpose_variant(const Demands& demands) {
  constexpr i64 abreast = patch_outputs / patch_threads;
  const i64 words = abreast * (1 + transpose_loads * ceil_div(demands.element_bytes, 4));
  return with_register_limit(
      {.family = &transpose_family, .loads = transpose_loads, .wide = demands.wide}, demands, words,
      abreast);
}

/// Kept axes, with their strides in the input and in the outputs.
struct PatchSide {
  void add(const LogicalAxis& axis) {
    append_merged(inputs, {axis.length, axis.stride, false, 0});
    append_merged(outputs, {axis.length, axis.value_stride, false, axis.index_stride});
    length *= axis.length;
  }

  std::vector<Axis> inputs;
  std::vector<Axis> outputs;
  i64 length = 1;
};

/// The outputs as a table: its rows are neighbours in the output, its columns in the input.
struct PatchTable {
  explicit PatchTable(const Job& job) {
    std::vector<LogicalAxis> kept;
    for (const LogicalAxis& axis : job.reduction.axes) {
      if (axis.reduced || axis.length == 1) continue;
      kept.push_back(axis);
      first_offset -= std::min<i64>(0, axis.stride * (axis.length - 1));
    }
    const auto input_order = [](const LogicalAxis& axis) {
      return std::pair(axis.stride == 0, std::abs(axis.stride));
    };
    const auto innermost = input_order(std::ranges::min(kept, {}, input_order));
    std::ranges::sort(kept, {},
                      [](const LogicalAxis& axis) { return std::abs(axis.value_stride); });
    for (auto axis = kept.begin(); axis != kept.end() && rows.length < 64;) {
      if (input_order(*axis) != innermost) {
        rows.add(*axis);
        axis = kept.erase(axis);
      } else if (axis++->length * job.output_bytes >= sector_bytes) {
        break;
      }
    }
    std::ranges::sort(kept, {}, input_order);
    for (const LogicalAxis& axis : kept) columns.add(axis);
  }

  [[nodiscard]] i64 patches(i64 patch_columns) const {
    return ceil_div(columns.length, patch_columns) *
           ceil_div(rows.length, patch_outputs / patch_columns);
  }

  PatchSide rows;
  PatchSide columns;
  i64 first_offset = 0;
};

i64 patch_bytes(const Job& job, i64 columns) {
  return columns * (job.wide ? 16 : 8) + patch_outputs / columns * (columns + 1) * job.state_bytes;
}

Work transpose_work(const Job& job, const PatchTable& table, const Choice& choice) {
  const i64 columns = choice.width;
  constexpr double abreast = real(patch_outputs / patch_threads);
  const Axis& along = table.columns.inputs[0];
  const i64 count = job.reduction.count;
  const double rounds = real(ceil_div(count, transpose_loads));
  const i64 step_bytes =
      std::clamp(std::abs(along.stride) * job.element_bytes, job.element_bytes, 4 * sector_bytes);
  const i64 element_bytes =
      std::clamp(job.layout.axes[0].stride * job.element_bytes, job.element_bytes, sector_bytes);
  const i64 written_bytes = std::min(table.rows.length, patch_outputs / columns) * job.output_bytes;
  // A wave's load takes a turn of the cache for each line that it touches.
  const double per_load = std::max(3 + job.effort.per_element, real(step_bytes));
  return {.blocks = table.patches(columns),
          .threads = patch_threads,
          .shared_bytes = patch_bytes(job, columns),
          .registers = choice.variant.registers,
          .bytes = real(job.reduction.outputs * (count * element_bytes + job.output_bytes)),
          // Wide patches read better, and tall ones write better.
          .segment_bytes =
              real(std::min(along.length, columns) * step_bytes) / job.tuning.patch_segment_divisor,
          .scattered_writes = real(job.reduction.outputs * job.output_bytes) /
                              (job.tuning.patch_segment_divisor * real(written_bytes)),

          .trips = rounds,
          .instructions =
              120 + rounds * (12 + abreast * (transpose_loads * per_load + job.effort.per_tile)),
          .closing_steps = 2 + abreast,
          .closing_instructions = 30 + abreast * (14 + job.effort.per_output)};
}

class TransposeSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "transpose"; }

 private:
  std::string_view propose(const Job& job, Choices& choices) const override {
    constexpr std::string_view in_order = "the outputs are stored in the input's order";
    if (job.layout.output_axes.size() < 2) return in_order;
    if (job.reduction.count == 0 || job.reduction.count > max_chain * transpose_loads) {
      return "it takes from 1 to 128 elements for each output";
    }
    if (!suits_patches(job.state_bytes, job.effort))
      return "the operation is too costly for a patch";
    const PatchTable table(job);
    if (table.rows.length == 1) return in_order;
    if (std::max({table.rows.inputs.size(), table.rows.outputs.size(), table.columns.inputs.size(),
                  table.columns.outputs.size(), axes_of_kind(job.layout.axes, true).size()}) >
        tuned_axes) {
      return too_many_axes;
    }
    Choice choice{.variant = transpose_variant(job), .threads = patch_threads};
    for (choice.width = 16; choice.width <= patch_threads; choice.width *= 2) {
      if (table.patches(choice.width) > job.device.max_blocks) continue;
      choice.estimated_us = estimate_us(transpose_work(job, table, choice), job.device);
      choices.add(choice);
    }
    return {};
  }

  [[nodiscard]] Schedule build(const Job& job, const Choice& choice) const override {
    const PatchTable table(job);
    RisingAxes reduced(axes_of_kind(job.layout.axes, true));
    reduced.offset += table.first_offset;
    const i64 rows = patch_outputs / choice.width;
    // The shorter side goes first, so that patches that share a sector run at about the same time.
    std::vector<Axis> patches{
        {ceil_div(table.columns.length, choice.width), choice.width, false, 0},
        {ceil_div(table.rows.length, rows), 0, false, rows}};
    std::ranges::stable_sort(patches, {}, &Axis::length);
    const auto walk = [&](const std::vector<Axis>& axes) {
      return walk_over<tuned_axes>(axes, job.wide);
    };
    const TransposeGeometry geometry{.input = job.input_range(false, reduced),
                                     .totals = totals_of(job.reduction),
                                     .column_shift = field(log2_up(choice.width)),
                                     .columns = field(table.columns.length),
                                     .rows = field(table.rows.length),
                                     .patches = walk_over<2>(patches, job.wide),
                                     .column_inputs = walk(table.columns.inputs),
                                     .row_inputs = walk(table.rows.inputs),
                                     .reduced = walk(reduced.axes),
                                     .column_outputs = walk(table.columns.outputs),
                                     .row_outputs = walk(table.rows.outputs)};
    return single_launch(job, choice, table.patches(choice.width), patch_bytes(job, choice.width),
                         words_of(geometry));
  }

  [[nodiscard]] std::vector<Variant> variants_for(const Demands& demands) const override {
    if (!suits_patches(demands.state_bytes, demands.effort)) return {};
    return {transpose_variant(demands)};
  }
};

}  // namespace

const Solver& transpose_solver() {
  static const TransposeSolver solver;
  return solver;
}

}  // namespace dynreduce::gpu

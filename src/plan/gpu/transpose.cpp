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
  const i64 words = abreast * (demands.arrays + transpose_loads * demands.slot_words(1, {}));
  return with_register_limit(
      {.family = &transpose_family, .loads = transpose_loads, .wide = demands.wide}, demands, words,
      abreast);
}

/// Kept axes, with their strides in the input and in the outputs.
struct PatchSide {
  void add(const LogicalAxis& axis) {
    append_merged(inputs, {axis.length, axis.stride, false, 0, axis.strides});
    append_merged(outputs, {axis.length, axis.value_stride, false, axis.index_stride});
    length *= axis.length;
  }

  std::vector<Axis> inputs;
  std::vector<Axis> outputs;
  i64 length = 1;
};

/// The outputs as a table: its rows are neighbours in the output, its columns in the input.
struct PatchTable {
  explicit PatchTable(const GpuRequest& request) {
    std::vector<LogicalAxis> kept;
    for (const LogicalAxis& axis : request.reduction.axes) {
      if (axis.reduced || axis.length == 1) continue;
      kept.push_back(axis);
      // The layout starts from the far end of an axis that it has turned round.
      if (axis.stride >= 0) continue;
      for (std::size_t i = 0; i < first_offsets.size(); ++i)
        first_offsets.at(i) -= axis.strides.at(i) * (axis.length - 1);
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
      } else if (axis++->length * request.output_bytes >= sector_bytes) {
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
  PerArray<i64> first_offsets{};
};

i64 patch_bytes(const GpuRequest& request, i64 columns) {
  return columns * (request.wide ? 16 : 8) +
         patch_outputs / columns * (columns + 1) * request.state_bytes;
}

Work transpose_work(const GpuRequest& request, const PatchTable& table, const Choice& choice) {
  const i64 columns = choice.width;
  constexpr double abreast = real(patch_outputs / patch_threads);
  const Axis& along = table.columns.inputs[0];
  const i64 count = request.reduction.count;
  const double rounds = real(ceil_div(count, transpose_loads));
  const i64 step_bytes = std::clamp(std::abs(along.stride) * request.element_bytes,
                                    request.element_bytes, 4 * sector_bytes);
  const i64 element_bytes = std::clamp(request.layout.axes[0].stride * request.element_bytes,
                                       request.element_bytes, sector_bytes);
  const i64 written_bytes =
      std::min(table.rows.length, patch_outputs / columns) * request.output_bytes;
  // A wave's load takes a turn of the cache for each line that it touches.
  const double per_load = std::max(3 + request.effort.per_element, real(step_bytes)) +
                          request.operand_instructions(choice.variant, 0, false);
  return {
      .family = &GpuTuning::transpose,
      .blocks = table.patches(columns),
      .threads = patch_threads,
      .shared_bytes = patch_bytes(request, columns),
      .registers = choice.variant.registers,
      .bytes = real(request.reduction.outputs * (count * element_bytes + request.output_bytes)) *
               request.traffic,
      // Wide patches read better, and tall ones write better.
      .segment_bytes =
          real(std::min(along.length, columns) * step_bytes) / request.tuning.patch_segment_divisor,
      .scattered_writes = real(request.reduction.outputs * request.output_bytes) /
                          (request.tuning.patch_segment_divisor * real(written_bytes)),

      .trips = rounds,
      .instructions =
          120 + rounds * (12 + abreast * (transpose_loads * per_load + request.effort.per_tile)),
      .closing_steps = 2 + abreast,
      .closing_instructions = 30 + abreast * (14 + request.effort.per_output)};
}

class TransposeSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "transpose"; }

 private:
  std::string_view propose(const GpuRequest& request, Choices& choices) const override {
    constexpr std::string_view in_order = "the outputs are stored in the input's order";
    if (request.layout.output_axes.size() < 2) return in_order;
    if (request.reduction.count == 0 || request.reduction.count > max_chain * transpose_loads) {
      return "it takes from 1 to 128 elements for each output";
    }
    if (!suits_patches(request.state_bytes, request.effort))
      return "the operation is too costly for a patch";
    const PatchTable table(request);
    if (table.rows.length == 1) return in_order;
    if (std::max({table.rows.inputs.size(), table.rows.outputs.size(), table.columns.inputs.size(),
                  table.columns.outputs.size(), axes_of_kind(request.layout.axes, true).size()}) >
        tuned_axes) {
      return too_many_axes;
    }
    Choice choice{.variant = transpose_variant(request), .threads = patch_threads};
    for (choice.width = 16; choice.width <= patch_threads; choice.width *= 2) {
      if (table.patches(choice.width) > request.device.max_blocks) continue;
      choice.estimated_us =
          estimate_us(transpose_work(request, table, choice), choice.variant, request);
      choices.add(choice);
    }
    return {};
  }

  [[nodiscard]] double estimate_of(const GpuRequest& request, const Choice& choice) const override {
    return estimate_us(transpose_work(request, PatchTable(request), choice), choice.variant,
                       request);
  }

  [[nodiscard]] Schedule build(const GpuRequest& request, const Choice& choice) const override {
    const PatchTable table(request);
    RisingAxes reduced(axes_of_kind(request.layout.axes, true));
    for (i64 i = 0; i < request.arrays; ++i) reduced.offsets.at(i) += table.first_offsets.at(i);
    reduced.offset += table.first_offsets[0];
    const i64 rows = patch_outputs / choice.width;
    // The shorter side goes first, so that patches that share a sector run at about the same time.
    std::vector<Axis> patches{
        {ceil_div(table.columns.length, choice.width), choice.width, false, 0},
        {ceil_div(table.rows.length, rows), 0, false, rows}};
    std::ranges::stable_sort(patches, {}, &Axis::length);
    const auto walk = [&](const std::vector<Axis>& axes) {
      return walk_over<tuned_axes>(axes, request.wide);
    };
    const TransposeGeometry geometry{.input = request.input_range(false, reduced),
                                     .totals = totals_of(request.reduction),
                                     .column_shift = field(log2_up(choice.width)),
                                     .columns = field(table.columns.length),
                                     .rows = field(table.rows.length),
                                     .patches = walk_over<2>(patches, request.wide),
                                     .column_inputs = walk(table.columns.inputs),
                                     .row_inputs = walk(table.rows.inputs),
                                     .reduced = walk(reduced.axes),
                                     .column_outputs = walk(table.columns.outputs),
                                     .row_outputs = walk(table.rows.outputs)};
    const auto array_of = [&](std::size_t array) {
      return TransposeGeometry::Array{request.input_range(false, reduced, array),
                                      strides_over<tuned_axes>(array, table.columns.inputs),
                                      strides_over<tuned_axes>(array, table.rows.inputs),
                                      strides_over<tuned_axes>(array, reduced.axes)};
    };
    return single_launch(request, choice, table.patches(choice.width),
                         patch_bytes(request, choice.width),
                         request.with_arrays(geometry, array_of));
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

// Wins where the innermost axis is reduced and its runs are long enough to fill several slots.
#include <algorithm>

#include "plan/gpu/splits.hpp"
#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

constexpr Family rows_family = gpu_family({"rows", "gpu/rows.h", "gpu::RowsKernel"});

Variant rows_variant(const Demands& demands, int loads, bool unaligned) {
  const auto vector = static_cast<int>(demands.vector());
  loads = static_cast<int>(std::clamp<i64>(most_round_elements(demands) / vector, 1, loads));
  loads = demands.fitting_loads(loads, vector, demands.readings);
  // Where the caller's pointer is misaligned, aligned runs of small elements are cut from words.
  const i64 cutting = !unaligned && demands.element_bytes < 4 ? 2 : 0;
  const i64 words = loads * (demands.slot_words(vector, demands.readings) + demands.arrays +
                             (unaligned ? 2 : 0)) +
                    vector / 2 + 2 * (demands.arrays - 1) + cutting;
  return with_register_limit({.family = &rows_family,
                              .loads = loads,
                              .vector = vector,
                              .irregular = unaligned,
                              .wide = demands.wide,
                              .readings = demands.readings},
                             demands, words, 1);
}

/// How the runs along the innermost axis are cut into slots.
struct Runs {
  explicit Runs(const GpuRequest& request)
      : inner(request.layout.axes[0]),
        kept(axes_of_kind(request.layout.axes, false)),
        outer(axes_of_kind(std::span(request.layout.axes).subspan(1), true)),
        unaligned(inner.length % request.vector() != 0 ||
                  !strides_divide_by(std::span(request.layout.axes).subspan(1), request.vector())) {
    // Long runs can afford a few idle slots, so that no wave's load straddles a cache line.
    const bool long_runs = inner.length * request.element_bytes >= 32 * cache_line_bytes;
    const i64 unit = !unaligned  ? 1
                     : long_runs ? cache_line_bytes / request.element_bytes
                                 : request.vector();
    alignment_mask = unit - 1;
    slots = round_up(ceil_div(inner.length + alignment_mask, request.vector()),
                     ceil_div(unit, request.vector()));
    slots_per_output = slots * product_of_lengths(outer.axes);
  }

  Axis inner;
  std::vector<Axis> kept;
  RisingAxes outer;
  bool unaligned;
  i64 alignment_mask;
  i64 slots;
  i64 slots_per_output;
};

i64 tiles_per_round(const Variant& variant) {
  return ceil_div(i64{variant.loads} * variant.vector, rows_tile);
}

Unsplit unsplit_rows(const GpuRequest& request, const Runs& runs, const Choice& choice) {
  const i64 round = choice.width * choice.variant.loads;
  return {.blocks = ceil_div(request.reduction.outputs, choice.threads / choice.width),
          .items = runs.slots_per_output,
          .unit = choice.width,
          .most_per_split = max_chain / tiles_per_round(choice.variant) * round,
          .fewest_per_split = 2 * choice.width,
          .cluster_states =
              choice.width == choice.threads ? choice.threads / request.device.wave_width : 0,
          .shared_bytes = team_shared_bytes(request, choice.threads, choice.width)};
}

Work rows_work(const GpuRequest& request, const Runs& runs, const Choice& choice,
               const Unsplit& unsplit) {
  const Variant& variant = choice.variant;
  const i64 share = items_per_split(unsplit.items, choice.splits, unsplit.unit);
  const double rounds = real(ceil_div(share, choice.width * variant.loads));
  const double per_slot =
      6 + 5 * real(std::ssize(runs.outer.axes)) +
      (!runs.unaligned             ? 0
       : request.element_bytes < 4 ? 22
                                   : 18) +
      variant.vector * request.effort.per_element +
      request.operand_instructions(variant, std::ssize(runs.outer.axes), runs.unaligned);
  const i64 run_bytes = runs.inner.length * request.element_bytes;
  const bool adjacent = !runs.kept.empty() && runs.kept[0].stride == runs.inner.length;
  const i64 block_outputs = choice.threads / choice.width;
  const i64 team_bytes = slot_bytes * std::min<i64>(choice.width, request.device.wave_width);
  Work work{
      .family = &GpuTuning::rows,
      .team = choice.width,
      .blocks = unsplit.blocks,
      .threads = choice.threads,
      .shared_bytes = unsplit.shared_bytes,
      .registers = variant.registers,
      .bytes = real(request.input_bytes()),
      .segment_bytes = real(std::min(team_bytes, run_bytes)),
      .stretch_bytes = real(
          std::min(run_bytes * (adjacent ? block_outputs : 1), share * slot_bytes * block_outputs)),
      .misaligned = runs.unaligned,
      .trips = rounds,
      .instructions = 40 + rounds * (8 + variant.loads * per_slot +
                                     real(tiles_per_round(variant)) * request.effort.per_tile),
      .cache_lines = rounds * variant.loads * lines_per_load(request, choice.width, slot_bytes)};
  add_team_closing(request, choice.width, work);
  return work;
}

class RowsSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "rows"; }

 private:
  std::string_view propose(const GpuRequest& request, Choices& choices) const override {
    const std::vector<Axis>& axes = request.layout.axes;
    if (axes.empty() || !axes[0].reduced || axes[0].stride != 1 || request.reduction.count == 0) {
      return "the innermost axis is not both reduced and contiguous";
    }
    if (axes[0].position_stride != 0 && axes[0].position_stride != 1) {
      return "positions do not count up along the innermost axis";
    }
    if (std::ranges::count(request.readings, Reading::gathered) > 0) {
      return "an array is neither contiguous nor broadcast along the innermost axis";
    }
    const Runs runs(request);
    if (std::max(runs.kept.size(), runs.outer.axes.size()) > tuned_axes ||
        !outputs_fit_tuned_kernels(request.layout)) {
      return too_many_axes;
    }
    if (!request.wide && runs.slots_per_output * request.vector() >= max_narrow_index) {
      return "its runs are too short for so many of them";
    }
    const i64 widest = std::min(max_threads, power_of_two_above(runs.slots_per_output));
    const i64 narrowest = std::max<i64>(1, widest / request.limits.team_range);
    for (const int loads : {4, 8}) {
      const Variant variant = rows_variant(request, loads, runs.unaligned);
      if (loads > 4 && variant == rows_variant(request, 4, runs.unaligned) && request.arrays > 1)
        continue;
      for (i64 lanes = widest; lanes >= narrowest; lanes /= 2) {
        if (loads > 4 && runs.slots_per_output <= 4 * lanes) continue;
        const std::size_t first = choices.size();
        for (const i64 threads : {256, 128}) {
          if (threads < lanes || choices.outclass_since(first)) continue;
          weigh(request, runs, {.variant = variant, .threads = threads, .width = lanes}, choices);
        }
      }
    }
    return {};
  }

  static void weigh(const GpuRequest& request, const Runs& runs, Choice choice, Choices& choices) {
    const Unsplit unsplit = unsplit_rows(request, runs, choice);
    if (unsplit.blocks > request.device.max_blocks) return;
    const bool may_split =
        choice.width >= std::min(choice.threads, request.limits.split_team_threads);
    const auto work_of = [&](const Choice& split) {
      return rows_work(request, runs, split, unsplit);
    };
    if (may_split) {
      weigh_splits(request, unsplit, choice, work_of, choices);
    } else if (unsplit.items <= unsplit.most_per_split) {
      choice.estimated_us = estimate_with_join(request, work_of(choice), choice, 0);
      choices.add(choice);
    }
  }

  [[nodiscard]] double estimate_of(const GpuRequest& request, const Choice& choice) const override {
    const Runs runs(request);
    const Unsplit unsplit = unsplit_rows(request, runs, choice);
    return estimate_with_join(request, rows_work(request, runs, choice, unsplit), choice,
                              unsplit.cluster_states);
  }

  [[nodiscard]] Schedule build(const GpuRequest& request, const Choice& choice) const override {
    const Runs runs(request);
    const Unsplit unsplit = unsplit_rows(request, runs, choice);
    std::vector<Axis> slots{runs.inner.in_steps_of(request.vector(), runs.slots)};
    slots.insert(slots.end(), runs.outer.axes.begin(), runs.outer.axes.end());
    std::vector<Axis> positions = slots;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      positions[i].stride = slots[i].position_stride;
      slots[i].position_stride = i == 0 ? request.vector() : 0;
    }
    auto joined = join<tuned_axes>(request, choice, unsplit);
    const RowsGeometry geometry{.input = request.input_range(!runs.unaligned, runs.outer),
                                .teams = teams_of(request, choice, unsplit),
                                .outlet = joined.outlet,
                                .run_length = field(runs.inner.length),
                                .alignment_mask = field(runs.alignment_mask),
                                .outputs = walk_over<tuned_axes>(runs.kept, request.wide),
                                .slots = walk_over<tuned_axes + 1>(slots, request.wide),
                                .map = joined.map,
                                .positions = walk_over<tuned_axes + 1>(positions, request.wide)};
    const auto array_of = [&](std::size_t array) {
      return RowsGeometry::Array{
          request.input_range(!runs.unaligned && request.keeps_slots_whole(array, request.vector()),
                              runs.outer, array),
          strides_over<tuned_axes>(array, runs.kept), strides_over<tuned_axes + 1>(array, slots)};
    };
    return std::move(joined).after(request.signature(choice.variant),
                                   request.with_arrays(geometry, array_of));
  }

  [[nodiscard]] std::vector<Variant> variants_for(const Demands& demands) const override {
    if (std::ranges::max(demands.readings) > Reading::constant) return {};
    std::vector<Variant> variants{merge_variant<tuned_axes>(demands.wide)};
    for (const int loads : {4, 8}) {
      for (const bool unaligned : {false, true}) {
        variants.push_back(rows_variant(demands, loads, unaligned));
      }
    }
    return variants;
  }
};

}  // namespace

const Solver& rows_solver() {
  static const RowsSolver solver;
  return solver;
}

}  // namespace dynreduce::gpu

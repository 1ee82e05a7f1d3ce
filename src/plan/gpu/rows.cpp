// Wins where the innermost axis is reduced and its runs are long enough to fill several slots.
#include <algorithm>

#include "plan/gpu/splits.hpp"
#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

constexpr Family rows_family = gpu_family({"rows", "gpu/rows.h", "gpu::RowsKernel"});

constexpr i64 cache_line_bytes = 128;

Variant rows_variant(const Demands& demands, int loads, bool ragged) {
  const auto vector = static_cast<int>(demands.vector());
  loads = static_cast<int>(std::clamp<i64>(most_round_elements(demands) / vector, 1, loads));
  const i64 words = loads * (ragged ? 7 : 5) + vector / 2;
  return with_register_limit({&rows_family, loads, vector, ragged, demands.wide}, demands, words,
                             1);
}

/// How the runs along the innermost axis are cut into slots.
struct Runs {
  explicit Runs(const Job& job)
      : inner(job.layout.axes[0]),
        kept(axes_of_kind(job.layout.axes, false)),
        outer(axes_of_kind(std::span(job.layout.axes).subspan(1), true)),
        ragged(inner.length % job.vector() != 0 ||
               !strides_divide_by(std::span(job.layout.axes).subspan(1), job.vector())) {
    // Long runs can afford a few idle slots, so that no wave's load straddles a cache line.
    const bool long_runs = inner.length * job.element_bytes >= 32 * cache_line_bytes;
    const i64 unit = !ragged ? 1 : long_runs ? cache_line_bytes / job.element_bytes : job.vector();
    alignment_mask = unit - 1;
    slots = round_up(ceil_div(inner.length + alignment_mask, job.vector()),
                     ceil_div(unit, job.vector()));
    slots_per_output = slots * product_of_lengths(outer.axes);
  }

  Axis inner;
  std::vector<Axis> kept;
  RisingAxes outer;
  bool ragged;
  i64 alignment_mask;
  i64 slots;
  i64 slots_per_output;
};

i64 tiles_per_round(const Variant& variant) {
  return ceil_div(i64{variant.loads} * variant.vector, rows_tile);
}

Unsplit unsplit_rows(const Job& job, const Runs& runs, const Choice& choice) {
  const i64 round = choice.width * choice.variant.loads;
  return {
      .blocks = ceil_div(job.reduction.outputs, choice.threads / choice.width),
      .items = runs.slots_per_output,
      .unit = choice.width,
      .most_per_split = max_chain / tiles_per_round(choice.variant) * round,
      .fewest_per_split = 2 * choice.width,
      .cluster_states = choice.width == choice.threads ? choice.threads / job.device.wave_width : 0,
      .shared_bytes = team_shared_bytes(job, choice.threads, choice.width)};
}

Work rows_work(const Job& job, const Runs& runs, const Choice& choice, const Unsplit& unsplit) {
  const Variant& variant = choice.variant;
  const i64 share = items_per_split(unsplit.items, choice.splits, unsplit.unit);
  const double rounds = real(ceil_div(share, choice.width * variant.loads));
  const double per_slot = 6 + 5 * real(std::ssize(runs.outer.axes)) +
                          (!runs.ragged            ? 0
                           : job.element_bytes < 4 ? 22
                                                   : 18) +
                          variant.vector * job.effort.per_element;
  const i64 run_bytes = runs.inner.length * job.element_bytes;
  const bool adjacent = !runs.kept.empty() && runs.kept[0].stride == runs.inner.length;
  const i64 block_outputs = choice.threads / choice.width;
  Work work{.blocks = unsplit.blocks,
            .threads = choice.threads,
            .shared_bytes = unsplit.shared_bytes,
            .registers = variant.registers,
            .bytes = real(job.input_bytes()),
            .segment_bytes = real(slot_bytes * std::min<i64>(choice.width, job.device.wave_width)),
            .stretch_bytes = real(std::min(run_bytes * (adjacent ? block_outputs : 1),
                                           share * slot_bytes * block_outputs)),
            .misaligned = runs.ragged,
            .trips = rounds,
            .instructions = 40 + rounds * (8 + variant.loads * per_slot +
                                           real(tiles_per_round(variant)) * job.effort.per_tile)};
  // The pieces that narrow teams read of ragged runs straddle sectors.
  if (runs.ragged && choice.width < 16) work.surcharge = job.tuning.narrow_ragged_rows_surcharge;
  add_team_closing(job, choice.width, work);
  return work;
}

class RowsSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "rows"; }

 private:
  std::string_view propose(const Job& job, Choices& choices) const override {
    const std::vector<Axis>& axes = job.layout.axes;
    if (axes.empty() || !axes[0].reduced || axes[0].stride != 1 || job.reduction.count == 0) {
      return "the innermost axis is not both reduced and contiguous";
    }
    if (axes[0].position_stride != 0 && axes[0].position_stride != 1) {
      return "positions do not count up along the innermost axis";
    }
    const Runs runs(job);
    if (std::max(runs.kept.size(), runs.outer.axes.size()) > tuned_axes ||
        !outputs_fit_tuned_kernels(job.layout)) {
      return too_many_axes;
    }
    if (!job.wide && runs.slots_per_output * job.vector() >= max_narrow_index) {
      return "its runs are too short for so many of them";
    }
    const i64 widest = std::min(max_threads, power_of_two_above(runs.slots_per_output));
    const i64 narrowest = std::max<i64>(1, widest / job.limits.team_range);
    for (const int loads : {4, 8}) {
      const Variant variant = rows_variant(job, loads, runs.ragged);
      for (i64 lanes = widest; lanes >= narrowest; lanes /= 2) {
        if (loads > 4 && runs.slots_per_output <= 4 * lanes) continue;
        const std::size_t first = choices.size();
        for (const i64 threads : {256, 128}) {
          if (threads < lanes || choices.outclass_since(first)) continue;
          weigh(job, runs, {.variant = variant, .threads = threads, .width = lanes}, choices);
        }
      }
    }
    return {};
  }

  static void weigh(const Job& job, const Runs& runs, Choice choice, Choices& choices) {
    const Unsplit unsplit = unsplit_rows(job, runs, choice);
    if (unsplit.blocks > job.device.max_blocks) return;
    const bool may_split = choice.width >= std::min(choice.threads, job.limits.split_team_threads);
    const auto work_of = [&](const Choice& split) { return rows_work(job, runs, split, unsplit); };
    if (may_split) {
      weigh_splits(job, unsplit, choice, work_of, choices);
    } else if (unsplit.items <= unsplit.most_per_split) {
      choice.estimated_us = estimate_with_join(job, work_of(choice), choice, 0);
      choices.add(choice);
    }
  }

  [[nodiscard]] Schedule build(const Job& job, const Choice& choice) const override {
    const Runs runs(job);
    const Unsplit unsplit = unsplit_rows(job, runs, choice);
    std::vector<Axis> slots{
        {runs.slots, job.vector(), true, job.vector() * runs.inner.position_stride}};
    slots.insert(slots.end(), runs.outer.axes.begin(), runs.outer.axes.end());
    auto joined = join<tuned_axes>(job, choice, unsplit);
    const RowsGeometry geometry{.input = job.input_range(!runs.ragged, runs.outer),
                                .teams = teams_of(job, choice, unsplit),
                                .outlet = joined.outlet,
                                .run_length = field(runs.inner.length),
                                .alignment_mask = field(runs.alignment_mask),
                                .run_slots = field(runs.slots),
                                .run_slots_divisor = divisor_of(runs.slots, job.wide),
                                .outputs = walk_over<tuned_axes>(runs.kept, job.wide),
                                .slots = walk_over<tuned_axes + 1>(slots, job.wide),
                                .map = joined.map};
    return std::move(joined).after(job.signature(choice.variant), geometry);
  }

  [[nodiscard]] std::vector<Variant> variants_for(const Demands& demands) const override {
    std::vector<Variant> variants{merge_variant<tuned_axes>(demands.wide)};
    for (const int loads : {4, 8}) {
      for (const bool ragged : {false, true}) {
        variants.push_back(rows_variant(demands, loads, ragged));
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

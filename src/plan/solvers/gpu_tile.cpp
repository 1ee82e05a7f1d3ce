// Wins where an outer axis is reduced and the innermost one is kept, short or strided.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "plan/solvers/gpu_spans.hpp"
#include "plan/solvers/gpu_splits.hpp"
#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

constexpr Family tile_family{"tile", "gpu/tile.h", "gpu::TileKernel"};

/// A thread holds a state for each element of its slot, so large states make the slot narrower.
/// Reproducible sums and several operations at once also need many registers to add a tile.
i64 max_thread_state_bytes(const Computation& computation, i64 state_bytes) {
  const bool costly =
      (computation.reproducible || computation.operations.size() > 1) && state_bytes > 16;
  return costly ? std::min<i64>(256, 4 * state_bytes) : 256;
}

Variant tile_variant(const Computation& computation, int loads, bool wide) {
  const auto element_bytes = static_cast<i64>(size_of(computation.input));
  const i64 bytes = state_bytes(computation, wide);
  const i64 fitting = power_of_two_below(max_thread_state_bytes(computation, bytes) / bytes);
  const i64 vector = std::clamp(fitting, ceil_div(4, element_bytes), slot_bytes / element_bytes);
  return with_register_limit(
      {&tile_family, loads, static_cast<int>(vector), false, wide}, computation,
      (2 + vector * element_bytes / 4) * loads + (loads > 4 ? vector * 5 / 8 : 0), vector);
}

/// Narrows the widest cut, if need be, so that spans are aligned, and are equal or leave no tail.
Cut tile_cut(const Job& job, i64 vector, i64 slots) {
  Cut cut = widest_cut(job.layout, slots * vector);
  // A tail is told from the rest of its span by its width, which overlapping rows would defeat.
  if (cut.axis.reduced && cut.axis.stride < cut.item_width) cut.count = 1;
  if (cut.count == 1) return cut;
  const auto aligning = [&](i64 elements) {
    return elements / std::gcd(cut.axis.stride, elements);
  };
  i64 unit = aligning(8 * vector);
  if (2 * unit > cut.count || cut.axis.reduced) unit = aligning(vector);
  if (unit > cut.count) unit = 1;
  cut.count = round_down(cut.count, unit);
  if (!cut.axis.reduced) {
    cut.count = round_up(ceil_div(cut.axis.length, cut.spans_per_line()), unit);
    return cut;
  }
  for (i64 count = cut.count, tries = 4; tries > 0 && 4 * count >= 3 * cut.count;
       count -= unit, --tries) {
    if (cut.axis.length % count == 0) {
      cut.count = count;
      break;
    }
  }
  return cut;
}

/// A cut, and the steps that its spans take. A choice's width is the slots that it was cut for.
struct Tiling {
  Tiling(const Job& job, i64 vector_elements, i64 most_slots)
      : vector(vector_elements),
        asked_slots(most_slots),
        cut(tile_cut(job, vector, asked_slots)),
        slots(ceil_div(cut.width(), vector)),
        blocks(cut.blocks(job)) {
    const std::span<const Axis> beyond = axes_beyond(job.layout, cut);
    for (const Axis& axis : beyond) {
      if (axis.reduced) steps *= axis.length, ++step_axes;
    }
    if (cut.axis.reduced) {
      if (cut.axis.length % cut.count != 0) tail_steps = steps;
      steps *= cut.axis.length / cut.count;
      ++step_axes;
    }
    const auto aligned_to = [&](i64 unit) {
      return strides_divide_by(beyond, unit) && cut.count * cut.axis.stride % unit == 0;
    };
    whole_slots = aligned_to(vector) && cut.width() % vector == 0 &&
                  (cut.axis.reduced || cut.width_of(cut.axis.length) % vector == 0);
    whole_sectors = aligned_to(32 / job.element_bytes);
  }

  [[nodiscard]] i64 depth_with(i64 threads) const { return std::min(threads / slots, steps); }

  i64 vector;
  i64 asked_slots;
  Cut cut;
  i64 slots;
  i64 blocks;
  i64 steps = 1;
  i64 step_axes = 0;
  i64 tail_steps = 0;
  bool whole_slots;
  bool whole_sectors;
};

/// How a block's states are laid out in shared memory and folded.
struct Folding {
  Folding(const Job& job, const Tiling& tiling, const Choice& choice)
      : items(tiling.cut.reduced() * choice.depth), pitch(tiling.slots * tiling.vector) {
    const i64 idle = power_of_two_below(choice.threads / tiling.cut.outputs());
    const i64 needed = power_of_two_above(ceil_div(items, 16 * fold_batch));
    lanes = std::min({std::max(idle, needed), power_of_two_above(ceil_div(items, fold_batch)),
                      i64{job.device.wave_width}});
    // Lanes that read down the layers would otherwise meet in one bank.
    if (lanes > 1 && tiling.cut.reduced() == 1 && pitch % 16 == 0) pitch += round_up(32 / lanes, 4);
    shared_bytes = choice.depth * pitch * job.state_bytes;
  }

  i64 items;
  i64 pitch;
  i64 lanes;
  i64 shared_bytes;
};

bool has_costly_tiles(const Job& job) { return job.effort.per_tile >= 24; }

bool has_dense_outputs(const Job& job, const Tiling& tiling, const Choice& choice) {
  const Cut& cut = tiling.cut;
  const Axis& inner = job.layout.axes[0];
  return choice.depth == 1 && choice.splits == 1 && !inner.reduced && inner.stride == 1 &&
         (cut.inner_axes == 0 || (cut.inner_axes == 1 && cut.count == 1)) &&
         job.layout.packed_output();
}

/// Whether threads write their own outputs. Wider ones would be written too far apart.
bool has_aligned_outputs(const Job& job, const Tiling& tiling, const Choice& choice) {
  return has_dense_outputs(job, tiling, choice) && job.layout.axes[0].length % tiling.vector == 0 &&
         tiling.cut.outputs() % tiling.vector == 0 &&
         tiling.vector * job.output_bytes <= 4 * slot_bytes;
}

Unsplit unsplit_tile(const Tiling& tiling, const Folding& folding, const Choice& choice) {
  // A thread adds each of its tails as a tile of its own.
  const i64 tiles_per_round = 1 + ceil_div(choice.variant.loads * tiling.tail_steps, tiling.steps);
  const i64 rounds = tiling.tail_steps <= 1 ? max_chain : max_chain / tiles_per_round;
  return {.blocks = tiling.blocks,
          .items = tiling.steps,
          .unit = choice.depth,
          .most_per_split = rounds * choice.variant.loads * choice.depth,
          .fewest_per_split = 3 * choice.depth,
          .cluster_outputs = tiling.cut.outputs(),
          .shared_bytes = folding.shared_bytes};
}

Work tile_work(const Job& job, const Tiling& tiling, const Folding& folding, const Choice& choice) {
  const Cut& cut = tiling.cut;
  const int loads = choice.variant.loads;
  const double vector = real(tiling.vector);
  const i64 share = items_per_split(tiling.steps, choice.splits, choice.depth);
  const double rounds = real(ceil_div(share, choice.depth * loads));
  const double tails = real(ceil_div(tiling.tail_steps, choice.depth * choice.splits));
  const double per_slot = 6 + 5 * real(std::max<i64>(0, tiling.step_axes - 1)) +
                          (tiling.whole_slots      ? 0
                           : job.element_bytes < 4 ? 24
                                                   : 10) +
                          vector * job.effort.per_element;
  const double span_bytes = real(cut.width() * job.element_bytes);
  const bool steps_adjoin = cut.axis.reduced && cut.axis.stride <= 2 * cut.item_width;
  Work work{.blocks = tiling.blocks,
            .threads = choice.threads,
            .shared_bytes = folding.shared_bytes,
            .registers = choice.variant.registers,
            .bytes = real(job.reduction.outputs * job.reduction.count) /
                     real(cut.outputs() * cut.reduced()) * span_bytes,
            .segment_bytes = steps_adjoin ? 512 : std::min(512.0, span_bytes),
            .stretch_bytes =
                span_bytes * real(steps_adjoin ? std::min(share, cut.axis.length / cut.count) : 1),
            .misaligned = !tiling.whole_sectors && !(steps_adjoin && tiling.step_axes == 1),
            .trips = rounds + tails,
            .instructions = 60 + rounds * (8 + loads * per_slot + vector * job.effort.per_tile) +
                            tails * vector * (4 + job.effort.per_element + job.effort.per_tile)};
  if (has_dense_outputs(job, tiling, choice)) {
    const bool aligned = has_aligned_outputs(job, tiling, choice);
    work.closing_steps = aligned ? 0 : 2 + vector;
    work.closing_instructions = 10 + vector * (job.effort.per_output + (aligned ? 0 : 8));
    return work;
  }
  Work team;
  add_team_closing(job, folding.lanes, team);
  const i64 folders = round_up(cut.outputs() * folding.lanes, job.device.wave_width);
  const double batches = real(ceil_div(folding.items, folding.lanes * fold_batch));
  const double per_item = 6 + real(job.state_bytes) / 2 + job.effort.per_merge;
  work.closing_steps =
      2 + real(ceil_div(folders, choice.threads)) * (2 * batches + team.closing_steps);
  work.closing_instructions =
      30 + real(folders) / real(choice.threads) *
               (10 + batches * fold_batch * per_item + team.closing_instructions);
  return work;
}

class TileSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "tile"; }

 private:
  std::string_view propose(const Job& job, std::vector<Choice>& choices) const override {
    const std::vector<Axis>& axes = job.layout.axes;
    if (job.reduction.count < 2) return "there is nothing to step along";
    if (axes[0].stride == 0 || axes[0].stride * job.element_bytes > 4 * slot_bytes) {
      return "the innermost elements are not near one another";
    }
    if (!outputs_fit_tuned_kernels(job.layout)) return too_many_axes;
    const Computation& computation = job.reduction.computation;
    const std::array variants{tile_variant(computation, 4, job.wide),
                              tile_variant(computation, 8, job.wide)};
    // Weighing every block shape with every width would take too long, so one shape picks the
    // widths.
    const Variant& usual =
        variants[variants[1].registers <= (has_costly_tiles(job) ? 128 : 80) ? 1 : 0];
    std::vector<std::pair<double, Tiling>> ranked;
    for (const Tiling& tiling : tilings_of(job, usual.vector)) {
      const auto first = std::ssize(choices);
      weigh(job, tiling, usual, usual_threads(job, tiling), choices);
      const auto own = std::span(choices).subspan(first);
      if (!own.empty())
        ranked.emplace_back(std::ranges::min(own, {}, &Choice::estimated_us).estimated_us, tiling);
    }
    std::ranges::sort(ranked, {}, &std::pair<double, Tiling>::first);
    for (const auto& [estimate, tiling] :
         std::span(ranked).first(std::min(ranked.size(), job.exhaustive   ? ranked.size()
                                                         : job.is_large() ? 1
                                                                          : 2))) {
      for (const i64 threads : {64, 128, 256}) {
        if (threads > 64 && tiling.depth_with(threads) == tiling.depth_with(threads / 2)) continue;
        if (threads > usual_threads(job, tiling) && has_costly_tiles(job) && job.is_large())
          continue;
        // The smallest blocks pay only where they take their steps in a few rounds.
        if (threads == 64 && !job.exhaustive && tiling.steps > 64 * tiling.depth_with(threads))
          continue;
        const bool usual_depth =
            tiling.depth_with(threads) == tiling.depth_with(usual_threads(job, tiling));
        for (const Variant& variant : variants) {
          const bool idle_loads =
              variant.loads > 4 && tiling.steps <= 4 * tiling.depth_with(threads);
          if (!idle_loads && !(usual_depth && variant == usual))
            weigh(job, tiling, variant, threads, choices);
        }
      }
    }
    return {};
  }

  static std::vector<Tiling> tilings_of(const Job& job, i64 vector) {
    // 42 and 85 nearly fill a block in three or six layers.
    constexpr std::array widths{4, 8, 16, 32, 42, 64, 85, 128, 256};
    std::vector<Tiling> tilings;
    tilings.reserve(widths.size());
    // Along one long run all widths read alike, and the rows solver usually wins anyway.
    const Axis& inner = job.layout.axes[0];
    const bool long_run =
        !job.exhaustive && inner.reduced && inner.length > 4 * max_threads * vector;
    for (const i64 slots : widths) {
      if (long_run && slots != 32 && slots != max_threads) continue;
      const Tiling tiling(job, vector, slots);
      const bool is_new = tilings.empty() || tilings.back().cut.width() != tiling.cut.width();
      if (is_new && walks_fit(job.layout, tiling.cut, 1) &&
          tiling.blocks <= job.device.max_blocks) {
        tilings.push_back(tiling);
      }
    }
    return tilings;
  }

  /// The largest block whose states fit in shared memory, with room to spare for padding.
  static i64 usual_threads(const Job& job, const Tiling& tiling) {
    const i64 fitting =
        job.device.shared_bytes_per_block * 3 / 4 / (tiling.vector * job.state_bytes);
    // Threads that compute long between loads need several small blocks to take turns.
    const bool small = has_costly_tiles(job) && tiling.slots <= max_threads / 2;
    return std::clamp<i64>(power_of_two_below(fitting), 64, small ? max_threads / 2 : max_threads);
  }

  static void weigh(const Job& job, const Tiling& tiling, const Variant& variant, i64 threads,
                    std::vector<Choice>& choices) {
    const i64 depth = tiling.depth_with(threads);
    if (depth == 0) return;
    const Choice choice{.variant = variant,
                        .threads = round_up(depth * tiling.slots, job.device.wave_width),
                        .width = tiling.asked_slots,
                        .depth = depth};
    const Folding folding(job, tiling, choice);
    if (folding.shared_bytes > job.device.shared_bytes_per_block) return;
    weigh_splits(
        job, unsplit_tile(tiling, folding, choice), choice,
        [&](const Choice& split) { return tile_work(job, tiling, folding, split); }, choices);
  }

  [[nodiscard]] Schedule build(const Job& job, const Choice& choice) const override {
    const Tiling tiling(job, choice.variant.vector, choice.width);
    const Folding folding(job, tiling, choice);
    const Cut& cut = tiling.cut;
    const std::vector<Axis> outer = axes_of_kind(axes_beyond(job.layout, cut), true);
    std::vector<Axis> steps;
    if (cut.axis.reduced) {
      append_merged(steps, {cut.axis.length / cut.count, cut.count * cut.axis.stride, true,
                            cut.count * cut.axis.position_stride});
    }
    for (const Axis& axis : outer) append_merged(steps, axis);
    const RisingAxes rising(std::move(steps));
    std::vector<Axis> folded = axes_within(job.layout, cut, true);
    append_merged(folded, {choice.depth, folding.pitch, true, 0});

    const i64 tail_start = round_down(cut.axis.length, cut.count);
    auto joined = join<tuned_axes>(job, choice, unsplit_tile(tiling, folding, choice));
    const TileGeometry geometry{
        .input = job.input_range(tiling.whole_slots, rising),
        .width = field(tiling.slots),
        .width_divisor = divisor_of(tiling.slots, job.wide),
        .depth = field(choice.depth),
        .steps = field(tiling.steps),
        .steps_per_split = field(items_per_split(tiling.steps, choice.splits, choice.depth)),
        .dense_outputs = has_dense_outputs(job, tiling, choice),
        .aligned_outputs = has_aligned_outputs(job, tiling, choice),
        .pitch = field(folding.pitch),
        .tail_steps = field(tiling.tail_steps),
        .tail_width =
            field(tiling.tail_steps == 0 ? 0 : cut.width_of(cut.axis.length - tail_start)),
        .tail_offset = tail_start * cut.axis.stride,
        .tail_position = job.layout.first_position + tail_start * cut.axis.position_stride,
        .spans = spans_of(job, cut),
        .step_walk = walk_over<tuned_axes>(rising.axes, job.wide),
        .fold = {.lane_shift = field(log2_up(folding.lanes)),
                 .items = field(folding.items),
                 .outputs = walk_over<tuned_axes>(axes_within(job.layout, cut, false), job.wide),
                 .reduced = walk_over<tuned_axes>(folded, job.wide)},
        .outlet = joined.outlet,
        .tail_walk = walk_over<tuned_axes>(outer, job.wide)};
    return std::move(joined).after(job.signature(choice.variant), geometry);
  }

  [[nodiscard]] std::vector<Variant> variants_of_width(const Computation& computation,
                                                       bool wide) const override {
    return {tile_variant(computation, 4, wide), tile_variant(computation, 8, wide),
            merge_variant<tuned_axes>(wide)};
  }
};

}  // namespace

const Solver& tile_solver() {
  static const TileSolver solver;
  return solver;
}

}  // namespace dynreduce::gpu

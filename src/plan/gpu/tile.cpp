// Wins where an outer axis is reduced and the innermost one is kept, short or strided.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "plan/gpu/splits.hpp"
#include "plan/gpu/tiling.hpp"
#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

constexpr Family tile_family = gpu_family({"tile", "gpu/tile.h", "gpu::TileKernel"});

/// A thread holds a state for each element of its slot, so large or costly ones make the slot
/// narrower.
i64 most_thread_states(const Demands& demands) {
  const i64 fitting = power_of_two_below(256 / demands.state_bytes);
  if (demands.compound && demands.state_bytes > 16) return std::min<i64>(4, fitting);
  const bool long_merges = !demands.compound && demands.effort.per_merge >= 10;
  return std::min<i64>(long_merges ? 8 : 16, fitting);
}

/// Where each tile has a high price, small elements do better in few states with long tiles. AMD
/// has too few scalar registers for the conditions of so many loads.
bool takes_long_tiles(const Demands& demands) {
  return demands.cheap_spills && demands.arrays == 1 && demands.element_bytes == 2 &&
         !demands.compound && demands.effort.per_tile >= 24 && most_round_elements(demands) >= 64;
}

/// The elements in a slot. With operands, half as many may be faster: a thread then has fewer
/// states, and what its wave gathers with one load lies closer together.
std::vector<i64> tile_vectors(const Demands& demands) {
  if (takes_long_tiles(demands)) return {4};
  const i64 most =
      std::clamp(std::min(most_thread_states(demands), most_round_elements(demands) / 8),
                 ceil_div(4, demands.element_bytes), demands.vector());
  if (demands.arrays == 1 || most <= 4) return {most};
  return {most, most / 2};
}

Variant tile_variant(const Demands& demands, int loads, i64 vector, const Readings& readings) {
  const i64 elements = most_round_elements(demands);
  if (loads * vector > elements) loads = 4;
  if (takes_long_tiles(demands)) loads *= 2;
  loads = demands.fitting_loads(loads, vector, readings);
  // A fixed array takes its elements, and for the tails their offsets.
  const i64 gaps = (std::ranges::count(readings, Reading::gathered) +
                    2 * std::ranges::count(readings, Reading::fixed)) *
                   vector;
  return with_register_limit({.family = &tile_family,
                              .loads = loads,
                              .vector = static_cast<int>(vector),
                              .wide = demands.wide,
                              .readings = readings},
                             demands,
                             (1 + demands.arrays + demands.slot_words(vector, readings)) * loads +
                                 (loads > 4 ? vector * 5 / 8 : 0) + gaps,
                             vector);
}

bool has_costly_tiles(const GpuRequest& request) { return request.effort.per_tile >= 24; }

/// Those with few loads and with many.
class Variants {
 public:
  Variants(const GpuRequest& request, const Tiling& tiling)
      : both_{tile_variant(request, 4, tiling.vector, tiling.readings),
              tile_variant(request, 8, tiling.vector, tiling.readings)},
        usual_(both_[1].registers <= (has_costly_tiles(request) ? 128 : 80) ? 1 : 0) {}

  [[nodiscard]] std::span<const Variant> all() const {
    return std::span(both_).first(both_[0] == both_[1] ? 1 : 2);
  }
  [[nodiscard]] const Variant& usual() const { return both_.at(usual_); }

 private:
  std::array<Variant, 2> both_;
  std::size_t usual_;
};

Unsplit unsplit_tile(const Tiling& tiling, const Folding& folding, const Choice& choice) {
  // A thread adds each of its tails as a tile of its own.
  const i64 tiles_per_round = 1 + ceil_div(choice.variant.loads * tiling.tail_steps, tiling.steps);
  const i64 rounds = tiling.tail_steps <= 1 ? max_chain : max_chain / tiles_per_round;
  return {.blocks = tiling.blocks,
          .items = tiling.steps,
          .unit = choice.depth,
          .most_per_split = rounds * choice.variant.loads * choice.depth,
          .fewest_per_split = 3 * choice.depth,
          .cluster_states = tiling.cut.outputs(),
          .shared_bytes = folding.shared_bytes,
          .inbox_offset = round_up(folding.shared_bytes, slot_bytes)};
}

/// The work of a block shape, with what does not depend on its splits worked out once.
class TileWork {
 public:
  TileWork(const GpuRequest& request, const Tiling& tiling, const Folding& folding,
           const Choice& choice)
      : request_(request),
        tiling_(tiling),
        span_bytes_(real(tiling.cut.width() * request.element_bytes)),
        adjoining_steps_(tiling.steps_adjoin ? tiling.cut.axis.length / tiling.cut.count : 1),
        dense_(has_dense_outputs(request, tiling, choice)) {
    const Cut& cut = tiling.cut;
    const double vector = real(tiling.vector);
    const GpuTuning& tuning = request.tuning;
    // Small elements must also be cut out of their words.
    const double misaligned =
        tuning.misaligned_tile_instructions + (request.element_bytes < 4 ? 14 : 0);
    const i64 outer_axes = std::max<i64>(0, tiling.step_axes - 1);
    const double per_slot =
        6 + 5 * real(outer_axes) + (tiling.whole_slots ? 0 : misaligned) +
        vector * request.effort.per_element +
        request.operand_instructions(choice.variant, outer_axes, !tiling.whole_slots);
    // A tile's overhead is mostly a test and a branch, which the next tile must wait for.
    const double overhead = vector * request.effort.per_tile * tuning.tile_overhead_factor;
    per_round_ = 8 + choice.variant.loads * per_slot + overhead;
    per_tail_ =
        vector * (4 + request.effort.per_element + request.effort.per_tile) * tuning.tail_factor;
    shared_ = {
        .family = &GpuTuning::tile,
        .team = choice.depth,
        .blocks = tiling.blocks,
        .threads = choice.threads,
        .shared_bytes = folding.shared_bytes,
        .registers = choice.variant.registers,
        .bytes = real(request.reduction.outputs * request.reduction.count) /
                 real(cut.outputs() * cut.reduced()) * span_bytes_ * request.traffic,
        .segment_bytes = tiling.steps_adjoin ? 512 : std::min(512.0, span_bytes_),
        .misaligned = !tiling.whole_sectors && !(tiling.steps_adjoin && tiling.step_axes == 1)};
    lines_per_round_ = lines_per_round(choice.variant);
    add_fold(folding, choice);
  }

  Work operator()(const Choice& choice) const {
    const int loads = choice.variant.loads;
    const i64 layer_steps = ceil_div(tiling_.steps, choice.splits * choice.depth);
    const double rounds = real(ceil_div(layer_steps, loads));
    const double tails = real(ceil_div(tiling_.tail_steps, choice.depth * choice.splits));
    Work work = shared_;
    work.stretch_bytes = span_bytes_ * real(std::min(layer_steps * choice.depth, adjoining_steps_));
    work.trips = rounds + tails;
    work.instructions = 60 + rounds * per_round_ + tails * per_tail_;
    work.cache_lines = rounds * lines_per_round_;
    if (dense_ && choice.splits == 1) {
      const bool aligned = has_aligned_outputs(request_, tiling_, choice);
      const double vector = real(tiling_.vector);
      work.closing_steps = aligned ? 0 : 2 + vector;
      work.closing_instructions = 10 + vector * (request_.effort.per_output + (aligned ? 0 : 8));
    }
    // The more bytes of states a thread has, the more threads meet in a bank as they share them.
    work.closing_steps +=
        request_.tuning.closing_steps_per_state_byte * real(tiling_.vector * request_.state_bytes);
    return work;
  }

 private:
  /// A misaligned slot takes a load for each word or element, and each of those touches all lines.
  [[nodiscard]] double lines_per_round(const Variant& variant) const {
    const i64 bytes = tiling_.vector * request_.element_bytes;
    const i64 loads = tiling_.whole_slots           ? 1
                      : request_.element_bytes >= 4 ? tiling_.vector
                                                    : bytes / 4 + 1;
    const i64 arrays =
        std::ranges::count(std::span(variant.readings).first(request_.arrays), Reading::contiguous);
    const double wave_bytes = real(request_.device.wave_width * bytes);
    const double segments = std::max(1.0, wave_bytes / shared_.segment_bytes);
    return real(variant.loads * arrays * loads) * (segments + wave_bytes / cache_line_bytes);
  }

  void add_fold(const Folding& folding, const Choice& choice) {
    Work team;
    add_team_closing(request_, folding.lanes, team);
    const i64 folders = round_up(tiling_.cut.outputs() * folding.lanes, request_.device.wave_width);
    const double batches = real(ceil_div(folding.items, folding.lanes * folding.batch));
    const double per_item =
        (folding.flat ? 3 : 6) +
        request_.tuning.fold_instructions_per_byte * real(request_.state_bytes) +
        request_.effort.per_merge;
    shared_.closing_steps = 2 + real(ceil_div(folders, choice.threads)) *
                                    (2 * batches + team.closing_steps) *
                                    (folding.flat ? 1 : request_.tuning.nested_fold_factor);
    shared_.closing_instructions =
        30 + real(folders) / real(choice.threads) *
                 (10 + batches * real(folding.batch) * per_item + team.closing_instructions);
  }

  const GpuRequest& request_;
  const Tiling& tiling_;
  double span_bytes_;
  i64 adjoining_steps_;
  bool dense_;
  double per_round_;
  double per_tail_;
  double lines_per_round_;
  Work shared_;
};

class TileSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "tile"; }

 private:
  std::string_view propose(const GpuRequest& request, Choices& choices) const override {
    const std::vector<Axis>& axes = request.layout.axes;
    if (request.reduction.count < 2) return "there is nothing to step along";
    if (axes[0].stride == 0 || axes[0].stride * request.element_bytes > 4 * slot_bytes) {
      return "the innermost elements are not near one another";
    }
    if (!outputs_fit_tuned_kernels(request.layout)) return too_many_axes;

    for (const i64 vector : tile_vectors(request)) propose_with(request, vector, choices);
    return {};
  }

  /// Weighing every block shape with every width would take too long, so one shape picks the
  /// widths.
  static void propose_with(const GpuRequest& request, i64 vector, Choices& choices) {
    const std::vector<Tiling> tilings = tilings_of(request, vector);
    std::vector<std::pair<double, const Tiling*>> ranked;
    ranked.reserve(tilings.size());
    for (const Tiling& tiling : tilings) {
      const std::size_t first = choices.size();
      weigh(request, tiling, Variants(request, tiling).usual(), usual_threads(request, tiling),
            choices);
      const auto own = choices.since(first);
      if (!own.empty())
        ranked.emplace_back(std::ranges::min(own, {}, &Choice::estimated_us).estimated_us, &tiling);
    }
    std::ranges::sort(ranked);
    const i64 widths =
        request.is_large() ? request.limits.large_input_tile_widths : request.limits.tile_widths;
    ranked.resize(std::min<std::size_t>(ranked.size(), widths));
    for (const auto& [estimate, tiling] : ranked) weigh_other_blocks(request, *tiling, choices);
  }

  static void weigh_other_blocks(const GpuRequest& request, const Tiling& tiling,
                                 Choices& choices) {
    const Variants variants(request, tiling);
    const i64 most_usual = usual_threads(request, tiling);
    const i64 usual_depth = tiling.depth_with(most_usual);
    for (const i64 threads : {64, 128, 256}) {
      const i64 depth = tiling.depth_with(threads);
      if (threads > 64 && depth == tiling.depth_with(threads / 2)) continue;
      if (threads > most_usual && has_costly_tiles(request) && request.is_large()) continue;
      if (threads == 64 && tiling.steps > request.limits.small_block_steps * depth) continue;
      for (const Variant& variant : variants.all()) {
        const int fewest = variants.all().front().loads;
        const bool idle_loads = variant.loads > fewest && tiling.steps <= fewest * depth;
        if (!idle_loads && !(depth == usual_depth && variant == variants.usual()))
          weigh(request, tiling, variant, threads, choices);
      }
    }
  }

  static std::vector<Tiling> tilings_of(const GpuRequest& request, i64 vector) {
    // 42 and 85 nearly fill a block in three or six layers.
    constexpr std::array widths{4, 8, 16, 32, 42, 64, 85, 128, 256};
    std::vector<Tiling> tilings;
    tilings.reserve(widths.size());
    const Axis& inner = request.layout.axes[0];
    const bool long_run = inner.reduced && inner.length > request.limits.long_run_slots * vector;
    const bool large_and_dense =
        request.is_large() && request.layout.arrays.at(request.layout.lead).extent ==
                                  request.reduction.outputs * request.reduction.count;
    for (const i64 slots : widths) {
      if (slots < request.limits.least_dense_slots && large_and_dense) continue;
      if (long_run && slots != 32 && slots != max_threads) continue;
      const Tiling tiling(request, vector, slots);
      const bool is_new = tilings.empty() || tilings.back().cut.width() != tiling.cut.width();
      if (is_new && tiling.suits_all_arrays && walks_fit(request.layout, tiling.cut, 1) &&
          tiling.blocks <= request.device.max_blocks) {
        tilings.push_back(tiling);
      }
    }
    return tilings;
  }

  /// The largest block whose states fit in shared memory, with room to spare for padding.
  static i64 usual_threads(const GpuRequest& request, const Tiling& tiling) {
    const i64 fitting =
        request.device.shared_bytes_per_block * 3 / 4 / (tiling.vector * request.state_bytes);
    // Threads that compute long between loads need several small blocks to take turns.
    const bool small = has_costly_tiles(request) && tiling.slots <= max_threads / 2;
    return std::clamp<i64>(power_of_two_below(fitting), 64, small ? max_threads / 2 : max_threads);
  }

  static void weigh(const GpuRequest& request, const Tiling& tiling, const Variant& variant,
                    i64 threads, Choices& choices) {
    const i64 depth = tiling.depth_with(threads);
    if (depth == 0) return;
    Choice choice{.variant = variant,
                  .threads = round_up(depth * tiling.slots, request.device.wave_width),
                  .width = tiling.asked_slots,
                  .depth = depth};
    const Folding folding(request, tiling, choice);
    if (folding.shared_bytes > request.device.shared_bytes_per_block) return;
    choice.variant.irregular = !folding.flat;
    const std::size_t first = choices.size();
    weigh_splits(request, unsplit_tile(tiling, folding, choice), choice,
                 TileWork(request, tiling, folding, choice), choices);
    for (Choice& added : choices.since(first))
      added.variant.clustered = folding.flat && added.cluster;
  }

  [[nodiscard]] double estimate_of(const GpuRequest& request, const Choice& choice) const override {
    const Tiling tiling(request, choice.variant.vector, choice.width);
    const Folding folding(request, tiling, choice);
    return estimate_with_join(request, TileWork(request, tiling, folding, choice)(choice), choice,
                              tiling.cut.outputs());
  }

  [[nodiscard]] Schedule build(const GpuRequest& request, const Choice& choice) const override {
    const Tiling tiling(request, choice.variant.vector, choice.width);
    const Folding folding(request, tiling, choice);
    const Cut& cut = tiling.cut;
    const std::vector<Axis> outer = axes_of_kind(axes_beyond(request.layout, cut), true);
    std::vector<Axis> steps;
    if (cut.axis.reduced) {
      append_merged(steps, cut.axis.in_steps_of(cut.count, cut.axis.length / cut.count));
    }
    for (const Axis& axis : outer) append_merged(steps, axis);
    const RisingAxes rising(std::move(steps));

    const i64 tail_start = round_down(cut.axis.length, cut.count);
    const Unsplit unsplit = unsplit_tile(tiling, folding, choice);
    auto joined = join<tuned_axes>(request, choice, unsplit);
    // Splits that take turns go through memory together, and leave its end in the cache.
    const bool takes_turns = request.reduction.is_read_again;
    const i64 own_steps = items_per_split(tiling.steps, choice.splits, choice.depth);
    TileGeometry geometry{
        .input = request.input_range(tiling.whole_slots, rising),
        .outlet = joined.outlet,
        .width = field(tiling.slots),
        .width_divisor = divisor_of(tiling.slots, request.wide),
        .depth = field(choice.depth),
        .steps = field(tiling.steps),
        .steps_per_split = field(takes_turns ? choice.depth : own_steps),
        .split_reach = field(takes_turns ? tiling.steps : own_steps),
        .steps_per_load = field(choice.depth * (takes_turns ? choice.splits : 1)),
        .splits = field(choice.splits),
        .dense_outputs = has_dense_outputs(request, tiling, choice),
        .aligned_outputs = has_aligned_outputs(request, tiling, choice),
        .pitch = field(folding.pitch),
        .spans = spans_of(request, cut),
        .step_walk = walk_over<tuned_axes>(rising.axes, request.wide),
        .folds = {own_fold(request, tiling, folding, choice),
                  choice.cluster
                      ? inbox_fold(request, tiling, folding, choice, unsplit.inbox_offset)
                      : Fold{}},
        .tail_steps = field(tiling.tail_steps),
        .tail_width =
            field(tiling.tail_steps == 0 ? 0 : cut.width_of(cut.axis.length - tail_start)),
        .tail_offset = tail_start * cut.axis.stride,
        .tail_position = request.layout.first_position + tail_start * cut.axis.position_stride,
        .tail_walk = walk_over<tuned_axes>(outer, request.wide),
        .map = joined.map,
        .row_positions = {}};
    for (std::size_t i = 0; i + 1 < rising.axes.size(); ++i) {
      const Axis& row = rising.axes[i];
      if (row.position_stride > 0)
        geometry.row_positions[i] = divisor_of(row.length * row.position_stride, request.wide);
    }
    const auto array_of = [&](std::size_t array) {
      return TileGeometry::Array{
          .input = request.input_range(
              tiling.whole_slots && request.keeps_slots_whole(array, tiling.vector), rising, array),
          .lines = strides_over<tuned_axes>(array,
                                            axes_of_kind(axes_beyond(request.layout, cut), false)),
          .span_stride = cut.count * cut.axis.strides.at(array),
          .columns = columns_of(request, tiling, array),
          .step_walk = strides_over<tuned_axes>(array, rising.axes),
          .tail_offset =
              request.layout.arrays.at(array).start + tail_start * cut.axis.strides.at(array),
          .tail_walk = strides_over<tuned_axes>(array, outer)};
    };
    return std::move(joined).after(request.signature(choice.variant),
                                   request.with_arrays(geometry, array_of));
  }

  [[nodiscard]] std::vector<Variant> variants_for(const Demands& demands) const override {
    std::vector<Variant> variants{merge_variant<tuned_axes>(demands.wide)};
    for (const i64 vector : tile_vectors(demands)) {
      for (const int loads : {4, 8}) {
        const Variant flat = tile_variant(demands, loads, vector, demands.readings);
        if (!demands.wide) {
          variants.push_back(flat);
          variants.emplace_back(flat).clustered = true;
        }
        variants.emplace_back(flat).irregular = true;
      }
    }
    return variants;
  }
};

}  // namespace

const Solver& tile_solver() {
  static const TileSolver solver;
  return solver;
}

}  // namespace dynreduce::gpu

// A whole transform in one launch. It wins wherever a team of threads, at most a cluster of blocks,
// can hold a reduction's elements or find them in the cache again.
#include <algorithm>
#include <utility>

#include "plan/gpu/cost.hpp"
#include "plan/gpu/request.hpp"
#include "plan/transforms/gpu_cost.hpp"
#include "plan/transforms/gpu_slotting_table.hpp"
#include "plan/walks.hpp"

namespace dynreduce::transforms {
namespace {

/// A larger team reads whole cache lines by itself.
constexpr i64 most_short_row_lanes = 4;
/// A larger cluster spreads unevenly over the processors.
constexpr i64 most_cluster_blocks = 8;

class OneStageSolver final : public Solver {
 public:
  explicit OneStageSolver(const SlottingRow& row) : slotting_(row.slotting), row_(row) {}

  [[nodiscard]] std::string_view name() const override { return row_.name; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    if (reduction.computation.tracks_positions()) return {.refusal = "it does not know positions"};
    if (reduction.count == 0) return {.refusal = "there are no elements"};
    if (!counts_in_32_bits(request)) return {.refusal = "it counts in 32 bits"};
    const MapDemands demands(reduction.computation, request.device);
    const std::optional<Walks> walks = walks_for(request, demands, slotting_);
    if (!walks) return {.refusal = row_.refusal};
    // The tuned kernels are never slower where they apply, so the planner spares itself the rest.
    const bool frugal = !request.search.both_widths;
    if (frugal && slotting_ != Slotting::rows && slotting_ != Slotting::short_rows &&
        walks_for(request, demands, Slotting::rows)) {
      return {.refusal = "whole, aligned rows serve better"};
    }
    Offer offer;
    for (const Variant& variant : variants_for(demands)) {
      if (passes_through_shared_memory(slotting_)) {
        add_staged_choices(request, demands, *walks, variant, offer.choices);
      } else {
        add_choices(request, demands, *walks, variant, offer.choices);
      }
    }
    return offer;
  }

  void estimate(const Request& request, std::span<Choice> choices) const override {
    estimate_launches(request, slotting_, choices);
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const MapDemands demands(request.reduction.computation, request.device);
    const Walks walks = walks_for(request, demands, slotting_).value();
    const MapLaunch launch{request, demands, walks, slotting_, choice};
    return {
        .solver = {},
        .launches = {{{choice.variant, request.reduction.computation, request.device.target},
                      {.grid = {launch_size(launch.output_blocks()), launch_size(choice.splits), 1},
                       .threads = launch_size(choice.threads),
                       .shared_bytes = launch_size(launch.shared_bytes()),
                       .cluster = launch_size(choice.splits),
                       .early_start = request.device.early_start},
                      map_geometry(request, walks, launch.shape(), false)}}};
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    if (computation.tracks_positions()) return {};
    return variants_for(MapDemands(computation, device));
  }

 private:
  [[nodiscard]] std::vector<Variant> variants_for(const MapDemands& demands) const {
    std::vector<Variant> variants;
    if (passes_through_shared_memory(slotting_) && demands.result_bytes == 0) return variants;
    if (slotting_ == Slotting::narrow_rows &&
        demands.vector(slotting_) == demands.vector(Slotting::rows))
      return variants;
    // Only the input would pass through, and the other array be read as slowly as ever.
    if (slotting_ == Slotting::short_singles && demands.read_bytes > demands.input_bytes)
      return variants;
    for (const int loads : row_.loads) {
      if (loads == 0) break;
      if (const auto variant = demands.variant(*row_.family, slotting_, loads))
        variants.push_back(*variant);
    }
    return variants;
  }

  /// Threads lie side by side over outputs where those are nearer to each other than the items are.
  static std::vector<i64> column_counts(const Request& request, const Walks& walks) {
    const std::vector<Axis>& axes = request.layout.axes;
    const auto kept = std::ranges::find(axes, false, &Axis::reduced);
    const i64 inner = product_of_lengths({axes.begin(), kept});
    if (kept == axes.end() ||
        (inner > 1 && (inner > 4 * walks.vector || inner == request.reduction.count)))
      return {1};
    std::vector<i64> counts;
    const i64 most = std::min(power_of_two_above(walks.output_count()), gpu::max_threads);
    for (i64 columns = inner > 1 ? 1 : std::min<i64>(most, request.search.both_widths ? 2 : 4);
         columns <= most; columns *= 2)
      counts.push_back(columns);
    return counts;
  }

  /// Adds the choice, if it can be launched.
  bool weigh(const Request& request, const MapDemands& demands, const Walks& walks, Choice choice,
             std::vector<Choice>& choices) const {
    const MapLaunch launch{request, demands, walks, slotting_, choice};
    const Variant& variant = choice.variant;
    const i64 tiles =
        launch.rounds() * ceil_div(variant.loads * variant.vector / demands.width(slotting_), 16);
    if (tiles > gpu::max_chain ||
        launch.output_blocks() * ceil_div(choice.threads, gpu::max_threads) >
            request.device.max_blocks ||
        launch.shared_bytes() > request.device.most_shared_bytes) {
      return false;
    }
    choice.estimated_us = launch.estimated_us();
    choices.push_back(choice);
    return true;
  }

  /// With all the rounds that fit on the shelf while one block, two and so on share a processor.
  void weigh_shelves(const Request& request, const MapDemands& demands, const Walks& walks,
                     Choice choice, std::vector<Choice>& choices) const {
    const DeviceInfo& device = request.device;
    const MapLaunch launch{request, demands, walks, slotting_, choice};
    const i64 other_bytes = launch.shared_bytes();
    for (i64 blocks = gpu::resident_threads(choice.variant.registers, device) / choice.threads;
         blocks > 0 && demands.result_bytes > 0; blocks /= 2) {
      const i64 room =
          std::min<i64>(device.shared_bytes_per_processor / blocks - reserved_shared_bytes,
                        device.most_shared_bytes);
      const i64 rounds =
          std::min((room - other_bytes) / launch.shelf_bytes_per_round(), launch.rounds() - 1);
      // A shelf for a small part of the rounds is not worth its room.
      if (rounds <= choice.reach || 4 * rounds < launch.rounds()) continue;
      choice.reach = rounds;
      weigh(request, demands, walks, choice, choices);
    }
  }

  void add_staged_choices(const Request& request, const MapDemands& demands, const Walks& walks,
                          const Variant& variant, std::vector<Choice>& choices) const {
    const bool has_slots = slotting_ == Slotting::short_rows;
    const i64 lanes = power_of_two_above(ceil_div(walks.item_count(), variant.loads));
    if (lanes > (has_slots ? most_short_row_lanes : request.device.wave_width)) return;
    const DenseOutputs dense = dense_outputs(request.layout).value();
    constexpr i64 threads = 128;
    for (i64 passes = 1, known = 0; passes <= (has_slots ? 1 : 8); passes *= 2) {
      const i64 outputs =
          std::clamp(round_down(passes * threads / lanes, dense.fewest), dense.fewest, dense.most);
      if (std::exchange(known, outputs) == outputs) continue;
      weigh(request, demands, walks,
            {.variant = variant, .threads = threads, .depth = lanes, .reach = outputs}, choices);
    }
  }

  void add_choices(const Request& request, const MapDemands& demands, const Walks& walks,
                   const Variant& variant, std::vector<Choice>& choices) const {
    const i64 holding_team = power_of_two_above(ceil_div(walks.item_count(), variant.loads));
    const bool has_long_merges =
        demands.effort.per_merge + gpu::real(demands.state_bytes) / 4 >= 44;
    const i64 most_blocks = std::min<i64>(request.device.max_cluster, most_cluster_blocks);
    for (const i64 columns : column_counts(request, walks)) {
      for (i64 lanes = 1; lanes <= holding_team && columns * lanes <= variant.max_threads;
           lanes *= 2) {
        const i64 team = columns * lanes;
        // A small team had better grow than take rounds, unless its merges are long.
        const bool takes_rounds = team >= gpu::max_threads || request.search.both_widths ||
                                  (has_long_merges && 16 * lanes >= holding_team);
        if (lanes < holding_team && !takes_rounds) continue;
        for (i64 splits = 1; splits <= most_blocks && lanes * splits <= holding_team; splits *= 2) {
          const Choice choice{.variant = variant,
                              .threads = std::max<i64>(team, 128),
                              .width = columns,
                              .depth = lanes,
                              .splits = splits,
                              .cluster = splits > 1};
          if (weigh(request, demands, walks, choice, choices))
            weigh_shelves(request, demands, walks, choice, choices);
        }
      }
    }
  }

  Slotting slotting_;
  const SlottingRow& row_;
};

}  // namespace

std::vector<const Solver*> one_stage_solvers() {
  static const std::vector<OneStageSolver> solvers(slotting_table.begin(), slotting_table.end());
  std::vector<const Solver*> all(solvers.size());
  std::ranges::transform(solvers, all.begin(), [](const Solver& solver) { return &solver; });
  return all;
}

}  // namespace dynreduce::transforms

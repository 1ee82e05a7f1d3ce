// A whole transform in one launch. It wins wherever a team of threads, at most a cluster of blocks,
// can hold a reduction's elements or find them in the cache again.
#include <algorithm>
#include <array>

#include "plan/gpu/request.hpp"
#include "plan/transforms/gpu_cost.hpp"
#include "plan/walks.hpp"

namespace dynreduce::transforms {
namespace {

constexpr std::string_view one_stage_header = "gpu/transforms/one_stage.h";
constexpr Family transform_rows{"transform-rows", one_stage_header, "gpu::TransformAlong"};
constexpr Family transform_short_rows{"transform-short-rows", "gpu/transforms/short_rows.h",
                                      "gpu::TransformShortRows"};
constexpr Family transform_columns{"transform-columns", one_stage_header, "gpu::TransformAcross"};
constexpr Family transform_general{"transform-general", one_stage_header, "gpu::TransformAlong"};

struct Kind {
  std::string_view name;
  const Family* family;
  /// Rising, and then zeros.
  std::array<int, 6> loads;
  std::string_view refusal;
};

/// In the order of Slotting.
constexpr std::array<Kind, 5> kinds{
    {{"rows",
      &transform_rows,
      {2, 4, 6, 8, 12, 16},
      "the innermost axis is not reduced, or not whole, aligned slots"},
     {"odd-rows", &transform_rows, {4, 8, 12}, "the reduced axes are not one contiguous run"},
     {"short-rows",
      &transform_short_rows,
      {4, 6},
      "the rows are not whole slots that follow each other"},
     {"columns",
      &transform_columns,
      {8},
      "the innermost axis is not kept, or not whole, aligned slots"},
     {"general", &transform_general, {4, 8, 16, 32}, ""}}};

/// A larger team reads whole cache lines by itself.
constexpr i64 most_short_row_lanes = 4;
/// A larger cluster spreads unevenly over the processors.
constexpr i64 most_cluster_blocks = 8;

class OneStageSolver final : public Solver {
 public:
  explicit OneStageSolver(Slotting slotting)
      : slotting_(slotting), kind_(kinds.at(static_cast<std::size_t>(slotting))) {}

  [[nodiscard]] std::string_view name() const override { return kind_.name; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    if (reduction.computation.tracks_positions()) return {.refusal = "it does not know positions"};
    if (reduction.count == 0) return {.refusal = "there are no elements"};
    if (!counts_in_32_bits(request)) return {.refusal = "it counts in 32 bits"};
    const MapDemands demands(reduction.computation, request.device);
    const std::optional<Walks> walks = walks_for(request, demands, slotting_);
    if (!walks) return {.refusal = kind_.refusal};
    // The tuned kernels are never slower where they apply, so the planner spares itself the rest.
    const bool frugal = !request.search.both_widths;
    if (frugal && slotting_ != Slotting::rows && slotting_ != Slotting::short_rows &&
        walks_for(request, demands, Slotting::rows)) {
      return {.refusal = "whole, aligned rows serve better"};
    }
    Offer offer;
    for (const Variant& variant : variants_for(demands))
      add_choices(request, demands, *walks, variant, offer.choices);
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const MapDemands demands(request.reduction.computation, request.device);
    const Walks walks = walks_for(request, demands, slotting_).value();
    const MapLaunch launch{request, demands, walks, slotting_, choice, true};
    kernels::MapShape shape = launch.shape();
    shape.blocks = choice.cluster ? choice.splits : 0;
    shape.helper_shift = log2_up(launch.helpers());
    const auto narrow = [](i64 number) { return static_cast<std::uint32_t>(number); };
    return {.solver = {},
            .launches = {{{choice.variant, request.reduction.computation, request.device.target},
                          {.grid = {narrow(launch.output_blocks()), narrow(choice.splits), 1},
                           .threads = narrow(choice.threads),
                           .shared_bytes = narrow(launch.shared_bytes()),
                           .cluster = narrow(choice.splits),
                           .early_start = request.device.early_start},
                          map_geometry(request, walks, shape, false)}}};
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    if (computation.tracks_positions()) return {};
    return variants_for(MapDemands(computation, device));
  }

 private:
  [[nodiscard]] std::vector<Variant> variants_for(const MapDemands& demands) const {
    std::vector<Variant> variants;
    if (slotting_ == Slotting::short_rows && demands.result_bytes == 0) return variants;
    for (const int loads : kind_.loads) {
      if (loads == 0) break;
      if (const auto variant = demands.variant(*kind_.family, slotting_, loads, true))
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

  void add_choices(const Request& request, const MapDemands& demands, const Walks& walks,
                   const Variant& variant, std::vector<Choice>& choices) const {
    const DeviceInfo& device = request.device;
    const i64 holding_team = power_of_two_above(ceil_div(walks.item_count(), variant.loads));
    const auto weigh = [&](i64 columns, i64 lanes, i64 splits, i64 threads) {
      Choice choice{.variant = variant,
                    .threads = threads,
                    .width = columns,
                    .depth = lanes,
                    .splits = splits,
                    .cluster = splits > 1};
      const MapLaunch launch{request, demands, walks, slotting_, choice, true};
      const i64 tiles =
          launch.rounds() * ceil_div(variant.loads * variant.vector / demands.width(slotting_), 16);
      if (tiles > gpu::max_chain ||
          launch.output_blocks() * ceil_div(threads, gpu::max_threads) > device.max_blocks ||
          launch.shared_bytes() > device.shared_bytes_per_block) {
        return;
      }
      choice.estimated_us = launch.estimated_us();
      choices.push_back(choice);
    };
    if (slotting_ == Slotting::short_rows) {
      if (holding_team <= most_short_row_lanes) weigh(1, holding_team, 1, 128);
      return;
    }
    const i64 most_blocks = std::min<i64>(device.max_cluster, most_cluster_blocks);
    for (const i64 columns : column_counts(request, walks)) {
      for (i64 lanes = 1; lanes <= holding_team && columns * lanes <= variant.max_threads;
           lanes *= 2) {
        const i64 team = columns * lanes;
        // Rounds pay only in a large team, since a small one might as well grow.
        const bool large = team >= gpu::max_threads || request.search.both_widths;
        if (lanes < holding_team && !large) continue;
        const i64 threads = std::max<i64>(team, 128);
        weigh(columns, lanes, 1, threads);
        for (i64 splits = 2; splits <= most_blocks && lanes * splits <= holding_team; splits *= 2)
          weigh(columns, lanes, splits, threads);
      }
    }
  }

  Slotting slotting_;
  const Kind& kind_;
};

}  // namespace

const Solver& one_stage_solver(Slotting slotting) {
  using enum Slotting;
  static const std::array solvers{OneStageSolver(rows), OneStageSolver(irregular_rows),
                                  OneStageSolver(short_rows), OneStageSolver(columns),
                                  OneStageSolver(single)};
  return solvers.at(static_cast<std::size_t>(slotting));
}

}  // namespace dynreduce::transforms

// A norm's backward function that also sums its parameters' gradients. It wins wherever those lie
// along rows of whole slots, and a block's registers hold two rows and the sums.
#include <algorithm>
#include <array>

#include "plan/gpu/cost.hpp"
#include "plan/gpu/request.hpp"
#include "plan/transforms/gpu_cost.hpp"
#include "plan/transforms/parameter_gradients.hpp"

namespace dynreduce::transforms {
namespace {

constexpr Family summing_rows{"transform-summing-rows", "gpu/transforms/summing_rows.h",
                              "gpu::TransformSummingRows"};

/// For accuracy, a thread adds no more rows to its sums.
constexpr i64 most_team_rows = 128;
constexpr i64 least_threads = 128;

std::vector<Variant> summing_variants(const Computation& computation, const DeviceInfo& device) {
  std::vector<Variant> variants;
  const MapSpec& map = computation.map.value();
  if (!may_sum_along_rows(computation)) return variants;
  const MapDemands demands(computation, device);
  const i64 vector = demands.vector(Slotting::rows);
  // For each element: its sums, the two numbers that are mapped, and the next row's as it is
  // loaded.
  const i64 bytes = (std::ssize(map.statistics) + 2) * demands.real_bytes + demands.read_bytes;
  for (const int loads : {1, 2, 3, 4}) {
    const i64 needed = 44 + loads * vector * bytes / 4;
    Variant variant{.family = &summing_rows, .loads = loads, .vector = static_cast<int>(vector)};
    if (device.cheap_spills) {
      if (needed > 200) break;
      variant.registers = needed <= 80 ? 80 : needed <= 128 ? 128 : needed <= 168 ? 168 : 255;
      // NVIDIA's compiler takes the limit from a number of such blocks, which must fill the
      // registers.
      variant.max_threads = variant.registers == 128 ? 512 : variant.registers == 168 ? 384 : 256;
    } else {
      // AMD's compiler unpacks small elements early, and has too few scalar registers for more
      // loads.
      if (loads > 2) break;
      variant.registers = needed > 128 ? 256 : static_cast<int>(needed) + 40;
    }
    variants.push_back(variant);
  }
  return variants;
}

/// How the blocks of a choice share the rows.
struct Sharing {
  explicit Sharing(const MapLaunch& launch) {
    const DeviceInfo& device = launch.request.device;
    const i64 waves = launch.choice.threads / device.wave_width;
    shared_bytes = std::max(
        2 * waves * launch.demands.state_bytes,
        launch.block_outputs() * launch.request.reduction.count * launch.demands.real_bytes);
    const i64 resident =
        std::max<i64>(gpu::resident_blocks(launch.choice.threads, launch.choice.variant.registers,
                                           shared_bytes, device),
                      1);
    const i64 at_once = resident * device.processors;
    const i64 most_blocks = std::min(
        at_once * ceil_div(launch.output_blocks(), at_once * most_team_rows), device.max_blocks);
    team_rows = ceil_div(launch.output_blocks(), most_blocks);
    blocks = ceil_div(launch.output_blocks(), team_rows);
  }

  i64 shared_bytes;
  i64 team_rows;
  i64 blocks;
};

class SummingRowsSolver final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "summing-rows"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Computation& computation = request.reduction.computation;
    if (!has_gradients_along_rows(request.reduction))
      return {.refusal = "it is for a norm's backward function, with parameters along the rows"};
    if (!counts_in_32_bits(request)) return {.refusal = "it counts in 32 bits"};
    const MapDemands demands(computation, request.device);
    const std::optional<Walks> walks = walks_for(request, demands, Slotting::rows);
    if (!walks || walks->items.size() > 1)
      return {.refusal = "the rows are not one run of whole, aligned slots"};
    const std::size_t weight = computation.array_named("weight");
    const auto moves_weight = [&](const Axis& axis) { return axis.strides.at(weight) != 0; };
    if (weight != 0 && std::ranges::any_of(walks->outputs, moves_weight))
      return {.refusal = "the rows have different weights"};
    Offer offer;
    for (const Variant& variant : summing_variants(computation, request.device)) {
      const i64 needed = ceil_div(walks->item_count(), variant.loads);
      const i64 lanes = needed > least_threads ? round_up(needed, request.device.wave_width)
                                               : power_of_two_above(needed);
      Choice choice{.variant = variant,
                    .threads = std::max(lanes, least_threads),
                    .depth = lanes,
                    .sums_parameters = true};
      if (choice.threads > variant.max_threads) continue;
      const MapLaunch launch{request, demands, *walks, Slotting::rows, choice};
      const Sharing sharing(launch);
      if (sharing.team_rows > most_team_rows ||
          sharing.shared_bytes > request.device.shared_bytes_per_block) {
        continue;
      }
      choice.estimated_us = launch.estimated_us();
      offer.choices.push_back(choice);
    }
    if (offer.choices.empty()) offer.refusal = "a block cannot hold the sums of a row";
    return offer;
  }

  void estimate(const Request& request, std::span<Choice> choices) const override {
    estimate_launches(request, Slotting::rows, choices);
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const MapDemands demands(request.reduction.computation, request.device);
    const Walks walks = walks_for(request, demands, Slotting::rows).value();
    const MapLaunch launch{request, demands, walks, Slotting::rows, choice};
    const Sharing sharing(launch);
    Schedule schedule{
        .solver = {},
        .launches = {{{choice.variant, request.reduction.computation, request.device.target},
                      {.grid = {launch_size(sharing.blocks), 1, 1},
                       .threads = launch_size(choice.threads),
                       .shared_bytes = launch_size(sharing.shared_bytes),
                       .early_start = request.device.early_start},
                      map_geometry(request, walks, launch.shape(), false)}}};
    append_sum_of_shares(schedule, request, sharing.blocks);
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    return summing_variants(computation, device);
  }
};

}  // namespace

const Solver& summing_rows_solver() {
  static const SummingRowsSolver solver;
  return solver;
}

}  // namespace dynreduce::transforms

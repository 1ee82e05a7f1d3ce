// Accepts every transform. It reads the input twice, and so wins only where a reduction is too
// large for the cache, or where there are too few reductions to fill the device.
#include <algorithm>
#include <array>

#include "plan/gpu/request.hpp"
#include "plan/transforms/first_stage.hpp"
#include "plan/transforms/gpu_cost.hpp"
#include "plan/walks.hpp"

namespace dynreduce::transforms {
namespace {

constexpr std::string_view second_stage_header = "gpu/transforms/second_stage.h";
constexpr Family map_rows{"map-rows", second_stage_header, "gpu::MapAlong"};
constexpr Family map_columns{"map-columns", second_stage_header, "gpu::MapAcross"};
constexpr Family map_general{"map-general", second_stage_header, "gpu::MapAlong"};

Slotting slotting_of(const Variant& variant) {
  if (variant.family == &map_rows)
    return variant.irregular ? Slotting::irregular_rows : Slotting::rows;
  return variant.family == &map_columns ? Slotting::columns : Slotting::single;
}

std::vector<Variant> second_stages(const MapDemands& demands, bool wide) {
  std::vector<Variant> variants;
  const auto add = [&](const Family& family, Slotting slotting, int loads) {
    while (!demands.variant(family, slotting, loads, false, wide)) loads /= 2;
    variants.push_back(demands.variant(family, slotting, loads, false, wide).value());
  };
  if (demands.result_bytes > 0) {
    add(map_rows, Slotting::rows, 4);
    if (!wide) add(map_rows, Slotting::irregular_rows, 4);
    add(map_columns, Slotting::columns, 8);
  }
  add(map_general, Slotting::single, wide ? 8 : 16);
  return variants;
}

/// A narrow kernel also counts its blocks in 32 bits, and each of them maps at least 8 elements.
bool needs_wide_stages(const Request& request) {
  const Reduction& reduction = request.reduction;
  return !counts_in_32_bits(request) ||
         reduction.outputs * reduction.count > 8 * max_narrow_index ||
         (states_depend_on_width(reduction.computation) && needs_wide_index(reduction));
}

/// Threads lie along a short innermost run, as along the channels of a group, where further items
/// lie beyond the kept axis that follows it.
std::optional<Walks> second_stage_walks(const Request& request, const MapDemands& demands,
                                        Slotting slotting) {
  std::optional<Walks> walks = walks_for(request, demands, slotting);
  const std::vector<Axis>& axes = request.layout.axes;
  if (walks && demands.result_bytes > 0 && slotting != Slotting::irregular_rows &&
      axes.size() > 2 && axes[0].reduced && !axes[1].reduced && walks->items[0].length <= 32 &&
      walks->item_count() >= 8 * std::max<i64>(walks->items[0].length, 1)) {
    walks->spread_inner_items();
  }
  return walks;
}

double first_stage_us(const Request& request, const MapDemands& demands) {
  const DeviceInfo& device = request.device;
  const TransformTuning& tuning = device.transform_tuning;
  const Reduction& reduction = request.reduction;
  const double elements = gpu::real(reduction.outputs * reduction.count);
  const double bytes = elements * gpu::real(demands.reduced_bytes) +
                       gpu::real(reduction.outputs) * gpu::real(2 * demands.state_bytes);
  const std::vector<Axis>& axes = request.layout.axes;
  const bool misaligned =
      axes.size() > 1 && axes[1].strides[0] * demands.input_bytes % gpu::slot_bytes != 0;
  const double surcharge =
      tuning.first_stage_surcharge + (misaligned ? tuning.misaligned_first_stage_surcharge : 0);
  const double instructions = elements * (demands.effort.per_element + demands.effort.per_tile / 8);
  return tuning.first_stage_us +
         bytes * (1 + surcharge) / (device.gigabytes_per_second * 1e3 * tuning.bandwidth_share) +
         tuning.first_stage_issue_share * instructions /
             (tuning.processor_instructions_per_us * device.processors);
}

class GpuTwoStageSolver final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "two-stage"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const MapDemands demands(request.reduction.computation, request.device);
    const double before_us = first_stage_us(request, demands);
    Offer offer;
    const bool wide = needs_wide_stages(request);
    std::vector<Variant> variants = second_stages(demands, wide);
    if (request.search.both_widths && !wide)
      std::ranges::copy(second_stages(demands, true), std::back_inserter(variants));
    for (const Variant& variant : variants) {
      const std::optional<Walks> walks = second_stage_walks(request, demands, slotting_of(variant));
      if (!walks) continue;
      if (demands.result_bytes == 0) {
        offer.choices.push_back(
            {.variant = variant,
             .threads = gpu::max_threads,
             .estimated_us = before_us + request.device.transform_tuning.first_stage_us});
        continue;
      }
      const bool outputs_are_inner =
          !walks->outputs.empty() &&
          (walks->items.empty() || walks->outputs[0].stride < walks->items[0].stride);
      const i64 items = std::max<i64>(walks->item_count(), 1);
      const i64 columns = !outputs_are_inner ? 1
                                             : std::min(power_of_two_above(walks->output_count()),
                                                        gpu::max_threads);
      for (i64 narrower = columns; narrower >= std::min<i64>(columns, 32); narrower /= 2) {
        for (const i64 rounds : {1, 2, 4, 8}) {
          const i64 lanes = std::min(gpu::max_threads / narrower,
                                     power_of_two_above(ceil_div(items, variant.loads)));
          Choice choice{.variant = variant,
                        .threads = gpu::max_threads,
                        .width = narrower,
                        .depth = lanes,
                        .splits = ceil_div(items, lanes * variant.loads * rounds)};
          choice.estimated_us =
              before_us + MapLaunch{request, demands, *walks, slotting_of(variant), choice, false}
                              .estimated_us();
          offer.choices.push_back(choice);
          if (choice.splits == 1) break;
        }
      }
    }
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Computation& computation = request.reduction.computation;
    const MapDemands demands(computation, request.device);
    const Walks walks = second_stage_walks(request, demands, slotting_of(choice.variant)).value();
    const MapLaunch launch{request, demands, walks, slotting_of(choice.variant), choice, false};
    const i64 mapping_blocks =
        demands.result_bytes == 0 ? 0 : launch.output_blocks() * choice.splits;
    kernels::MapShape shape = launch.shape();
    shape.blocks = mapping_blocks;
    shape.outputs_first = launch.columns() > 1;
    shape.fast_blocks = launch.columns() > 1 ? launch.output_blocks() : choice.splits;
    shape.fast_divisor = divisor_of(static_cast<i64>(shape.fast_blocks), choice.variant.wide);

    const i64 blocks =
        std::max(mapping_blocks, ceil_div(request.reduction.outputs, choice.threads));
    constexpr i64 most_along_y = 65535;
    const i64 lines = ceil_div(blocks, request.device.max_blocks);
    const i64 planes = ceil_div(lines, most_along_y);
    const auto narrow = [](i64 number) { return static_cast<std::uint32_t>(number); };
    Schedule schedule = first_stage(request, choice.variant.wide);
    schedule.launches.push_back({{choice.variant, computation, request.device.target},
                                 {.grid = {narrow(ceil_div(blocks, lines)),
                                           narrow(ceil_div(lines, planes)), narrow(planes)},
                                  .threads = narrow(choice.threads),
                                  .early_start = request.device.early_start},
                                 map_geometry(request, walks, shape, choice.variant.wide)});
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    const MapDemands demands(computation, device);
    std::vector<Variant> all = second_stages(demands, false);
    std::ranges::copy(second_stages(demands, true), std::back_inserter(all));
    return all;
  }
};

}  // namespace

const Solver& gpu_two_stage_solver() {
  static const GpuTwoStageSolver solver;
  return solver;
}

}  // namespace dynreduce::transforms

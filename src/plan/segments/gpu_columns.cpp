// Segments with lanes along the kept axes. It accepts everything.
#include <algorithm>
#include <optional>

#include "plan/segments/geometry.hpp"
#include "plan/segments/gpu_chunks.hpp"
#include "plan/walks.hpp"

namespace dynreduce::segments {
namespace {

constexpr Family columns_family{.name = "column-segments",
                                .header = "gpu/segments/columns.h",
                                .kernel = "gpu::ragged::ColumnsKernel"};

constexpr i64 column_threads = 128;
/// Shorter chunks would leave more in carries than they read.
constexpr i64 least_column_work = 32;

/// The most columns in a lane's slot. Their states must fit in its registers.
i64 most_columns(const gpu::Demands& demands, const Readings& readings) {
  i64 vector = power_of_two_below(std::max<i64>(96 / demands.state_bytes, 1));
  for (i64 i = 0; i < demands.arrays; ++i) {
    if (readings.at(i) == Reading::contiguous)
      vector = std::min(vector, gpu::slot_bytes / demands.array_bytes.at(i));
  }
  return std::min<i64>(vector, 8);
}

Variant columns_variant(const gpu::Demands& demands, int vector, const Readings& readings,
                        bool takes, i64 most_loads = 8) {
  const auto cheap =
      static_cast<int>(std::clamp<i64>(gpu::most_round_elements(demands) / vector, 4, most_loads));
  const int loads = demands.fitting_loads(cheap, vector, readings);
  // A thread also keeps its chunk, its segment and its places, and any positions to take.
  // On AMD it works out all offsets of a round before the first load.
  const i64 words = loads * demands.slot_words(vector, readings) + 20 + (takes ? loads : 0) +
                    (demands.cheap_spills ? 0 : 2 * std::max(loads - 8, 0));
  return gpu::with_register_limit({.family = &columns_family,
                                   .loads = loads,
                                   .vector = vector,
                                   .wide = demands.wide,
                                   .readings = readings},
                                  demands, words, vector);
}

/// With 4-byte elements, twice the rows of half the columns keep as many bytes in flight, and leave
/// half as many carries. On an H100 that gained 1 to 13%, but lost with `take` and with 2 bytes.
std::optional<Variant> tall_variant(const gpu::Demands& demands, bool takes) {
  if (demands.element_bytes != 4 || demands.arrays > 1 || demands.compound || takes ||
      most_columns(demands, {}) < 2) {
    return std::nullopt;
  }
  return columns_variant(demands, 2, {}, false, 16);
}

/// The widest slots that the innermost kept axis allows, and how each array is read along them.
std::pair<int, Readings> slots_of(const gpu::Demands& demands, std::span<const LogicalAxis> kept) {
  if (kept.empty() || kept[0].strides[0] != 1) return {1, {}};
  Readings readings{};
  for (i64 i = 1; i < demands.arrays; ++i) {
    if (kept[0].strides.at(i) == 0) readings.at(i) = Reading::constant;
    if (kept[0].strides.at(i) != 0 && kept[0].strides.at(i) != 1) return {1, {}};
  }
  const i64 most = std::min(most_columns(demands, readings), power_of_two_below(kept[0].length));
  i64 vector = most;
  while (kept[0].length % vector != 0) vector /= 2;
  // Loads of less than a word keep too few bytes in flight. Misaligned slots do better.
  if (vector * demands.element_bytes < 4) vector = std::min(most, 8 / demands.element_bytes);
  return {static_cast<int>(vector), vector == 1 ? Readings{} : readings};
}

i64 end_weight_of(const Variant& variant) { return std::max(variant.loads / 2, 1); }

/// Chunks that fill the device a whole number of times, and are as long as the accuracy allows.
i64 work_for(const Request& request, const Variant& variant, i64 lanes) {
  const DeviceInfo& device = request.device;
  const i64 resident =
      std::min<i64>(device.threads_per_processor,
                    device.registers_per_processor / round_up(variant.registers, 8)) /
      column_threads * column_threads;
  const i64 chunks_per_wave = std::max<i64>(device.processors * resident / lanes, 1);
  const i64 work =
      request.reduction.count + end_weight_of(variant) * request.reduction.segments.value().count;
  const i64 most = gpu::max_chain * variant.loads;
  const i64 waves = std::max(ceil_div(work, most * chunks_per_wave), i64{1});
  return std::max(ceil_div(work, waves * chunks_per_wave), least_column_work);
}

class ColumnSegments final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "column-segments"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    const std::vector<LogicalAxis> kept = kept_axes_of(reduction);
    const i64 columns = reduction.outputs / reduction.segments.value().count;
    const auto is_far = [](const Footprint& array) { return array.extent() > max_narrow_index; };
    const bool needs_wide = reduction.count > max_narrow_index || is_far(reduction.input) ||
                            is_far(reduction.values) ||
                            std::ranges::any_of(reduction.operands, is_far);
    Offer offer;
    for (const bool wide : widths_for(request, needs_wide)) {
      const gpu::Demands demands(reduction.computation, request.device, wide);
      const auto [vector, readings] = slots_of(demands, kept);
      const i64 inner = kept.empty() ? 1 : kept[0].length;
      const auto propose = [&](const Variant& variant) -> Choice& {
        const i64 lanes = columns / inner * ceil_div(inner, variant.vector);
        // The estimate is between the other solver's, where that suits and where it does not.
        return offer.choices.emplace_back(Choice{.variant = variant,
                                                 .threads = column_threads,
                                                 .width = lanes,
                                                 .depth = work_for(request, variant, lanes),
                                                 .estimated_us = 1.5 * streaming_us(request)});
      };
      const bool takes = reduction.computation.takes;
      propose(columns_variant(demands, vector, readings, takes));
      if (const std::optional<Variant> tall = tall_variant(demands, takes); tall && vector >= 2) {
        Choice& choice = propose(*tall);
        // It needs segments and chunks that fill its loads.
        const bool suits = reduction.count >= 6 * reduction.segments.value().count &&
                           choice.depth > least_column_work;
        choice.estimated_us *= suits ? 0.95 : 1.05;
      }
    }
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Reduction& reduction = request.reduction;
    const Variant& variant = choice.variant;
    // Most cuts through short segments then need no carry, and chunks stay nearly equal.
    const i64 snap = choice.depth / 8;
    SegmentSchedule schedule(
        request, {choice.depth, end_weight_of(variant), snap, choice.width, variant.vector},
        variant.wide);
    const i64 blocks =
        ceil_div(static_cast<i64>(schedule.chunks.count) * choice.width, choice.threads);
    std::vector<std::uint64_t> geometry =
        words_of(ragged::ColumnsGeometry{.prefetch = prefetch_for(request, blocks, false),
                                         .chunks = schedule.chunks,
                                         .axis = axis_of(reduction),
                                         .lanes = gpu::field(choice.width),
                                         .by_lanes = divisor_of(choice.width, true),
                                         .places = schedule.places});
    for (std::size_t i = 0; i < reduction.arrays(); ++i) {
      const auto keeps_slots = [&](const LogicalAxis& axis) {
        return axis.strides.at(i) % variant.vector == 0;
      };
      const bool is_aligned = variant.vector > 1 && schedule.places.uneven_lanes == 0 &&
                              keeps_slots(reduced_axis_of(reduction)) &&
                              std::ranges::all_of(std::span(schedule.kept).subspan(1), keeps_slots);
      append_geometry(geometry, array_geometry(reduction, schedule.kept, i, is_aligned));
    }
    const LaunchShape shape = shape_of_blocks(blocks, choice.threads, request.device);
    return std::move(schedule).finished_with(variant, shape, std::move(geometry));
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    std::vector<Variant> all = bookkeeping_variants();
    for (const bool wide : {false, true}) {
      const gpu::Demands demands(computation, device, wide);
      if (const std::optional<Variant> tall = tall_variant(demands, computation.takes))
        all.push_back(*tall);
      for (const Readings& readings : all_readings(computation, {Reading::constant})) {
        if (readings[0] != Reading::contiguous) continue;
        for (int vector = readings == Readings{} ? 1 : 2; vector <= most_columns(demands, readings);
             vector *= 2) {
          all.push_back(columns_variant(demands, vector, readings, computation.takes));
          all.push_back(carries_variant(computation, device, wide, vector));
        }
      }
    }
    return all;
  }
};

}  // namespace

const Solver& column_segments_solver() {
  static const ColumnSegments solver;
  return solver;
}

}  // namespace dynreduce::segments

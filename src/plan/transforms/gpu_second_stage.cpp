#include "plan/transforms/gpu_second_stage.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "plan/gpu/request.hpp"
#include "plan/transforms/gpu_work.hpp"
#include "plan/walks.hpp"

namespace dynreduce::transforms {
namespace {

using gpu::real;

constexpr std::string_view second_stage_header = "gpu/transforms/second_stage.h";
constexpr Family map_slots{"map-slots", second_stage_header, "gpu::SecondStage"};
constexpr Family map_general{"map-general", second_stage_header, "gpu::SecondStage"};

/// The strips that a layout's innermost axes make, cut into slots of `vector` elements.
class Strips {
 public:
  Strips(const Request& request, const MapDemands& demands, const Variant& variant, i64 axes)
      : request_(request),
        demands_(demands),
        variant_(variant),
        // Without a map, the kernel only needs to find where each reduction starts.
        walks_(demands.result_bytes == 0 ? Walks(request.layout) : Walks(request.layout, axes)),
        result_(request.layout.array_count - 1),
        slots_(walks_.item_count() / variant.vector) {
    walks_.vector = variant.vector;
    if (!walks_.items.empty() && walks_.items.back().reduced) outermost_ = walks_.items.back();
    row_ = walks_.item_count() / std::max<i64>(outermost_.length, 1);
  }

  /// Whether the kernel can take them.
  [[nodiscard]] bool fit() const {
    if (variant_.vector == 1) return walks_.outer_axes() <= general_outer_axes();
    i64 stride = 1;
    for (const Axis& axis : walks_.items) {
      if (axis.strides.at(result_) != std::exchange(stride, stride * axis.length)) return false;
    }
    return slots_ > 0 && walks_.fit_tuned_kernels(request_.layout);
  }

  void add_choices(std::vector<Choice>& choices) const {
    const i64 sector_slots = std::max<i64>(sector_elements() / variant_.vector, 1);
    for (const i64 unit : {i64{1}, sector_slots}) {
      for (i64 periods = variant_.loads; periods <= 8 * i64{variant_.loads}; periods *= 2) {
        choices.push_back(choice_with(unit, periods));
        if (choices.back().depth < periods && choices.back().width <= gpu::max_threads) break;
      }
      if (sector_slots == 1) break;
    }
  }

  [[nodiscard]] double estimate(const Choice& choice) const {
    if (demands_.result_bytes > 0)
      return threads(choice) > 0 ? estimated_us(work_of(choice), request_.device) : 0;
    const TransformTuning& tuning = request_.device.calibration.transforms;
    return tuning.statistics_us + tuning.statistics_ns * 1e-3 * real(request_.reduction.outputs);
  }

  [[nodiscard]] Launch launch(const Choice& choice) {
    const bool wide = variant_.wide;
    kernels::MapShape shape{};
    shape.items_per_split = choice.depth;
    shape.period_slots = choice.width;
    shape.by_period_slots = divisor_of(choice.width, wide);
    shape.splits = choice.splits;
    shape.by_splits = divisor_of(choice.splits, wide);
    shape.alignment = alignment(choice);
    walks_.period =
        outermost_.in_steps_of(choice.width * variant_.vector / std::max<i64>(row_, 1), 1);

    const i64 blocks =
        ceil_div(std::max(threads(choice), request_.reduction.outputs), choice.threads);
    constexpr i64 most_along_y = 65535;
    const i64 lines = ceil_div(blocks, request_.device.max_blocks);
    const i64 planes = ceil_div(lines, most_along_y);
    return {{variant_, request_.reduction.computation, request_.device.target},
            {.grid = {launch_size(ceil_div(blocks, lines)), launch_size(ceil_div(lines, planes)),
                      launch_size(planes)},
             .threads = launch_size(choice.threads),
             .early_start = request_.device.early_start},
            map_geometry(request_, walks_, shape, wide)};
  }

 private:
  [[nodiscard]] i64 general_outer_axes() const {
    return kernels::map_outer_axes(static_cast<int>(result_), true);
  }
  [[nodiscard]] i64 sector_elements() const {
    return std::max<i64>(gpu::sector_bytes / std::max<i64>(demands_.result_bytes, 1),
                         variant_.vector);
  }
  /// Whether no two waves write to one sector. A short strip would have too many elements before
  /// it.
  [[nodiscard]] bool keeps_to_sectors(const Choice& choice) const {
    return choice.width * variant_.vector % sector_elements() == 0 && slots_ >= gpu::max_threads;
  }
  [[nodiscard]] i64 alignment(const Choice& choice) const {
    return keeps_to_sectors(choice) ? sector_elements() : variant_.vector;
  }
  [[nodiscard]] i64 threads(const Choice& choice) const {
    if (demands_.result_bytes == 0 || request_.reduction.count == 0) return 0;
    return walks_.output_count() * choice.splits * choice.width;
  }

  /// A period's slots are a multiple of `unit`. Where the strip allows, they are enough for a
  /// block.
  [[nodiscard]] Choice choice_with(i64 unit, i64 most_periods) const {
    const i64 slots = std::max<i64>(slots_, 1);
    const i64 period = std::lcm(std::max<i64>(row_, 1), unit * variant_.vector) / variant_.vector;
    const i64 wanted = request_.search.both_widths && unit == 1
                           ? 1
                           : std::min(gpu::max_threads, ceil_div(slots, most_periods));
    const i64 width = std::min(round_up(wanted, period), slots);
    const i64 periods = ceil_div(slots, width);
    const i64 splits = ceil_div(periods, most_periods);
    Choice choice{.variant = variant_,
                  .threads = gpu::max_threads,
                  .width = width,
                  .depth = ceil_div(periods, splits),
                  .splits = splits,
                  .reach = std::ssize(walks_.items)};
    choice.estimated_us = estimate(choice);
    return choice;
  }

  /// To load one slot of the array, as kernel_templates/gpu/transforms/track.h does.
  [[nodiscard]] double instructions_for(std::size_t array) const {
    const TransformTuning& tuning = request_.device.calibration.transforms;
    if (outermost_.strides.at(array) == 0 || variant_.vector == 1)
      return outermost_.strides.at(array) == 0 ? 0 : tuning.track_instructions;
    const std::vector<Axis>& axes = request_.layout.axes;
    const i64 along = axes[0].strides.at(array);
    const bool in_step = std::ranges::all_of(axes, [&](const Axis& axis) {
      return (axis.strides.at(array) - axis.strides.at(result_)) % variant_.vector == 0;
    });
    const bool whole = axes[0].length % variant_.vector == 0 || axes[0].length >= 1024;
    const bool alike = std::ranges::all_of(walks_.items, [&](const Axis& axis) {
      return axis.strides.at(array) == axis.strides.at(result_);
    });
    const bool takes_one_load = along == 0 ? whole : along == 1 && in_step && (whole || alike);
    return tuning.track_instructions +
           (takes_one_load ? 0 : tuning.track_gathering_instructions * variant_.vector);
  }

  [[nodiscard]] MapWork work_of(const Choice& choice) const {
    const DeviceInfo& device = request_.device;
    const TransformTuning& tuning = device.calibration.transforms;
    const double vector = variant_.vector;
    const bool keeps_inner = !walks_.items.empty() && !walks_.items[0].reduced;
    const double prepares = keeps_inner || (row_ > 1 && walks_.items[0].length < 64) ? vector : 1;
    double per_slot = tuning.track_instructions + vector * demands_.map_per_element;
    for (std::size_t array = 0; array < result_; ++array) per_slot += instructions_for(array);
    const double channels = real(static_cast<i64>(result_) + 2);
    const double once = tuning.strip_instructions + prepares * (demands_.map_per_output + 10) +
                        vector * (channels + 2) * real(std::ssize(request_.layout.axes) + 1);
    const bool has_edges = walks_.item_count() % alignment(choice) != 0;
    const double edges =
        has_edges ? std::min(device.wave_width / real(choice.width * choice.splits), 1.0) : 0;
    const double instructions = once * (1 + edges) + real(round_up(choice.depth, 4)) * per_slot;

    const double elements = real(request_.reduction.outputs * request_.reduction.count);
    const double wave_bytes =
        real(std::min<i64>(choice.width, device.wave_width)) * vector * real(demands_.result_bytes);
    const double scattering =
        (keeps_to_sectors(choice) ? tuning.segment_bytes : tuning.misaligned_period_bytes) /
        wave_bytes;
    const double cached = std::min(elements * real(demands_.reduced_bytes),
                                   tuning.cache_share * real(device.l2_bytes));
    const double states = real(threads(choice)) * prepares * real(demands_.state_bytes);
    const double trips = real(ceil_div(choice.depth, variant_.loads)) + 0.5 + edges;
    return {.corrections = variant_.vector > 1 ? tuning.map_slots : tuning.map_general,
            .traits = {.variant = variant_,
                       .blocks = ceil_div(threads(choice), choice.threads),
                       .threads = choice.threads,
                       .team = std::min(choice.width, choice.threads),
                       .cluster = 1,
                       .trips = trips,
                       .misaligned = !keeps_to_sectors(choice),
                       .element_bytes = demands_.input_bytes,
                       .state_bytes = demands_.state_bytes},
            .bytes = elements *
                         (real(demands_.read_bytes) * input_spread(request_.layout, demands_) +
                          real(demands_.result_bytes)) *
                         (1 + scattering) +
                     (keeps_inner ? states * tuning.state_share : 0) -
                     cached * (1 - tuning.reread_share),
            .instructions = instructions,
            .life_us = tuning.period_trip_us * trips + tuning.instruction_us * instructions};
  }

  const Request& request_;
  const MapDemands& demands_;
  Variant variant_;
  Walks walks_;
  std::size_t result_;
  /// The most that a strip can have.
  i64 slots_;
  /// A strip's reduced axis, and the elements inside one step of it.
  Axis outermost_{};
  i64 row_;
};

Variant second_stage_variant(const MapDemands& demands, const Family& family, i64 vector,
                             bool wide) {
  const i64 arrays = demands.arrays_read() + 1;
  const i64 slot_words = words_in(demands.held_bytes, vector);
  // As many as make 64 bytes of the widest array, if the registers hold those of all.
  const auto loads = static_cast<int>(std::clamp<i64>(
      std::min(64 / (vector * demands.widest_bytes), power_of_two_below(32 / slot_words)), 4,
      wide ? 8 : 16));
  const i64 late_bytes = vector * std::reduce(demands.late_bytes.begin(), demands.late_bytes.end());
  const i64 late_words = kernels::second_stage_group(loads, static_cast<int>(late_bytes)) *
                         words_in(demands.late_bytes, vector);
  // Elements of under 4 bytes have a register each while they are gathered.
  const i64 gathered = vector > 1 && demands.input_bytes < 4 ? loads * vector / 2 : 0;
  const i64 needed = (vector == 1 ? 24 : 16) + loads * slot_words + late_words +
                     words_in(demands.steady_bytes, vector) + gathered +
                     vector * demands.factors_bytes / 4 +
                     arrays * (2 + (vector - 1) * (wide ? 2 : 1));
  return {.family = &family,
          .loads = loads,
          .vector = static_cast<int>(vector),
          .wide = wide,
          .registers = demands.register_limit(
              needed, 24 + 2 * (demands.state_bytes / 4) + (wide ? 12 : 6) * arrays)};
}

}  // namespace

std::vector<Variant> second_stage_variants(const MapDemands& demands, bool wide) {
  std::vector<Variant> variants;
  if (demands.result_bytes > 0) {
    variants.push_back(
        second_stage_variant(demands, map_slots, demands.vector(Slotting::columns), wide));
  }
  variants.push_back(second_stage_variant(demands, map_general, 1, wide));
  return variants;
}

std::vector<Choice> second_stage_choices(const Request& request, const MapDemands& demands,
                                         const Variant& variant) {
  const std::vector<Axis>& axes = request.layout.axes;
  if (demands.result_bytes == 0) {
    Choice choice{.variant = variant, .threads = gpu::max_threads};
    choice.estimated_us = second_stage_us(request, demands, choice);
    return {choice};
  }
  const bool reduces_nothing = std::ranges::none_of(axes, &Axis::reduced);
  std::vector<Choice> choices;
  for (i64 count = 0; count <= std::ssize(axes); ++count) {
    if (reduces_nothing ? count < std::ssize(axes) : count == 0 || !axes[count - 1].reduced)
      continue;
    const Strips strips(request, demands, variant, count);
    if (strips.fit()) strips.add_choices(choices);
  }
  return choices;
}

double second_stage_us(const Request& request, const MapDemands& demands, const Choice& choice) {
  return Strips(request, demands, choice.variant, choice.reach).estimate(choice);
}

Launch second_stage(const Request& request, const MapDemands& demands, const Choice& choice) {
  return Strips(request, demands, choice.variant, choice.reach).launch(choice);
}

}  // namespace dynreduce::transforms

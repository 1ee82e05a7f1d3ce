#include "plan/transforms/gpu_cost.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plan/gpu/cost.hpp"
#include "plan/transforms/gpu_slotting_table.hpp"
#include "plan/transforms/gpu_work.hpp"
#include "plan/walks.hpp"

namespace dynreduce::transforms {
namespace {

using gpu::real;

/// Contiguous elements that the threads of a block reach with one load each, and with all of them.
struct Pieces {
  double by_wave;
  double by_block;
};

Pieces pieces_of(const MapLaunch& launch) {
  const Walks& walks = launch.walks;
  const std::size_t array =
      launch.demands.result_bytes == 0 ? 0 : launch.request.layout.array_count - 1;
  // Grows a piece along the first axes of the two walks, for as long as it stays contiguous.
  const auto piece = [&](i64 outputs, i64 items) {
    i64 elements = walks.vector;
    std::array<std::span<const Axis>, 2> left{walks.outputs, walks.items};
    std::array taken{outputs, items};
    for (std::size_t tries = 0, walk = 0; tries++ < 2; walk ^= 1) {
      const auto& axes = left.at(walk);
      if (axes.empty() || std::abs(axes[0].strides.at(array)) > elements) continue;
      elements *= std::min(taken.at(walk), axes[0].length);
      if (taken.at(walk) < axes[0].length) break;
      // Where outputs lie inside a reduced axis, a block that ends among them cuts every run.
      const bool lies_inside = walk == 0 && axes.size() > 1 && axes[1].strides.at(array) > elements;
      if (lies_inside && taken.at(walk) % axes[0].length != 0) break;
      taken.at(walk) /= std::max<i64>(axes[0].length, 1);
      left.at(walk) = axes.subspan(1);
      tries = 0;
    }
    return real(std::max<i64>(elements, 1));
  };
  const i64 wave = launch.request.device.wave_width;
  const i64 lanes_in_wave = launch.lanes() / launch.waves();
  return {piece(wave / lanes_in_wave, lanes_in_wave),
          piece(launch.block_outputs(), launch.items_per_split())};
}

/// The share of a thread's items that are not in its registers when it maps them.
double share_let_go(const MapLaunch& launch) {
  if (launch.demands.result_bytes == 0) return 0;
  return real((launch.rounds() - 1) * launch.choice.variant.loads) / real(launch.thread_items());
}

/// The share that it reads a second time, since they are not on the shelf either.
double share_read_again(const MapLaunch& launch) {
  return share_let_go(launch) -
         real(launch.shelved_rounds() * launch.choice.variant.loads) / real(launch.thread_items());
}

/// How many of a wave's first loads from a stretch meet in one bank of shared memory.
double bank_conflicts(const MapLaunch& launch) {
  constexpr i64 banks = 32;
  const auto offset_of = [](const std::vector<Axis>& axes, i64 number) {
    i64 offset = 0;
    for (const Axis& axis : axes)
      offset += std::exchange(number, number / axis.length) % axis.length * axis.strides[0];
    return offset;
  };
  std::array<i64, banks> words{};
  for (i64 thread = 0; i64 & word : words) {
    word = (offset_of(launch.walks.outputs, thread / launch.lanes()) +
            offset_of(launch.walks.items, thread % launch.lanes())) *
           launch.demands.input_bytes / 4;
    ++thread;
  }
  std::ranges::sort(words);
  std::array<i64, banks> hits{};
  for (const i64 word : std::span(words.begin(), std::ranges::unique(words).begin()))
    ++hits.at(static_cast<std::size_t>(word) % banks);
  return real(std::ranges::max(hits));
}

struct ThreadWork {
  double instructions;
  /// From the start of its block to the end, with nothing else in the way.
  double life_us;
};

/// An operand that is the same for all items is loaded only at the start of a round.
double late_loads_per_item(const MapLaunch& launch) {
  double loads = 0;
  for (const std::size_t array : launch.demands.late_arrays) {
    const auto stays = [&](const Axis& axis) { return axis.strides.at(array) == 0; };
    loads += std::ranges::all_of(launch.walks.items, stays) ? 0.4 : 1;
  }
  return loads;
}

double instructions_for_items(const MapLaunch& launch) {
  const MapDemands& demands = launch.demands;
  const TransformTuning& tuning = launch.request.device.calibration.transforms;
  const Variant& variant = launch.choice.variant;
  const double width = real(demands.width(launch.slotting));
  const double items = real(launch.thread_items());
  const double per_access =
      (variant.vector == 1 ? tuning.single_access_instructions : tuning.slot_access_instructions) +
      (variant.irregular ? tuning.irregular_access_instructions : 0) +
      (launch.slotting == Slotting::short_rows ? tuning.staging_instructions : 0) +
      (launch.slotting == Slotting::short_singles
           ? tuning.bank_instructions * bank_conflicts(launch) - tuning.spared_single_instructions
           : 0) +
      tuning.instructions_per_axis * std::max(real(std::ssize(launch.walks.items)) - 1, 0.0);
  const double loads = real(launch.rounds() * variant.loads) + items * share_read_again(launch);
  double instructions = loads * per_access * real(std::ssize(demands.held_bytes));
  instructions += tuning.shelf_instructions * real(launch.shelved_rounds() * variant.loads);
  const double tile_items = std::min(
      real(variant.loads),
      kernels::map_tile_elements(demands.state_bytes, variant.irregular) * width / variant.vector);
  instructions +=
      std::ceil(items / tile_items) *
      (tile_items * variant.vector * demands.effort.per_element + width * demands.effort.per_tile);
  if (demands.result_bytes > 0) {
    // An operand's slots are seldom aligned like those of an odd row.
    const bool gathers =
        variant.irregular && std::ranges::count(launch.walks.along_slot.strides, 1) > 2;
    const double per_operand =
        per_access + (gathers ? tuning.gathering_instructions * variant.vector : 0);
    instructions += items * (variant.vector * demands.map_per_element + per_access +
                             per_operand * late_loads_per_item(launch));
  }
  return instructions;
}

ThreadWork work_of(const MapLaunch& launch) {
  const MapDemands& demands = launch.demands;
  const Choice& choice = launch.choice;
  const TransformTuning& tuning = launch.request.device.calibration.transforms;
  const double state_words = real(demands.state_bytes) / 4;
  const double per_merge = demands.effort.per_merge + state_words;
  const double exchanges = log2_up(launch.lanes() / launch.waves());
  const double closing = exchanges * per_merge + (launch.meets() ? 10 : demands.map_per_output);
  const double own = tuning.thread_instructions +
                     10 * real(std::ssize(demands.held_bytes) + std::ssize(demands.late_bytes)) +
                     instructions_for_items(launch) +
                     real(demands.width(launch.slotting)) * closing;
  const double trips = real(launch.rounds()) + real(launch.thread_items()) *
                                                   share_read_again(launch) / choice.variant.loads;
  const double passes = real(ceil_div(launch.block_outputs(), launch.teams()));
  ThreadWork work{own * passes, tuning.trip_us * trips + passes * (tuning.instruction_us * own +
                                                                   tuning.exchange_us * exchanges)};
  if (!launch.meets()) return work;

  // Only the helpers work in a meeting, while the others wait.
  const i64 helpers = launch.helpers();
  const auto merges_of = [&](i64 parts) {
    return real(ceil_div(parts, helpers) - 1 + log2_up(std::min(helpers, parts)));
  };
  const double merges = merges_of(launch.waves()) + merges_of(choice.splits);
  const double sends = choice.cluster ? real(choice.splits) * state_words : 0;
  const double helping = merges * per_merge + demands.map_per_output + 2 * sends + 40;
  const double helping_share =
      real(round_up(launch.block_reductions() * helpers, launch.request.device.wave_width)) /
      real(choice.threads);
  work.instructions += helping * helping_share;
  work.life_us +=
      tuning.barrier_us +
      std::ceil(helping_share) * (tuning.instruction_us * helping + tuning.exchange_us * merges) +
      (choice.cluster
           ? tuning.cluster_us + tuning.sent_word_us * sends * real(launch.block_reductions())
           : 0);
  return work;
}

/// Of an element of the input or of the result.
i64 narrowest_bytes(const MapDemands& demands) {
  return demands.result_bytes > 0 ? std::min(demands.input_bytes, demands.result_bytes)
                                  : demands.input_bytes;
}

bool is_misaligned(const MapLaunch& launch) {
  const std::vector<Axis>& axes = launch.request.layout.axes;
  return !launch.is_staged() && axes.size() > 1 &&
         axes[1].stride * narrowest_bytes(launch.demands) % gpu::sector_bytes != 0;
}

/// The bytes that move, and those that could have in the time that small pieces cost.
double weighted_bytes(const MapLaunch& launch, double blocks_at_once) {
  const MapDemands& demands = launch.demands;
  const DeviceInfo& device = launch.request.device;
  const TransformTuning& tuning = device.calibration.transforms;
  const Variant& variant = launch.choice.variant;
  const double again = share_read_again(launch);
  const double waiting_bytes =
      blocks_at_once * again *
      real(launch.choice.threads * launch.thread_items() * variant.vector * demands.reduced_bytes);
  const double cache_bytes = tuning.cache_share * real(device.l2_bytes);
  const double missed = waiting_bytes > cache_bytes ? 1 - cache_bytes / waiting_bytes : 0;
  const double reread = again * (missed + tuning.reread_share * (1 - missed));

  const Pieces pieces = pieces_of(launch);
  const double element_bytes = real(narrowest_bytes(demands));
  const bool misaligned = is_misaligned(launch);
  const double wave_bytes = launch.is_staged() ? 512 : pieces.by_wave * element_bytes;
  const double scattering =
      (misaligned ? tuning.misaligned_stretch_bytes : tuning.stretch_bytes) /
          (pieces.by_block * element_bytes) +
      (misaligned ? tuning.misaligned_segment_bytes : tuning.segment_bytes) / wave_bytes +
      tuning.partial_sector_share * std::max(real(gpu::sector_bytes) / wave_bytes - 1, 0.0);
  const Reduction& reduction = launch.request.reduction;
  const double read = (real(demands.read_bytes) + real(demands.reduced_bytes) * reread) *
                      input_spread(launch.request.layout, demands);
  return real(reduction.outputs * reduction.count) * (read + real(demands.result_bytes)) *
         (1 + scattering);
}

}  // namespace

i64 MapLaunch::helpers() const {
  return std::min({std::max(waves(), choice.splits), i64{request.device.wave_width},
                   std::max<i64>(choice.threads / block_reductions(), 1)});
}

i64 MapLaunch::output_blocks() const {
  const i64 line = is_staged() ? dense_outputs(request.layout).value().most : walks.output_count();
  return walks.output_count() / line * ceil_div(line, block_outputs());
}

i64 MapLaunch::shared_bytes() const {
  if (is_staged()) {
    const auto room = [&](i64 element_bytes) {
      return round_up(block_outputs() * request.reduction.count * element_bytes, 16) + 16;
    };
    return room(demands.input_bytes) + room(demands.result_bytes);
  }
  const i64 states = (waves() + (choice.cluster ? choice.splits : 0)) * block_reductions();
  const i64 meeting = round_up(gpu::inbox_header_bytes + states * demands.state_bytes, 8) +
                      block_reductions() * demands.factors_bytes;
  return (meets() ? round_up(meeting, 32) : 0) + shelved_rounds() * shelf_bytes_per_round();
}

kernels::MapShape MapLaunch::shape() const {
  kernels::MapShape shape{};
  shape.items_per_split = items_per_split();
  shape.column_shift = log2_up(columns());
  shape.lane_shift = log2_up(lanes());
  shape.blocks = choice.cluster ? choice.splits : 0;
  shape.helper_shift = log2_up(helpers());
  shape.shelved_rounds = shelved_rounds();
  shape.shelf_offset = shared_bytes() - shelved_rounds() * shelf_bytes_per_round();
  if (is_staged()) {
    const i64 line = dense_outputs(request.layout).value().most;
    shape.block_outputs = block_outputs();
    shape.line_outputs = line;
    shape.splits = ceil_div(line, block_outputs());
    shape.by_splits = divisor_of(ceil_div(line, block_outputs()), false);
  }
  return shape;
}

double MapLaunch::estimated_us() const {
  const DeviceInfo& device = request.device;
  const ThreadWork own = work_of(*this);
  MapWork work{.corrections = device.calibration.transforms.*slotting_row(slotting).corrections,
               .traits = {.variant = choice.variant,
                          .blocks = output_blocks() * choice.splits,
                          .threads = choice.threads,
                          .team = lanes(),
                          .cluster = choice.splits,
                          .trips = real(rounds()),
                          .misaligned = is_misaligned(*this),
                          .element_bytes = demands.input_bytes,
                          .state_bytes = demands.state_bytes},
               .shared_bytes = shared_bytes(),
               .instructions = own.instructions,
               .life_us = own.life_us};
  work.bytes = weighted_bytes(
      *this, real(std::min(work.traits.blocks, work.resident_blocks(device) * device.processors)));
  return transforms::estimated_us(work, device);
}

void estimate_launches(const Request& request, Slotting slotting, std::span<Choice> choices) {
  const MapDemands demands(request.reduction.computation, request.device);
  const Walks walks = walks_for(request, demands, slotting).value();
  for (Choice& choice : choices)
    choice.estimated_us = MapLaunch{request, demands, walks, slotting, choice}.estimated_us();
}

}  // namespace dynreduce::transforms

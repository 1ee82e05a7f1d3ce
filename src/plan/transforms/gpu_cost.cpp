#include "plan/transforms/gpu_cost.hpp"

#include <algorithm>
#include <cmath>

#include "plan/gpu/cost.hpp"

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
    for (std::size_t tries = 0, walk = 0; tries < 2; walk ^= 1, ++tries) {
      const auto& axes = left.at(walk);
      if (axes.empty() || std::abs(axes[0].strides.at(array)) > elements) continue;
      elements *= std::min(taken.at(walk), axes[0].length);
      if (taken.at(walk) < axes[0].length) break;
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

/// The share of a thread's items that it reads a second time.
double share_read_again(const MapLaunch& launch) {
  if (!launch.reduces || launch.demands.result_bytes == 0) return 0;
  return std::max(1 - launch.choice.variant.loads / real(launch.thread_items()), 0.0);
}

struct ThreadWork {
  double instructions;
  /// From the start of its block to the end, with nothing else in the way.
  double life_us;
};

double instructions_for_items(const MapLaunch& launch) {
  const MapDemands& demands = launch.demands;
  const TransformTuning& tuning = launch.request.device.transform_tuning;
  const Variant& variant = launch.choice.variant;
  const double width = real(demands.width(launch.slotting));
  const double items = real(launch.thread_items());
  const double per_access =
      (variant.vector == 1 ? tuning.single_access_instructions : tuning.slot_access_instructions) +
      (variant.irregular ? tuning.irregular_access_instructions : 0) + (variant.wide ? 3 : 0) +
      (launch.slotting == Slotting::short_rows ? tuning.staging_instructions : 0) +
      tuning.instructions_per_axis * std::max(real(std::ssize(launch.walks.items)) - 1, 0.0);
  const double loads = real(launch.rounds() * variant.loads) + items * share_read_again(launch);
  double instructions = loads * per_access * real(std::ssize(demands.held_bytes));
  if (launch.reduces) {
    const double tile_items = std::min(
        real(variant.loads), kernels::map_tile_elements(demands.state_bytes, variant.irregular) *
                                 width / variant.vector);
    instructions +=
        std::ceil(items / tile_items) * (tile_items * variant.vector * demands.effort.per_element +
                                         width * demands.effort.per_tile);
  }
  if (demands.result_bytes > 0) {
    // An operand's slots are seldom aligned like those of an odd row.
    const double per_operand =
        per_access + (variant.irregular ? tuning.gathering_instructions * variant.vector : 0);
    instructions += items * (variant.vector * demands.map_per_element + per_access +
                             per_operand * real(std::ssize(demands.late_bytes)));
  }
  return instructions;
}

ThreadWork work_of(const MapLaunch& launch) {
  const MapDemands& demands = launch.demands;
  const Choice& choice = launch.choice;
  const TransformTuning& tuning = launch.request.device.transform_tuning;
  const double state_words = real(demands.state_bytes) / 4;
  const double per_merge = demands.effort.per_merge + state_words;
  const double exchanges = launch.reduces ? log2_up(launch.lanes() / launch.waves()) : 0;
  const double closing = exchanges * per_merge + (launch.meets() ? 10 : demands.map_per_output);
  const double own = tuning.thread_instructions +
                     10 * real(std::ssize(demands.held_bytes) + std::ssize(demands.late_bytes)) +
                     instructions_for_items(launch) +
                     real(demands.width(launch.slotting)) * closing;
  const double trips = real(launch.rounds()) + real(launch.thread_items()) *
                                                   share_read_again(launch) / choice.variant.loads;
  ThreadWork work{
      own, tuning.trip_us * trips + tuning.instruction_us * own + tuning.exchange_us * exchanges};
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

/// The bytes that move, and those that could have in the time that small pieces cost.
double weighted_bytes(const MapLaunch& launch, double blocks_at_once) {
  const MapDemands& demands = launch.demands;
  const DeviceInfo& device = launch.request.device;
  const TransformTuning& tuning = device.transform_tuning;
  const Variant& variant = launch.choice.variant;
  const double again = share_read_again(launch);
  const double waiting_bytes =
      blocks_at_once * again *
      real(launch.choice.threads * launch.thread_items() * variant.vector * demands.reduced_bytes);
  const double cache_bytes = tuning.cache_share * real(device.l2_bytes);
  const double missed = waiting_bytes > cache_bytes ? 1 - cache_bytes / waiting_bytes : 0;
  const double reread = again * (missed + tuning.reread_share * (1 - missed));

  const Pieces pieces = pieces_of(launch);
  const double element_bytes =
      real(demands.result_bytes > 0 ? std::min(demands.input_bytes, demands.result_bytes)
                                    : demands.input_bytes);
  const bool misaligned = variant.irregular || variant.vector == 1;
  const double wave_bytes =
      launch.slotting == Slotting::short_rows ? 512 : pieces.by_wave * element_bytes;
  const double scattering =
      (misaligned ? tuning.misaligned_stretch_bytes : tuning.stretch_bytes) /
          (pieces.by_block * element_bytes) +
      (misaligned ? tuning.misaligned_segment_bytes : tuning.segment_bytes) / wave_bytes +
      tuning.partial_sector_share * std::max(real(gpu::sector_bytes) / wave_bytes - 1, 0.0);
  const Reduction& reduction = launch.request.reduction;
  return real(reduction.outputs * reduction.count) *
         (real(demands.read_bytes + demands.result_bytes) + real(demands.reduced_bytes) * reread) *
         (1 + scattering);
}

}  // namespace

i64 MapLaunch::helpers() const {
  return std::min({std::max(waves(), choice.splits), i64{request.device.wave_width},
                   std::max<i64>(choice.threads / block_reductions(), 1)});
}

i64 MapLaunch::shared_bytes() const {
  if (slotting == Slotting::short_rows) {
    const auto room = [&](i64 element_bytes) {
      return round_up(
          block_outputs() * walks.item_count() * round_up(walks.vector * element_bytes, 4), 16);
    };
    return room(demands.input_bytes) + room(demands.result_bytes);
  }
  if (!meets()) return 0;
  const i64 states = (waves() + (choice.cluster ? choice.splits : 0)) * block_reductions();
  return round_up(gpu::inbox_header_bytes + states * demands.state_bytes, 8) +
         block_reductions() * demands.factors_bytes;
}

kernels::MapShape MapLaunch::shape() const {
  kernels::MapShape shape{};
  shape.items_per_split = items_per_split();
  shape.column_shift = log2_up(columns());
  shape.lane_shift = log2_up(lanes());
  return shape;
}

double MapLaunch::estimated_us() const {
  const DeviceInfo& device = request.device;
  const TransformTuning& tuning = device.transform_tuning;
  const ThreadWork work = work_of(*this);
  const double blocks = real(output_blocks() * choice.splits);
  const double resident =
      real(std::min({gpu::resident_threads(choice.variant.registers, device) / choice.threads,
                     device.shared_bytes_per_processor / (shared_bytes() + 1024), i64{32}}));
  const double at_once = std::min(blocks, resident * device.processors);

  const double memory_us =
      weighted_bytes(*this, at_once) / (device.gigabytes_per_second * 1e3 * tuning.bandwidth_share);
  const double issue_us =
      blocks / std::min(blocks, real(device.processors)) *
      (real(choice.threads) * work.instructions / tuning.processor_instructions_per_us +
       tuning.block_start_us);
  const double waiting_us =
      work.life_us * (blocks - at_once) / at_once * resident / (resident - tuning.idle_blocks);
  // The three overlap, and the less the more alike they are.
  const auto power = [&](double us) { return std::pow(us, tuning.overlap); };
  const double bound_us =
      std::pow(power(memory_us) + power(issue_us) + power(waiting_us), 1 / tuning.overlap);
  const double surcharge =
      tuning.surcharge_per_cluster_doubling * (choice.cluster ? log2_up(choice.splits) : 0) +
      tuning.lone_block_surcharge / resident;
  return tuning.launch_us + bound_us * (1 + surcharge) + work.life_us;
}

}  // namespace dynreduce::transforms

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

}  // namespace

i64 MapLaunch::helpers() const {
  return std::min({std::max(waves(), choice.splits), i64{request.device.wave_width},
                   std::max<i64>(choice.threads / block_reductions(), 1)});
}

i64 MapLaunch::shared_bytes() const {
  if (!reduces || (waves() == 1 && !choice.cluster)) return 0;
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
  const Variant& variant = choice.variant;
  const Effort& effort = demands.effort;
  const bool maps = demands.result_bytes > 0;
  const double blocks = real(output_blocks() * choice.splits);
  const double width = real(demands.width(slotting));
  const double items = real(thread_items());
  const double again = reduces && maps ? std::max(items - variant.loads, 0.0) : 0;

  // One thread's instructions.
  const double arrays = real(std::ssize(demands.held_bytes) + std::ssize(demands.late_bytes) + 1);
  const double per_access = (variant.vector == 1 ? 4 : 8) + (variant.irregular ? 10 : 0) +
                            (variant.wide ? 3 : 0) +
                            4 * std::max(real(std::ssize(walks.items)) - 1, 0.0);
  const double tile_items = std::min(
      real(variant.loads),
      kernels::map_tile_elements(demands.state_bytes, variant.irregular) * width / variant.vector);
  const double tiles = std::ceil(items / tile_items);
  const double merge_steps = reduces ? log2_up(lanes() / waves()) : 0;
  const double per_merge = effort.per_merge + real(demands.state_bytes) / 4;
  const bool meets = shared_bytes() > 0;
  double instructions = 60 + 10 * arrays + real(rounds() * variant.loads) * per_access +
                        again * per_access +
                        width * (merge_steps * per_merge + (meets ? 10 : demands.map_per_output));
  if (reduces)
    instructions +=
        tiles * (tile_items * variant.vector * effort.per_element + width * effort.per_tile);
  if (maps)
    instructions += items * (variant.vector * demands.map_per_element + (arrays - 1) * per_access);
  const double meeting_merges =
      !meets ? 0
             : std::ceil(real(block_reductions() * helpers()) / real(choice.threads)) *
                   (real(ceil_div(waves(), helpers()) + ceil_div(choice.splits, helpers()) - 2) +
                    log2_up(std::min(helpers(), waves())) +
                    log2_up(std::min(helpers(), choice.splits)));

  // One block's life, and how many live at once.
  const double life_us = tuning.trip_us * (real(rounds()) + again / variant.loads) +
                         tuning.instruction_us * (instructions + meeting_merges * per_merge +
                                                  (meets ? demands.map_per_output : 0)) +
                         tuning.exchange_us * (merge_steps + meeting_merges) +
                         (meets ? tuning.barrier_us : 0) + (choice.cluster ? tuning.cluster_us : 0);
  const double resident =
      real(std::min({gpu::resident_threads(variant.registers, device) / choice.threads,
                     device.shared_bytes_per_processor / (shared_bytes() + 1024), i64{32}}));
  const double at_once = std::min(blocks, resident * device.processors);
  const double busy = std::min(blocks, real(device.processors));

  // Memory.
  const double elements = real(request.reduction.outputs * request.reduction.count);
  const double read_bytes = elements * real(demands.input_bytes);
  const double waiting_bytes =
      at_once * real(choice.threads * variant.vector * demands.input_bytes) * again;
  const double cache_bytes = tuning.cache_share * real(device.l2_bytes);
  const double missed = waiting_bytes > cache_bytes ? 1 - cache_bytes / waiting_bytes : 0;
  const double reread = again / items * (missed + tuning.reread_share * (1 - missed));
  const Pieces pieces = pieces_of(*this);
  const double element_bytes =
      real(maps ? std::min(demands.input_bytes, demands.result_bytes) : demands.input_bytes);
  const double per_piece = variant.irregular || variant.vector == 1
                               ? tuning.misaligned_segment_bytes
                               : tuning.segment_bytes;
  const double sectors = std::max(real(gpu::sector_bytes) / (pieces.by_wave * element_bytes), 1.0);
  const double scattering =
      per_piece / (pieces.by_block * element_bytes) + tuning.partial_sector_share * (sectors - 1);
  const double bytes =
      (read_bytes * (1 + reread) + elements * real(demands.result_bytes)) * (1 + scattering);

  const double memory_us = bytes / (device.gigabytes_per_second * 1e3 * tuning.bandwidth_share);
  const double issue_us =
      blocks *
      (real(choice.threads) * instructions / tuning.processor_instructions_per_us +
       tuning.block_start_us) /
      busy;
  const double waiting_us =
      life_us * (blocks - at_once) / at_once * resident / (resident - tuning.idle_blocks);
  const auto fourth = [](double x) { return (x * x) * (x * x); };
  const double bound_us =
      std::pow(fourth(memory_us) * fourth(memory_us) + fourth(issue_us) * fourth(issue_us) +
                   fourth(waiting_us) * fourth(waiting_us),
               0.125);
  return tuning.launch_us + bound_us + life_us;
}

}  // namespace dynreduce::transforms

#include "plan/gpu/cost.hpp"

#include <algorithm>
#include <cmath>

#include "plan/gpu/corrections.hpp"

namespace dynreduce::gpu {
namespace {

double transfer_us(double bytes, const GpuRequest& request) {
  return bytes / (request.device.gigabytes_per_second * 1e3 * request.tuning.bandwidth_share);
}

double memory_us(const Work& work, const GpuRequest& request, double blocks_at_once) {
  const GpuTuning& tuning = request.tuning;
  const double small_pieces =
      tuning.segment_bytes / work.segment_bytes +
      (work.misaligned ? tuning.misaligned_stretch_bytes : tuning.aligned_stretch_bytes) /
          work.stretch_bytes;
  // Blocks that live for one trip read the input in address order. Long-lived ones drift apart, and
  // the more they have in flight, the more they get in each other's way.
  const double in_flight = blocks_at_once * work.bytes / (real(work.blocks) * work.trips);
  const double excess = in_flight > tuning.ample_bytes_in_flight
                            ? std::log2(in_flight / tuning.ample_bytes_in_flight)
                            : 0;
  const double disorder = (1 - 1 / work.trips) * (tuning.drift_surcharge +
                                                  tuning.surcharge_per_doubling_in_flight * excess);
  return transfer_us(work.bytes * (1 + small_pieces + disorder) +
                         work.scattered_writes * tuning.scattered_write_bytes,
                     request);
}

/// Whether blocks that would all fit at once do not as clusters, each of which has to lie within
/// one group of processors.
bool clusters_overflow(const Work& work, const GpuRequest& request, double resident) {
  const DeviceInfo& device = request.device;
  // As on an H100, where some of the groups lack a few processors.
  constexpr double group_processors = 16;
  constexpr double missing_groups = 0.75;
  if (work.cluster == 1 || real(work.blocks) > resident * device.processors) return false;
  const double groups = device.processors / group_processors - missing_groups;
  const double clusters = groups * std::floor(group_processors * resident / real(work.cluster));
  return real(work.blocks) > clusters * real(work.cluster);
}

}  // namespace

int resident_threads(int registers, const DeviceInfo& device) {
  if (device.simds == 0) {
    return std::min(device.threads_per_processor, device.registers_per_processor / registers);
  }
  const auto waves = static_cast<int>(64 / ceil_div(registers, device.register_portion));
  return std::min(device.threads_per_processor, waves * device.simds * device.wave_width);
}

i64 resident_blocks(i64 threads, i64 registers, i64 shared_bytes, const DeviceInfo& device) {
  constexpr i64 most = 32;
  const int by_threads =
      resident_threads(static_cast<int>(registers), device) / static_cast<int>(threads);
  const int by_memory =
      device.shared_bytes_per_processor / (static_cast<int>(shared_bytes) + reserved_shared_bytes);
  return std::min<i64>({by_threads, std::max(by_memory, 1), most});
}

double estimate_us(Work work, const Variant& variant, const GpuRequest& request) {
  const DeviceInfo& device = request.device;
  const GpuTuning& tuning = request.tuning;
  const FamilyTuning& family = tuning.*work.family;
  work.instructions *= family.instructions_factor;
  work.closing_steps *= family.closing_steps_factor;
  work.closing_instructions *= family.closing_instructions_factor;
  const double resident = real(
      std::max<i64>(resident_blocks(work.threads, work.registers, work.shared_bytes, device), 1));
  const double average = real(work.blocks) / device.processors;
  // Clusters must share a group of processors, and so spread less evenly.
  const double each = real(ceil_div(work.blocks, device.processors)) *
                      (1 + tuning.imbalance_per_cluster_doubling * log2_up(work.cluster));
  const double waves = std::max(1.0, each / resident);

  const double issue_us = each * real(work.threads) *
                          (work.instructions + work.closing_instructions) /
                          tuning.processor_instructions_per_us;
  const double closing_us = work.closing_steps * tuning.closing_step_us +
                            work.closing_instructions * tuning.closing_instruction_us;
  const double block_us = work.trips * tuning.trip_us + work.instructions * tuning.instruction_us +
                          tuning.closing_share * closing_us;

  const double lines_us =
      each * real(work.threads) / device.wave_width * work.cache_lines * tuning.cache_line_us;

  // These five limits overlap, though not fully.
  const auto square = [](double x) { return x * x; };
  const double steady_us =
      std::sqrt(square(memory_us(work, request, std::min(each, resident))) + square(issue_us) +
                square(waves * block_us) + square(each * tuning.block_start_us) + square(lines_us));

  const double starting_us = tuning.launch_us + std::min(work.trips, 3.0) * tuning.early_trip_us;
  // The emptier the last of a few waves is, the less there is to overlap its blocks' latency.
  const double last_wave_gap = std::ceil(average / resident) - average / resident;
  const double draining_us =
      closing_us + tuning.draining_share * steady_us / waves +
      (waves > 1
           ? (tuning.last_wave_share + tuning.empty_wave_share * last_wave_gap / waves) * block_us
           : 0);
  const double surcharge = waves > 1 ? 0 : tuning.uneven_surcharge * (1 - average / each);
  const double overflow_us =
      clusters_overflow(work, request, resident) ? tuning.cluster_overflow_share * block_us : 0;
  return corrected_us(starting_us + steady_us * (1 + surcharge) +
                          tuning.unhidden_issue_share * issue_us + draining_us + overflow_us,
                      {.variant = variant,
                       .blocks = work.blocks,
                       .threads = work.threads,
                       .team = work.team,
                       .cluster = work.cluster,
                       .trips = work.trips,
                       .misaligned = work.misaligned,
                       .element_bytes = request.element_bytes,
                       .state_bytes = request.state_bytes},
                      family.corrections, device);
}

double estimate_merge_us(const GpuRequest& request, i64 states_per_output) {
  const GpuTuning& tuning = request.tuning;
  const double states = real(request.reduction.outputs * states_per_output);
  const double bytes = states * real(request.state_bytes) +
                       real(request.reduction.outputs * request.output_bytes) +
                       request.scattered_writes * tuning.scattered_write_bytes;
  // With many splits, either the writes or the reads of the states are scattered.
  const double scattered = states_per_output > 4 * gather_batch
                               ? states * real(sector_bytes * ceil_div(request.state_bytes, 16))
                               : 0;
  const double weight =
      request.is_large() ? tuning.merged_bytes_weight_if_large : tuning.merged_bytes_weight;
  const double step_us =
      tuning.merge_step_us + tuning.merge_instruction_us * request.effort.per_merge;
  return tuning.merge_launch_us + step_us * log2_up(states_per_output) +
         transfer_us(weight * bytes + tuning.scattered_states_weight * scattered, request);
}

}  // namespace dynreduce::gpu

#include "plan/gpu/cost.hpp"

#include <algorithm>
#include <cmath>

namespace dynreduce::gpu {
namespace {

double transfer_us(double bytes, const DeviceInfo& device) {
  return bytes / (device.gigabytes_per_second * 1e3);
}

double resident_blocks(const Work& work, const DeviceInfo& device) {
  constexpr int most = 32;
  constexpr int reserved_shared_bytes = 1024;
  const auto threads = static_cast<int>(work.threads);
  const int by_threads = resident_threads(static_cast<int>(work.registers), device) / threads;
  const int by_memory = device.shared_bytes_per_processor /
                        (static_cast<int>(work.shared_bytes) + reserved_shared_bytes);
  return std::clamp(std::min(by_threads, by_memory), 1, most);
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
                     request.device);
}

/// Whether blocks that would all fit at once do not as clusters, each of which has to lie within
/// one group of processors.
bool clusters_overflow(const Work& work, const GpuRequest& request, double resident) {
  const DeviceInfo& device = request.device;
  const double group_processors = request.tuning.group_processors;
  if (work.cluster == 1 || real(work.blocks) > resident * device.processors) return false;
  const double groups = device.processors / group_processors - request.tuning.missing_groups;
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

double estimate_us(const Work& work, const GpuRequest& request) {
  const DeviceInfo& device = request.device;
  const GpuTuning& tuning = request.tuning;
  const double resident = resident_blocks(work, device);
  const double average = real(work.blocks) / device.processors;
  // Clusters must share a group of processors, and so spread less evenly.
  const double each = real(ceil_div(work.blocks, device.processors)) *
                      (1 + tuning.imbalance_per_cluster_doubling * log2_up(work.cluster));
  const double waves = std::max(1.0, each / resident);

  // Blocks that find no room beside those of a like call before them start late, and then crowd
  // onto the processors that finish first.
  const bool after_its_like = device.early_start && work.only_launch;
  const double late = after_its_like ? std::clamp(2 - resident / each, 0.0, 1.0) : 0;
  const bool crowded = after_its_like && 2 * average > resident;
  const double busiest = each + (crowded ? tuning.crowding * std::max(0.0, resident - each) : 0);

  const double issue_us = busiest * real(work.threads) *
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

  const double starting_us = tuning.launch_us + late * tuning.late_launch_us +
                             (work.cluster > 1 ? tuning.cluster_us : 0) +
                             std::min(work.trips, 3.0) * tuning.early_trip_us;
  // The emptier the last of a few waves is, the less there is to overlap its blocks' latency.
  const double last_wave_gap = std::ceil(average / resident) - average / resident;
  const double draining_us =
      closing_us + tuning.draining_share * steady_us / waves +
      (waves > 1
           ? (tuning.last_wave_share + tuning.empty_wave_share * last_wave_gap / waves) * block_us
           : 0);
  const double surcharge = work.surcharge +
                           tuning.surcharge_per_cluster_doubling * log2_up(work.cluster) +
                           tuning.crowding_surcharge * std::min(busiest / each - 1, 1.0) +
                           (waves > 1 ? 0 : tuning.uneven_surcharge * (1 - average / each));
  const double overflow_us =
      clusters_overflow(work, request, resident) ? tuning.cluster_overflow_share * block_us : 0;
  return starting_us + steady_us * (1 + surcharge) + tuning.unhidden_issue_share * issue_us +
         draining_us + overflow_us;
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
  return tuning.merge_launch_us +
         transfer_us(weight * bytes + tuning.scattered_states_weight * scattered, request.device);
}

}  // namespace dynreduce::gpu

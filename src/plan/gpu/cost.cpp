#include "plan/gpu/cost.hpp"

#include <algorithm>
#include <cmath>

namespace dynreduce::gpu {
namespace {

// Fitted to the times of `dynreduce-bench --tune` on an H100, so that the choice with the lowest
// estimate is close to the fastest. They rank choices, and do not predict times well.
constexpr double launch_us = 0.22;
constexpr double late_launch_us = 0.57;
constexpr double cluster_us = 0.22;
constexpr double merge_launch_us = 1.68;
constexpr double block_start_us = 0.017;
constexpr double trip_us = 0.4;
constexpr double early_trip_us = 0.18;
constexpr double instruction_us = 0.0012;
constexpr double closing_step_us = 0.053;
constexpr double closing_instruction_us = 0.00031;
constexpr double processor_instructions_per_us = 275e3;
constexpr double scattered_write_bytes = 45;
constexpr double ample_bytes_in_flight = 65536;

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

double memory_us(const Work& work, const DeviceInfo& device, double blocks_at_once) {
  const double small_pieces =
      4.79 / work.segment_bytes + (work.misaligned ? 6.97 : 0.48) / work.stretch_bytes;
  // Blocks that live for one trip read the input in address order. Long-lived ones drift apart, and
  // the more they have in flight, the more they get in each other's way.
  const double in_flight = blocks_at_once * work.bytes / (real(work.blocks) * work.trips);
  const double excess =
      in_flight > ample_bytes_in_flight ? std::log2(in_flight / ample_bytes_in_flight) : 0;
  const double disorder = (1 - 1 / work.trips) * (0.045 + 0.053 * excess);
  return transfer_us(
      work.bytes * (1 + small_pieces + disorder) + work.scattered_writes * scattered_write_bytes,
      device);
}

/// Whether blocks that would all fit at once do not as clusters, each of which has to lie within
/// one group of processors.
bool clusters_overflow(const Work& work, const DeviceInfo& device, double resident) {
  constexpr double group_processors = 16;
  if (work.cluster == 1 || real(work.blocks) > resident * device.processors) return false;
  const double groups = device.processors / group_processors - 0.75;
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

double estimate_us(const Work& work, const DeviceInfo& device) {
  const double resident = resident_blocks(work, device);
  const double average = real(work.blocks) / device.processors;
  // Clusters must share a group of processors, and so spread less evenly.
  const double each =
      real(ceil_div(work.blocks, device.processors)) * (1 + 0.093 * log2_up(work.cluster));
  const double waves = std::max(1.0, each / resident);

  // Blocks that find no room beside those of a like call before them start late, and then crowd
  // onto the processors that finish first.
  const bool after_its_like = device.early_start && work.only_launch;
  const double late = after_its_like ? std::clamp(2 - resident / each, 0.0, 1.0) : 0;
  const bool crowded = after_its_like && 2 * average > resident;
  const double busiest = each + (crowded ? 1.86 * std::max(0.0, resident - each) : 0);

  const double issue_us = busiest * real(work.threads) *
                          (work.instructions + work.closing_instructions) /
                          processor_instructions_per_us;
  const double closing_us =
      work.closing_steps * closing_step_us + work.closing_instructions * closing_instruction_us;
  const double block_us =
      work.trips * trip_us + work.instructions * instruction_us + 0.23 * closing_us;

  // These four limits overlap, though not fully.
  const auto square = [](double x) { return x * x; };
  const double steady_us =
      std::sqrt(square(memory_us(work, device, std::min(each, resident))) + square(issue_us) +
                square(waves * block_us) + square(each * block_start_us));

  const double starting_us = launch_us + late * late_launch_us +
                             (work.cluster > 1 ? cluster_us : 0) +
                             std::min(work.trips, 3.0) * early_trip_us;
  // The emptier the last of a few waves is, the less there is to overlap its blocks' latency.
  const double last_wave_gap = std::ceil(average / resident) - average / resident;
  const double draining_us = closing_us + 0.031 * steady_us / waves +
                             (waves > 1 ? (0.2 + 0.34 * last_wave_gap / waves) * block_us : 0);
  const double surcharge = work.surcharge + 0.0065 * log2_up(work.cluster) +
                           0.01 * std::min(busiest / each - 1, 1.0) +
                           (waves > 1 ? 0 : 0.015 * (1 - average / each));
  const double overflow_us = clusters_overflow(work, device, resident) ? 0.26 * block_us : 0;
  return starting_us + steady_us * (1 + surcharge) + 0.18 * issue_us + draining_us + overflow_us;
}

double estimate_merge_us(const Job& job, i64 states_per_output) {
  const double states = real(job.reduction.outputs * states_per_output);
  const double bytes = states * real(job.state_bytes) +
                       real(job.reduction.outputs * job.output_bytes) +
                       job.scattered_writes * scattered_write_bytes;
  // With many splits, either the writes or the reads of the states are scattered.
  const double scattered = states_per_output > 4 * gather_batch
                               ? states * real(sector_bytes * ceil_div(job.state_bytes, 16))
                               : 0;
  // A large input drives the states out of the cache, and writing them disturbs its reading.
  const double weight = job.is_large() ? 3.98 : 2.23;
  return merge_launch_us + transfer_us(weight * bytes + 1.07 * scattered, job.device);
}

}  // namespace dynreduce::gpu

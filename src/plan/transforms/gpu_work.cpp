#include "plan/transforms/gpu_work.hpp"

#include <algorithm>
#include <cmath>

#include "plan/gpu/cost.hpp"

namespace dynreduce::transforms {

using gpu::real;

i64 MapWork::resident_blocks(const DeviceInfo& device) const {
  return gpu::resident_blocks(traits.threads, traits.variant.registers, shared_bytes, device);
}

double estimated_us(const MapWork& work, const DeviceInfo& device) {
  const TransformTuning& tuning = device.calibration.transforms;
  const double blocks = real(work.traits.blocks);
  const double resident = real(work.resident_blocks(device));
  const double at_once =
      std::min(blocks, resident * device.processors /
                           (1 + tuning.unclustered_share * log2_up(work.traits.cluster)));

  const double memory_us =
      work.bytes / (device.gigabytes_per_second * 1e3 * tuning.bandwidth_share);
  const double issue_us =
      blocks / std::min(blocks, real(device.processors)) *
      (real(work.traits.threads) * work.instructions / tuning.processor_instructions_per_us +
       tuning.block_start_us);
  const double waiting_us =
      work.life_us * (blocks - at_once) / at_once * (resident + tuning.idle_blocks) / resident;
  // The three overlap, and the less the more alike they are.
  const auto power = [&](double us) { return std::pow(us, tuning.overlap); };
  const double bound_us =
      std::pow(power(memory_us) + power(issue_us) + power(waiting_us), 1 / tuning.overlap);
  const double waves = blocks / at_once;
  const double surcharge = tuning.last_wave_share * (std::ceil(waves) / waves - 1) +
                           tuning.lone_block_surcharge / resident;
  return gpu::corrected_us(tuning.launch_us + bound_us * (1 + surcharge) + work.life_us,
                           work.traits, work.corrections, device);
}

double input_spread(const Layout& layout, const MapDemands& demands) {
  const i64 sector = gpu::sector_bytes / demands.input_bytes;
  i64 elements = 1;
  i64 covered = 1;
  for (const Axis& axis : layout.axes) {
    const i64 stride = std::abs(axis.strides[0]);
    if (stride >= covered + sector) return real(covered + sector - 1) / real(elements);
    elements *= axis.length;
    covered = std::max(covered, stride * axis.length);
  }
  return std::max(real(covered) / real(elements), 1.0);
}

}  // namespace dynreduce::transforms

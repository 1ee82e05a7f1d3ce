#include "plan/solvers/gpu_cost.hpp"

#include <algorithm>
#include <cmath>

namespace dynreduce::gpu {

double estimate_us(const Work& work, const DeviceInfo& device) {
  const i64 fit = std::max<i64>(
      1, std::min({i64{32}, device.threads_per_processor / work.threads,
                   device.registers_per_processor / (work.threads * round_up(work.registers, 8)),
                   device.shared_bytes_per_processor / (work.shared_bytes + 1024)}));
  const double each = real(ceil_div(work.blocks, device.processors));
  const double waves = std::ceil(each / real(fit));
  const double waste =
      1 + 16 / work.segment_bytes / 4 + (work.misaligned ? 32 : 8) / work.stretch_bytes;
  const double memory =
      (work.bytes * waste + 40 * work.scattered_writes) / (device.gigabytes_per_second * 930);
  const double port = each * work.bytes / real(work.blocks) / 60e3;
  const double issue =
      each * real(work.threads) * (work.instructions + work.closing_instructions) / 150e3;
  const double closing = work.closing_steps * 0.03;
  const double latency = waves * (work.trips * 0.55 + closing);
  const auto fourth = [](double x) { return x * x * x * x; };
  return 0.8 + closing + each * 0.003 + (work.cluster > 1 ? 0.3 : 0) +
         std::sqrt(std::sqrt(fourth(memory) + fourth(port) + fourth(issue) + fourth(latency)));
}

}  // namespace dynreduce::gpu

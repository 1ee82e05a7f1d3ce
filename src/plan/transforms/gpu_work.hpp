// The model by which the launches of transforms are compared.
#pragma once

#include "plan/gpu/corrections.hpp"
#include "plan/transforms/gpu_slotting.hpp"

namespace dynreduce::transforms {

/// What one launch asks of the device.
struct MapWork {
  const Corrections& corrections;
  gpu::Traits traits;
  i64 shared_bytes = 0;
  /// Those that move, and those that could have in the time that small pieces cost.
  double bytes = 0;
  /// Of each thread.
  double instructions;
  /// From the start of a block to its end, with nothing else in the way.
  double life_us;

  /// On one processor.
  [[nodiscard]] i64 resident_blocks(const DeviceInfo& device) const;
};

double estimated_us(const MapWork& work, const DeviceInfo& device);

/// The bytes of the sectors that the input touches, over its own.
double input_spread(const Layout& layout, const MapDemands& demands);

}  // namespace dynreduce::transforms

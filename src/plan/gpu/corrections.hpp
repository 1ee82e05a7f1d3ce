// The last step of every estimate: general terms for what the models miss about a kernel family.
#pragma once

#include "core/device_info.hpp"
#include "core/signature.hpp"

namespace dynreduce::gpu {

/// What any launch can be described by.
struct Traits {
  const Variant& variant;
  i64 blocks;
  i64 threads;
  /// The threads of a block that share one output.
  i64 team;
  i64 cluster;
  /// The loads of a thread that wait for one another.
  double trips;
  /// Whether pieces of memory start and end inside sectors.
  bool misaligned;
  i64 element_bytes;
  i64 state_bytes;
};

double corrected_us(double estimated_us, const Traits& traits, const Corrections& corrections,
                    const DeviceInfo& device);

}  // namespace dynreduce::gpu

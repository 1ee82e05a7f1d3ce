// The one model by which GPU solvers' choices are compared.
#pragma once

#include "plan/gpu/request.hpp"

namespace dynreduce::gpu {

/// What one launch asks of the device.
struct Work {
  FamilyTuning GpuTuning::* family = nullptr;
  /// The threads of a block that share one output.
  i64 team = 1;
  i64 blocks = 1;
  i64 threads = 1;
  i64 shared_bytes = 0;
  i64 registers = 32;
  /// Read and written by the whole launch.
  double bytes = 0;
  /// Contiguous bytes that neighbouring threads load together.
  double segment_bytes = 512;
  /// Contiguous bytes that a block reads before it jumps.
  double stretch_bytes = 1e9;
  /// Whether stretches start and end inside memory sectors.
  bool misaligned = false;
  /// Writes that go to a sector of their own.
  double scattered_writes = 0;
  /// For each thread: loads that wait for one another, and the instructions issued around them.
  double trips = 1;
  double instructions = 0;
  /// For each wave: the cache lines that its loads touch, counted again for each load.
  double cache_lines = 0;
  /// For each thread, after its last load: steps that wait for one another, and instructions.
  double closing_steps = 0;
  double closing_instructions = 0;
  /// Blocks that must start together.
  i64 cluster = 1;
};

/// How many threads fit on one processor if each has this many registers.
int resident_threads(int registers, const DeviceInfo& device);

/// How many such blocks do. It is 0 if their threads do not fit.
i64 resident_blocks(i64 threads, i64 registers, i64 shared_bytes, const DeviceInfo& device);

double estimate_us(Work work, const Variant& variant, const GpuRequest& request);

/// A merge launch has so little to do that its latency and its bytes decide.
double estimate_merge_us(const GpuRequest& request, i64 states_per_output);

}  // namespace dynreduce::gpu

#pragma once

#include <string>

#include "core/arithmetic.hpp"
#include "core/tuning.hpp"
#include "dynreduce/types.hpp"

namespace dynreduce {

/// What each block takes of a GPU's shared memory, beside what it asks for.
inline constexpr int reserved_shared_bytes = 1024;

/// All that planning knows of a device, so that any device's plans can be made on any machine.
struct DeviceInfo {
  Backend backend = Backend::cpu;
  /// The bare name that kernels are compiled for: gfx90a, sm_90 or x86-64-v3.
  std::string target;
  /// For people: the product's name.
  std::string name;

  // These describe GPUs only. A CPU plan never depends on the number of threads.
  int processors = 1;
  int wave_width = 1;
  int threads_per_processor = 0;
  int registers_per_processor = 0;
  /// On AMD: the parts of a processor that each hold whole waves and a share of the registers.
  int simds = 0;
  /// On AMD: a wave gets its registers in multiples of this, of which a SIMD has 64.
  int register_portion = 0;
  /// Whether a few spilled registers cost less than fitting fewer threads would.
  bool cheap_spills = false;
  /// Whether arithmetic on doubles keeps up with memory, as on the chips for data centres.
  bool quick_doubles = false;
  int shared_bytes_per_processor = 0;
  /// What one block may use without opting in to more.
  int shared_bytes_per_block = 0;
  /// What it may use if the back end has opted in for its kernel, as ours do.
  int most_shared_bytes = 0;
  /// The most blocks of 256 threads along the first dimension of a grid.
  i64 max_blocks = 0;
  /// The most blocks that can join through each other's shared memory; 1 without clusters.
  int max_cluster = 1;
  /// Whether a kernel can start before the one ahead of it on the stream has finished.
  bool early_start = false;
  i64 l2_bytes = 0;
  /// The nominal bandwidth of the device's memory, which is also bytes per nanosecond.
  double gigabytes_per_second = 0;

  Calibration calibration{};
  CpuTuning cpu_tuning{};

  [[nodiscard]] bool is_gpu() const { return backend != Backend::cpu; }
};

}  // namespace dynreduce

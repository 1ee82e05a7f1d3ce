// The time that no reduction of an input can be expected to beat.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/bench/kernels/arguments.h"
#include "host/bench/timing/runs.hpp"
#include "tooling/kernels.hpp"

namespace dynreduce::bench {

struct FloorLaunch {
  /// Without the two pointers.
  kernels::bench::FloorArguments arguments;
  i64 blocks;
};

/// A transform writes about as much as it reads, so its floor writes on the CPU too, and has
/// further grids on a GPU.
enum class Work { reduction, transform };

/// The grids to try. Each reads every sector of the runs, and the fastest sets the floor.
std::vector<FloorLaunch> floor_launches(const Runs& runs, i64 output_bytes,
                                        const DeviceInfo& device, Work work = Work::reduction);

/// The kernel's text, for runs that repeat along so many axes.
std::string floor_source(unsigned rank);

class FloorKernels {
 public:
  explicit FloorKernels(const Engine& engine);

  /// `input` is the case's aligned address, and `output` has room for whole 16-byte stores.
  void launch(FloorLaunch floor, const std::byte* input, std::byte* output, Stream stream) const;

 private:
  bool on_gpu_;
  /// By rank. On the CPU, one serves all.
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace dynreduce::bench

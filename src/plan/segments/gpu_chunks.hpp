// What the GPU's solvers for segments and lists share: chunks, and the launches around their own.
#pragma once

#include <span>
#include <vector>

#include "kernel_templates/gpu/segments/geometry.h"
#include "plan/gpu/request.hpp"

namespace dynreduce::segments {

namespace ragged = kernels::gpu::ragged;

/// How the rows and the segment ends are shared out.
struct Chunking {
  /// In rows, like the next two.
  i64 work;
  i64 end_weight;
  i64 snap;
  /// Each has a pack of `vector` states for every chunk.
  i64 lanes;
  int vector;

  [[nodiscard]] i64 chunks(const Reduction& reduction) const;
};

/// Lays out the workspace, and notes its size in the schedule.
ragged::Chunks place_chunks(Schedule& schedule, i64 chunks, i64 bytes_per_chunk, bool has_heads);

/// A schedule that has only its first launch, the one that finds the cuts.
struct SegmentSchedule : Schedule {
  SegmentSchedule(const Request& request, const Chunking& chunking, bool wide);

  /// Adds the solver's own launch, and the one that merges its carries.
  Schedule finished_with(const Variant& variant, const LaunchShape& shape,
                         std::vector<std::uint64_t> geometry) &&;

  const Request& request;
  Chunking chunking;
  std::vector<LogicalAxis> kept;
  ragged::Chunks chunks;
  ragged::Places places;
};

Launch carries_launch(const Request& request, const Variant& own, const ragged::Chunks& chunks,
                      const ragged::Places& places, i64 lanes, int vector);

/// The kernel that merges the carries of such a kernel, which leaves packs of `vector` states.
Variant carries_variant(const Computation& computation, const DeviceInfo& device, bool wide,
                        int vector);

/// Those that read nothing but offsets and `take`.
std::vector<Variant> bookkeeping_variants();

/// Gives the schedule its check, if the reduction has segments that want one.
void add_gpu_check(Schedule& schedule, const Reduction& reduction, const DeviceInfo& device);

ragged::ArrayGeometry array_geometry(const Reduction& reduction, std::span<const LogicalAxis> kept,
                                     std::size_t array, bool by_slots);

/// Nothing unless the input has no gaps, and what is asked for stays cached until it is read.
ragged::Prefetch prefetch_for(const Request& request, i64 blocks, bool reads_in_order);

/// With a second dimension where the first cannot hold so many blocks.
LaunchShape shape_of_blocks(i64 blocks, i64 threads, const DeviceInfo& device);

/// The widths of Index to offer, where the narrow one would or would not do.
std::vector<bool> widths_for(const Request& request, bool needs_wide);

/// The time that launching, and moving every byte once, would take.
double streaming_us(const Request& request);

const Solver& staged_segments_solver();
const Solver& column_segments_solver();

}  // namespace dynreduce::segments

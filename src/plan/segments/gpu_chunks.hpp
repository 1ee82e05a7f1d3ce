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
  /// In rows, like the next.
  i64 work;
  i64 end_weight;
  /// Each has a pack of `vector` states for every chunk.
  i64 lanes;
  int vector;
  /// The time from the end of a block's search to its first load of rows, in steps of the search.
  int steps_before_loads;

  [[nodiscard]] i64 most_ends() const { return ceil_div(work, end_weight); }
};

/// In rows, with each segment's end counted as so many.
i64 work_of(const Reduction& reduction, i64 end_weight);

/// In rows, rounded down. It is all that a plan knows of the segments' lengths.
inline i64 mean_length_of(const Reduction& reduction) {
  return reduction.count / reduction.segments.value().count;
}

/// The results of one segment.
inline i64 columns_of(const Reduction& reduction) {
  return reduction.outputs / reduction.segments.value().count;
}

/// The blocks of segment_threads that the whole device holds at once.
i64 blocks_at_once(const DeviceInfo& device, const Variant& variant, i64 shared_bytes);

/// A chunk's work, at most `most`, such that `at_once` chunks fill the device a whole number of
/// times.
i64 even_share(i64 work, i64 at_once, i64 most);

/// Lays out the workspace, and notes its size in the schedule.
ragged::Chunks place_chunks(Schedule& schedule, i64 chunks, i64 bytes_per_chunk, bool has_heads);

/// For lanes of `vector` columns.
ragged::Places places_of(const Reduction& reduction, std::span<const LogicalAxis> kept, int vector);

/// A schedule that has its workspace, and as yet no launch.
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

/// The kernel that checks offsets and `take`.
Variant check_variant();

/// Gives the schedule its check, if the reduction has segments that want one.
void add_gpu_check(Schedule& schedule, const Reduction& reduction, const DeviceInfo& device);

ragged::ArrayGeometry array_geometry(const Reduction& reduction, std::span<const LogicalAxis> kept,
                                     std::size_t array, bool by_slots);

/// With a second dimension where the first cannot hold so many blocks.
LaunchShape shape_of_blocks(i64 blocks, i64 threads, const DeviceInfo& device);

/// The widths of Index to offer, where the narrow one would or would not do.
std::vector<bool> widths_for(const Request& request, bool needs_wide);

/// The time that launching, and moving every byte once, would take.
double streaming_us(const Request& request);

const Solver& staged_segments_solver();
const Solver& column_segments_solver();

}  // namespace dynreduce::segments

// The windows of the staged kernel for segments: their size, and how they lie in shared memory.
#pragma once

#include "plan/segments/gpu_chunks.hpp"

namespace dynreduce::segments {

inline constexpr i64 least_window_rows = 2 * i64{ragged::row_alignment};

/// Whether their ends take more time than their rows.
bool has_short_segments(const Reduction& reduction);

/// Whether it takes many instructions for each byte, which larger windows and tiles make fewer.
bool is_costly(const Computation& computation, const gpu::Demands& demands);

/// Those of one variant, for rows of `width` columns.
class Windows {
 public:
  Windows(const Request& request, const Variant& variant, i64 width);

  /// In bytes.
  struct Room {
    i64 list_at;
    i64 marks_at;
    i64 runs_at;
    i64 open_states_at;
    i64 arrays_at;
    i64 bytes;
  };

  /// The most rows that one should have, where all blocks together have so much work.
  [[nodiscard]] i64 rows_for(i64 work) const;

  // These are for windows of up to so many rows.

  [[nodiscard]] Room room_for(i64 rows) const;
  [[nodiscard]] i64 ends_for(i64 rows) const;
  /// Rows that lie beyond a window's last end are loaded in vain.
  [[nodiscard]] i64 first_rows_of(i64 rows) const;
  /// In cycles, for a launch of so many blocks. Blocks that all load at once also compute at once,
  /// while the memory is idle. So those of a processor start in turn.
  [[nodiscard]] i64 stagger_for(i64 rows, i64 blocks) const;

  [[nodiscard]] i64 strands() const { return ragged::segment_threads / (width_ / variant_.vector); }

  /// See StagedGeometry.
  [[nodiscard]] i64 short_mean_rows() const;

  /// In rows. On an H200, copies that start within a cache line take up to 14% longer.
  [[nodiscard]] i64 alignment() const;

 private:
  [[nodiscard]] i64 rows_within(i64 bytes) const;
  [[nodiscard]] i64 blocks_wanted() const;

  const Reduction& reduction_;
  const DeviceInfo& device_;
  gpu::Demands demands_;
  Variant variant_;
  i64 width_;
};

}  // namespace dynreduce::segments

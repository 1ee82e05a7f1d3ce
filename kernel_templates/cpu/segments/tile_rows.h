// Finds the rows of a tile in one array, for the kernel in columns.h.
#pragma once

#include "kernel_templates/cpu/segments/row_offsets.h"

namespace dynreduce::kernels::cpu {

/// The row of a step that a tile lacks. No span has more lanes.
template <class Element>
alignas(64) inline Element row_of_zeros[max_lanes(4)];

template <class Element, bool Takes>
class TileRows : public RowOffsets<Element, Takes> {
 public:
  /// Returns the end of the lanes that it can serve at once, from `first` up to `end`. A step has
  /// `ways` rows.
  DR_FUNCTION i64 find(i64 row, i64 steps, i64 ways, i64 first, i64 end) {
    const i64 step_stride = ways * this->row_stride;
    const bool is_contiguous = this->lane_stride == 1;
    start_ = this->first + first * this->lane_stride;
    const i64* const known = this->offsets_from(row, tile_steps);
    if constexpr (Takes) {
      offsets_ahead_ = known + this->rows_ahead;
      fetched_rows_ = steps;
      fetched_lanes_ = is_contiguous ? end - first : 1;
    }
    // As numbers, so that the choice becomes vector code. A branch would often be mispredicted.
    const auto start = reinterpret_cast<u64>(start_ + (Takes ? 0 : row * this->row_stride));
    const auto zeros = reinterpret_cast<u64>(row_of_zeros<Element>);
    DR_EACH_LANE
    for (i64 step = 0; step < tile_steps; ++step) {
      const u64 own = start + (Takes ? known[step] : step * step_stride) * sizeof(Element);
      rows_[step] = reinterpret_cast<const Element*>(step < steps ? own : zeros);
    }
    block_stride_ = block_lanes;
    if (is_contiguous && has_room(steps, end - first)) [[likely]]
      return end;
    return copy(steps, first, end);
  }

  [[nodiscard]] DR_FUNCTION const Element* at(int step, i64 block) const {
    return rows_[step] + block * block_stride_;
  }

  /// Called for each of a tile's blocks, it fetches the rows of a later tile.
  DR_FUNCTION void fetch_ahead(i64 block, i64 block_count) const {
    if constexpr (Takes) {
      // Each row is on another page. Looking those up takes long, so it is spread over the blocks.
      DR_ROLLED for (i64 step = block; step < fetched_rows_; step += block_count) {
        const Element* const row = start_ + offsets_ahead_[step];
        platform::prefetch_far(row, row + fetched_lanes_);
      }
    } else {
      const i64 bytes = this->rows_ahead * this->row_stride * sizeof(Element);
      DR_UNROLL for (int step = 0; step < tile_steps; ++step)
        platform::prefetch<block_lanes * sizeof(Element)>(at(step, block), bytes);
    }
  }

 private:
  /// Whether the rows' last blocks stay within the array.
  [[nodiscard]] DR_FUNCTION bool has_room(i64 steps, i64 lanes) const {
    if (lanes % block_lanes == 0) return true;
    bool room = true;
    DR_ROLLED for (i64 step = 0; step < steps; ++step)
      room &= blocks_for(lanes) * block_lanes <= this->end - rows_[step];
    return room;
  }

  DR_SHARED i64 copy(i64 steps, i64 first, i64 end) {
    const bool is_broadcast = this->lane_stride == 0;
    const i64 lanes = is_broadcast ? end - first : smaller(end - first, max_copied_lanes);
    DR_ROLLED for (int step = 0; step < steps; ++step) {
      if (is_broadcast) {
        const Element element = *rows_[step];
        DR_EACH_LANE
        for (int i = 0; i < block_lanes; ++i) copies_[step][i] = element;
      } else {
        copy_strided(copies_[step], rows_[step], this->lane_stride, lanes);
      }
      rows_[step] = copies_[step];
    }
    if (is_broadcast) block_stride_ = 0;
    return first + lanes;
  }

  const Element* rows_[tile_steps];
  /// block_lanes, or 0 if one block serves for all.
  i64 block_stride_;
  const Element* start_;
  const i64* offsets_ahead_;
  i64 fetched_rows_;
  i64 fetched_lanes_;
  alignas(64) Element copies_[tile_steps][max_copied_lanes];
};

}  // namespace dynreduce::kernels::cpu

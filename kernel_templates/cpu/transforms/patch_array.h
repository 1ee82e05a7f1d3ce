// One array's elements in a patch, side by side. They are used where they lie if they fill a block
// and are contiguous. Else they pass through a copy, which also serves the next patch if that has
// the same elements.
//
// A weight for each of 3 columns, in a patch of 3 rows:
//
//   lane    0 1 2   3 4 5   6 7 8   9 .. 15
//   table   0 1 2   0 1 2   0 1 2   0 .. 0      lane 0 stands in for those that fill up the block
#pragma once

#include "kernel_templates/cpu/gatherer.h"
#include "kernel_templates/cpu/transforms/geometry.h"

namespace dynreduce::kernels::cpu {

/// With a stride of 0, one block serves for all.
template <class Element>
struct Blocks {
  const Element* first;
  /// 1, or 0.
  i64 lane_stride;
};

/// From the element of a patch's first lane to that of each of the first `count`.
DR_SHARED inline void fill_patch_offsets(u64* offsets, i64 count, const PatchGeometry& patch,
                                         i64 inner_stride, i64 output_stride, i64 run_stride) {
  const i64 step_lanes = patch.inner_length * patch.outputs;
  i64 lane = 0;
  DR_ROLLED for (; lane < smaller(count, patch.inner_length); ++lane)
    offsets[lane] = lane * inner_stride;
  DR_ROLLED for (; lane < smaller(count, step_lanes); ++lane)
    offsets[lane] = offsets[lane - patch.inner_length] + output_stride;
  DR_ROLLED for (; lane < count; ++lane)
    offsets[lane] = offsets[lane - step_lanes] + run_stride;
}

template <class Element>
class PatchCopy {
 public:
  DR_FUNCTION void start(const PatchGeometry& patch, int array, i64 output_stride, i64 run_stride) {
    reading_ = static_cast<Reading>(patch.arrays[array].reading);
    held_first_ = nullptr;
    const i64 lanes = patch.inner_length * patch.outputs * patch.steps;
    fill_patch_offsets(offsets_, reading_ == Reading::gathered ? lanes : block_lanes, patch,
                       patch.arrays[array].inner_stride, output_stride, run_stride);
  }

  DR_FUNCTION Blocks<Element> read(const Element* first, i64 lanes) {
    if (is_direct(lanes)) return {first, 1};
    if (first != held_first_ || lanes != held_lanes_) fill(first, lanes);
    return {elements_, reading_ == Reading::constant ? 0 : 1};
  }

  /// Where to put a patch's results, before finish_writing.
  DR_FUNCTION Element* start_writing(Element* first, i64 lanes) {
    return is_direct(lanes) ? first : elements_;
  }

  DR_FUNCTION void finish_writing(Element* first, i64 lanes) const {
    if (is_direct(lanes)) return;
    DR_ROLLED for (i64 lane = 0; lane < lanes; ++lane)
      first[static_cast<i64>(offsets_[lane])] = elements_[lane];
  }

 private:
  [[nodiscard]] DR_FUNCTION bool is_direct(i64 lanes) const {
    return reading_ == Reading::contiguous && lanes >= block_lanes;
  }

  DR_SHARED void fill(const Element* first, i64 lanes) {
    held_first_ = first;
    held_lanes_ = lanes;
    const auto bits = platform::bit_cast<Unsigned<sizeof(Element)>>(*first);
    const auto block = Vector<Unsigned<sizeof(Element)>, block_lanes>{} + bits;
    __builtin_memcpy(elements_, &block, sizeof block);
    if (reading_ != Reading::constant) gather(elements_, first, offsets_, lanes);
  }

  Reading reading_;
  const Element* held_first_;
  i64 held_lanes_;
  alignas(64) Element elements_[max_patch_lanes];
  u64 offsets_[max_patch_lanes];
};

/// For an operand of narrow elements. Weights are the same for many patches, and are widened once.
template <class Element>
class WidenedCopy {
 public:
  using Value = ValueOf<Element>;

  DR_FUNCTION void start(const PatchGeometry& patch, int array, i64 output_stride, i64 run_stride) {
    narrow_.start(patch, array, output_stride, run_stride);
    held_first_ = nullptr;
  }

  DR_FUNCTION Blocks<Value> read(const Element* first, i64 lanes) {
    if (first != held_first_ || lanes != held_lanes_) fill(first, lanes);
    return {values_, lane_stride_};
  }

 private:
  DR_SHARED void fill(const Element* first, i64 lanes) {
    held_first_ = first;
    held_lanes_ = lanes;
    const Blocks<Element> narrow = narrow_.read(first, lanes);
    lane_stride_ = narrow.lane_stride;
    const i64 last = larger<i64>(lanes - block_lanes, 0) * lane_stride_;
    DR_ROLLED for (i64 lane = 0; lane < last; lane += block_lanes)
      load_block<false>(values_ + lane, narrow.first + lane, 0);
    alignas(64) Value block[block_lanes];
    load_block<false>(block, narrow.first + last, 0);
    platform::copy_registers<sizeof block>(values_ + last, block);
  }

  PatchCopy<Element> narrow_;
  const Element* held_first_;
  i64 held_lanes_;
  i64 lane_stride_;
  alignas(64) Value values_[max_direct_patch_lanes];
};

}  // namespace dynreduce::kernels::cpu

// A shard's place in the whole, checked and worked out. It calls no device.
#pragma once

#include "core/reduction.hpp"
#include "dynreduce/shards.hpp"
#include "kernel_templates/states/geometry.h"

namespace dynreduce {

using StatesMap = kernels::OutputMap<kernels::states::max_axes>;

struct Placement {
  /// Of the shard's input, into packed arrays of unfinished states.
  Reduction own;
  /// Only its outputs mean anything.
  Reduction whole;
  std::vector<i64> output_lengths;

  /// From the number of one of the shard's outputs to that of the whole's record.
  StatesMap records{};
  /// From the number of a record to where its results are stored.
  StatesMap results{};

  /// The global index of the shard's first element, and from its own indices to what they add.
  i64 first_index = 0;
  kernels::Walk<kernels::states::max_axes> indices{};
  /// One more than the highest index in the shard. 0 if it is empty, or no index is asked for.
  i64 index_end = 0;

  [[nodiscard]] bool is_empty() const { return own.count == 0 || own.outputs == 0; }
};

/// Throws an Error that names what is wrong with the problem or the shard, if anything is.
Placement placement_of(const Problem& problem, const Shard& shard);

}  // namespace dynreduce

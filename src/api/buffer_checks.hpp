#pragma once

#include <span>

#include "core/inputs.hpp"
#include "core/reduction.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce {

/// Refuses a buffer that is null, of another type, too small or misaligned, and one that is written
/// but shares a byte with another. It allocates nothing unless it throws.
void check_buffers(const Reduction& reduction, ConstBuffer input,
                   std::span<const ConstBuffer> operands, std::span<const Output> outputs,
                   Buffer workspace, std::size_t workspace_bytes);

/// Likewise for a problem with a list.
void check_list_buffers(const Reduction& reduction, const TensorBuffers& tensors,
                        std::span<const Output> outputs, Buffer workspace,
                        std::size_t workspace_bytes);

// Likewise for the three steps of a sharded reduction. The header checks the states that are read.
void check_shard_buffers(const Reduction& shard, ConstBuffer input,
                         std::span<const ConstBuffer> operands, Buffer states,
                         std::size_t states_bytes, Buffer workspace, std::size_t workspace_bytes);
void check_merge_buffers(std::span<const ConstBuffer> parts, Buffer merged,
                         std::size_t states_bytes);
void check_finish_buffers(const Reduction& whole, ConstBuffer states, std::size_t states_bytes,
                          std::span<const Output> outputs);

/// Of buffers that have been checked.
inline PerArray<const void*> pointers_to(ConstBuffer input, std::span<const ConstBuffer> operands) {
  PerArray<const void*> pointers{input.data};
  for (std::size_t i = 0; i < operands.size(); ++i) pointers.at(i + 1) = operands[i].data;
  return pointers;
}

}  // namespace dynreduce

#pragma once

#include <span>

#include "core/reduction.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce {

/// Refuses a buffer that is null, too small or misaligned, and one that is written but shares a
/// byte with another. It allocates nothing unless it throws.
void check_buffers(const Reduction& reduction, ConstBuffer input, std::span<const Output> outputs,
                   Buffer workspace, std::size_t workspace_bytes);

}  // namespace dynreduce

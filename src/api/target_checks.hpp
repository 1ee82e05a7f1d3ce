#pragma once

#include <span>

#include "core/reduction.hpp"
#include "dynreduce/buffer.hpp"

namespace dynreduce {

/// For cross_entropy with buffers in host memory: refuses the first target that is neither a class
/// nor ignored. It allocates nothing unless it throws.
void check_targets(const Reduction& reduction, std::span<const ConstBuffer> operands);

}  // namespace dynreduce

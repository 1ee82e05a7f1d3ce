// The ReduceTensor call, in which MIOpen and cuDNN agree but for their codes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "compat/common/plan_cache.hpp"

namespace dynreduce::compat {

using Sizes = std::vector<std::int64_t>;

/// Such as "[2, 3]".
std::string text_of(const Sizes& sizes);

/// What a tensor descriptor says.
struct Tensor {
  Type type = Type::f32;
  Sizes lengths;
  Sizes strides;
};

/// What a reduction descriptor says.
struct ReduceSettings {
  Op op = Op::sum;
  Type compute_type = Type::f32;
  bool propagates_nan = false;
  bool indices = false;
  /// Whether a fraction is rounded on its way into an integer, or truncated.
  bool rounds = false;
};

/// Reduces each axis that has length 1 in `c`. Indices are packed in row-major order.
Problem reduce_tensor_problem(const ReduceSettings& settings, const Tensor& a, const Tensor& c);

/// For one 32-bit index for each output.
std::size_t bytes_for_indices(const Problem& problem);

/// The size that callers are told. It depends on the lengths alone, so it compiles nothing and
/// serves every operation. The rare plan that needs more takes its workspace from the pool.
std::size_t bytes_for_workspace(const Problem& problem);

/// As the caller passed them.
struct ReduceTensorBuffers {
  Buffer indices;
  Buffer workspace;
  const void* alpha;
  const void* a;
  const void* beta;
  void* c;
};

/// Refuses null pointers and buffers that are shorter than callers are told.
Call reduce_tensor_call(Problem problem, const ReduceTensorBuffers& buffers);

}  // namespace dynreduce::compat

// Which struct of kernel_templates/ops computes an operation, and what the planner must know of it.
#pragma once

#include <string>
#include <string_view>

#include "core/arithmetic.hpp"
#include "core/computation.hpp"

namespace dynreduce {

struct StateShape {
  i64 bytes = 4;
  i64 alignment = 4;
};

/// Rough instruction counts, for cost models.
struct Effort {
  double per_element = 1;
  /// Each call of add_tile, whatever the tile's size.
  double per_tile = 0;
  double per_merge = 1;
  double per_output = 2;
};

struct Formula {
  /// Relative to kernel_templates/ops/.
  std::string_view header;
  /// In terms of `Element`, `Accumulator`, `Index`, `omit_nan` and `reproducible`. It leaves out
  /// a user's text, which jit/user_source.hpp adds.
  std::string type;
  StateShape state;
  Effort effort;
};

/// The kernels' name for what an operation sums of each element.
std::string_view term_of(Op op);

Formula formula_of(const OperationSpec& spec, const Computation& computation, bool wide);

/// The size of the Reducer's State. Every kernel asserts that it is right.
i64 state_bytes(const Computation& computation, bool wide);

/// Of all operations together, with the widening of elements.
Effort effort_of(const Computation& computation);

/// Bytes written for each output, by all operations together.
i64 output_bytes(const Computation& computation);

}  // namespace dynreduce

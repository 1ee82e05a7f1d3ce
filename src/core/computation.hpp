// What a kernel computes, with every default filled in and nothing of the shape.
#pragma once

#include <string>
#include <vector>

#include "dynreduce/problem.hpp"

namespace dynreduce {

struct OperationSpec {
  Op op = Op::sum;
  /// f32 or f64; i64 or u64 where integers wrap; the input's type where the result is exact.
  Type accumulator = Type::f32;
  Type output = Type::f32;
  /// Whether indices are written beside the values. False for argmin and argmax.
  bool indices = false;
  Type index_type = Type::i64;

  /// Whether the operation has to know where each element is.
  [[nodiscard]] bool tracks_positions() const {
    return indices || op == Op::argmin || op == Op::argmax;
  }
  bool operator==(const OperationSpec&) const = default;
};

struct Computation {
  Type input = Type::f32;
  std::vector<OperationSpec> operations;
  bool omit_nan = false;
  bool reproducible = false;

  [[nodiscard]] bool tracks_positions() const;
  bool operator==(const Computation&) const = default;
};

/// Checks the problem's operations and types, and fills in their defaults. Settings that cannot
/// change a result are dropped, so that they cost no further kernel. The shape is not looked at.
Computation computation_of(const Problem& problem);

/// Such as "f16:norm2/f32>f16".
std::string text_of(const Computation& computation);

}  // namespace dynreduce

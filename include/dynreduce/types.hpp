// The enumerations of the API and their names. Their numeric values never change.
#pragma once

#include <cstddef>
#include <string_view>

#include "dynreduce/export.h"

namespace dynreduce {

/// Element types. The 8-bit floats serve as inputs, and as outputs of a Transform. They are OCP's
/// formats, and those of AMD's MI300 that end in fnuz.
enum class Type {
  f16,
  bf16,
  f32,
  f64,
  f8e4m3,
  f8e5m2,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  boolean,
  f8e4m3fnuz,
  f8e5m2fnuz,
};

/// Operations. Values 0 to 8 are the codes of MIOpen and cuDNN.
enum class Op {
  sum,
  prod,
  min,
  max,
  absmax,
  mean,
  norm1,
  norm2,
  prod_nonzero,
  argmin,
  argmax,
  sumsq,
  logsum,
  logsumexp,
  var,
  std,
  all,
  any,
  count_nonzero,
  count,
  rms,
};

/// What a Transform computes.
enum class Function {
  expression,
  softmax,
  log_softmax,
  rms_norm,
  layer_norm,
  quantize,
  cross_entropy,
  // The input of these is the gradient of the forward function's result.
  softmax_backward,
  log_softmax_backward,
  rms_norm_backward,
  layer_norm_backward,
};

/// Whether a NaN makes the result NaN or is left out.
enum class Nan { propagate, omit };

/// Which index is returned among equal extremes.
enum class Ties { first, last };

enum class Backend { hip, cuda, cpu };

DYNREDUCE_API std::size_t size_of(Type type);

DYNREDUCE_API std::string_view name_of(Type type);
DYNREDUCE_API std::string_view name_of(Op op);
DYNREDUCE_API std::string_view name_of(Function function);
DYNREDUCE_API std::string_view name_of(Backend backend);

/// The inverses of name_of. An unknown name throws an Error that lists the known ones.
DYNREDUCE_API Type type_named(std::string_view name);
DYNREDUCE_API Op op_named(std::string_view name);
DYNREDUCE_API Function function_named(std::string_view name);
DYNREDUCE_API Backend backend_named(std::string_view name);

}  // namespace dynreduce

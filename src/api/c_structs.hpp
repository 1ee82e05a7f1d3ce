// Reads what a C caller passes, whichever release's header it was compiled with.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "core/errors.hpp"
#include "core/inputs.hpp"
#include "dynreduce/dynreduce.h"
#include "dynreduce/engine.hpp"
#include "dynreduce/shards.hpp"

namespace dynreduce::c {

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse("`{}` is null; the call needs it", name);
  return *pointer;
}

Type type_from(dynreduce_type code, const char* name);
dynreduce_type code_of(Type type);
dynreduce_backend code_of(Backend backend);

/// Null gives the defaults.
EngineOptions options_from(const dynreduce_engine_options* options);
/// With an index, `problem` is the first of an array.
Problem problem_from(const dynreduce_problem* problem, std::size_t index = 0);
/// Null gives the defaults.
Shard shard_from(const dynreduce_shard* shard, std::size_t rank);

TensorBuffers tensors_from(const dynreduce_array* arrays, std::size_t count);

/// It allocates nothing unless it throws.
class Outputs {
 public:
  Outputs(const dynreduce_output* outputs, int count);

  [[nodiscard]] std::span<const Output> span() const { return {outputs_.data(), count_}; }

 private:
  std::array<Output, 1 + max_operations> outputs_;
  std::size_t count_;
};

/// Likewise.
class Arrays {
 public:
  Arrays(const dynreduce_array* arrays, std::size_t count);

  [[nodiscard]] ConstBuffer input() const { return buffers_[0]; }
  [[nodiscard]] std::span<const ConstBuffer> operands() const { return {&buffers_[1], count_ - 1}; }

 private:
  /// The input, the operands, the offsets and `take`.
  static constexpr int most = 3 + max_operands;

  std::array<ConstBuffer, most> buffers_;
  std::size_t count_;
};

}  // namespace dynreduce::c

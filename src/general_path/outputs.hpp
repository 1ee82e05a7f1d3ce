// Where an operation's results go.
#pragma once

#include <optional>

#include "core/type_table.hpp"
#include "dynreduce/buffer.hpp"
#include "dynreduce/engine.hpp"
#include "general_path/routines.hpp"

namespace dynreduce::general_path {

inline Target target_at(Type type, void* data, i64 offset, i64 stride) {
  return {type, static_cast<std::byte*>(data) + offset * static_cast<i64>(size_of(type)), stride};
}

struct Targets {
  std::optional<Target> values;
  std::optional<Target> indices;
};

/// The result of argmin and argmax counts as indices, which are never scaled.
inline Targets targets_of(const OperationSpec& spec, const Output& output, Offsets first,
                          Offsets strides) {
  Target values = target_at(spec.output, output.values.data, first.value, strides.value);
  if (row_of(spec.op).yield == Yield::index) return {std::nullopt, values};
  values.rounds = spec.rounds;
  values.alpha = output.alpha;
  values.beta = output.beta;
  if (!spec.indices) return {values, std::nullopt};
  return {values, target_at(spec.index_type, output.indices.data, first.index, strides.index)};
}

}  // namespace dynreduce::general_path

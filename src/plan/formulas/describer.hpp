// A describer knows one header of kernel_templates/ops, and the records of its operations.
#pragma once

#include <algorithm>

#include "core/operation_table.hpp"
#include "core/type_table.hpp"
#include "plan/formula.hpp"

namespace dynreduce::formulas {

/// One built-in operation of a computation.
struct Subject {
  const OperationRow& row;
  const OperationSpec& spec;
  Elements elements;
  Grouping grouping;
  /// As in a Variant.
  bool quick_doubles = false;

  [[nodiscard]] i64 element_bytes() const { return static_cast<i64>(size_of(elements.type)); }
  [[nodiscard]] i64 accumulator_bytes() const {
    return static_cast<i64>(size_of(spec.accumulator));
  }
  /// An instruction on the accumulator, in units of one on a float.
  [[nodiscard]] double cost() const { return static_cast<double>(accumulator_bytes()) / 4; }
  /// Whether its records are those of an f32 accumulator.
  [[nodiscard]] bool records_floats() const { return spec.recorded == Type::f32; }

  /// Whether sums or squares of the elements can leave the accumulator's range.
  [[nodiscard]] bool fills_range() const {
    return is_float(elements.type) &&
           (elements.type == spec.accumulator ||
            (elements.type == Type::bf16 && spec.accumulator == Type::f32));
  }
};

struct Describer {
  /// `wide` says whether positions and counts have 64 bits.
  Formula (*formula)(const Subject& subject, bool wide);
  Record (*record)(const Subject& subject);
};

extern const Describer sums, products, extremes, variance, logsumexp, logic, weighted;

/// For an operation with a Summand. It is part of a transform, and so has no record.
Formula gradient_sum(const Subject& subject);

inline StateShape words(i64 count, i64 bytes_each) { return {count * bytes_each, bytes_each}; }

/// The shape of a struct with these two members.
inline StateShape side_by_side(StateShape first, StateShape second) {
  const i64 alignment = std::max(first.alignment, second.alignment);
  return {round_up(round_up(first.bytes, second.alignment) + second.bytes, alignment), alignment};
}

/// Of an integer sum or product. Format 1 had only its low 64 bits.
inline Record whole_record(const Subject& subject, TypeText type, i64 bytes) {
  if (subject.spec.wraps) type.within("states::Wrapped", "Accumulator");
  return {"states/wholes.h", type, bytes, 0b1};
}

}  // namespace dynreduce::formulas

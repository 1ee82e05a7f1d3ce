#include "plan/record.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "core/type_info.hpp"

namespace dynreduce {
namespace {

/// Of a Total, which has twice the digits.
i64 total_bytes(const OperationSpec& spec) {
  return 2 * static_cast<i64>(size_of(spec.accumulator));
}

Record wrapped(std::string_view wrapper, Record inner, i64 more_bytes = 0) {
  return {inner.header, fmt::format("{}<{}>", wrapper, inner.type), inner.bytes + more_bytes};
}

Record plain_record(i64 bytes) { return {"states/record.h", "states::PlainRecord<{0}>", bytes}; }

Record sum_record(const OperationSpec& spec, const Operand& operand) {
  if (!is_float(spec.accumulator)) return plain_record(8);
  const bool root = spec.op == Op::norm2;
  const bool single = spec.accumulator == Type::f32;
  if (operand.reproducible) {
    const bool squares = root || spec.op == Op::sumsq;
    const std::string_view unsquared = spec.op == Op::norm1 ? "magnitude" : "plain";
    return {"states/binned.h",
            fmt::format("states::BinnedRecord<Accumulator, Term::{}, {}>",
                        squares ? "square" : unsquared, root),
            single ? 32 : 80};
  }
  if (root) return {"states/sums.h", "states::Norm2Record<Accumulator>", single ? 8 : 48};
  return {"states/sums.h", "states::SumRecord<Accumulator>", total_bytes(spec)};
}

Record extreme_record(const OperationSpec& spec, const Operand& operand) {
  const Type key = key_type(spec.op, operand.type);
  Record record{
      "states/extremes.h",
      fmt::format("states::ExtremeRecord<Rule, {}>", key == Type::f64 ? "double" : name_of(key)),
      16};
  if (!spec.tracks_positions()) return record;
  return wrapped(spec.indices ? "states::WithIndex" : "states::OnlyIndex", record);
}

Record variance_record(const OperationSpec& spec) {
  return {"states/variance.h", "states::VarianceRecord<Accumulator>", 24 + total_bytes(spec)};
}

}  // namespace

Record record_of(const OperationSpec& spec, const Computation& computation) {
  if (spec.user && spec.user->is_definition) {
    return {"states/record.h", "states::DefinedRecord<{0}>", round_up(spec.user->state_bytes, 8)};
  }
  const Operand operand = computation.operand_of(spec);
  switch (spec.op) {
    case Op::sum:
    case Op::norm1:
    case Op::norm2:
    case Op::sumsq:
      return sum_record(spec, operand);
    case Op::mean:
      return wrapped("states::MeanRecord", sum_record(spec, operand), 8);
    case Op::logsum:
      return wrapped("Logarithm", sum_record(spec, operand));
    case Op::min:
    case Op::max:
    case Op::absmax:
    case Op::argmin:
    case Op::argmax:
      return extreme_record(spec, operand);
    case Op::prod:
    case Op::prod_nonzero:
      return plain_record(is_float(spec.accumulator) ? 16 : 8);
    case Op::var:
      return variance_record(spec);
    case Op::std:
      return wrapped("SquareRoot", variance_record(spec));
    case Op::logsumexp:
      return {"states/logsumexp.h", "states::LogSumExpRecord<Accumulator>", 8 + total_bytes(spec)};
    case Op::all:
    case Op::any:
      return {"states/record.h", "states::TruthRecord<{0}>", 8};
    case Op::count_nonzero:
      return {"states/record.h", "states::PlainRecord<CountNonzero<u64>>", 8};
  }
  throw std::logic_error("an operation has no record");
}

std::string record_type(const OperationSpec& spec, const Computation& computation,
                        std::string_view own_type) {
  const std::string record = fmt::format(fmt::runtime(record_of(spec, computation).type), own_type);
  return fmt::format("states::Recorded<{}, {}>", own_type, record);
}

i64 record_bytes(const Computation& computation) {
  i64 bytes = 0;
  for (const OperationSpec& spec : computation.operations) {
    bytes += record_of(spec, computation).bytes;
  }
  return bytes;
}

Type key_type(Op op, Type operand) {
  if (is_float(operand)) return Type::f64;
  return op == Op::absmax || is_unsigned_integer(operand) ? Type::u64 : Type::i64;
}

}  // namespace dynreduce

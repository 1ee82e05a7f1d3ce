#include "plan/record.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "core/type_info.hpp"
#include "plan/formula.hpp"

namespace dynreduce {
namespace {

bool is_single(const OperationSpec& spec) { return spec.recorded == Type::f32; }

std::string_view recorded_name(const OperationSpec& spec) {
  if (!is_float(spec.recorded)) return name_of(spec.recorded);
  return is_single(spec) ? "float" : "double";
}

Record wrapped(std::string_view wrapper, Record inner) {
  inner.type = fmt::format("{}<{}>", wrapper, inner.type);
  return inner;
}

/// Of an integer sum or product.
Record whole_record(const OperationSpec& spec, std::string type, i64 bytes) {
  if (spec.wraps) type = fmt::format("states::Wrapped<{}, Accumulator>", type);
  return {"states/wholes.h", std::move(type), bytes, 0b1};
}

Record sum_record(const OperationSpec& spec, const Operand& operand) {
  const std::string_view term = term_of(spec.op);
  const std::string_view real = recorded_name(spec);
  const bool single = is_single(spec);
  if (!is_float(spec.recorded)) {
    const int words = term == "square" ? 3 : 2;
    return whole_record(
        spec, fmt::format("states::WholeSumRecord<{}, {}>", term == "plain" ? real : "u64", words),
        i64{8} * words);
  }
  if (operand.reproducible) {
    return {"states/binned.h", fmt::format("states::BinnedRecord<{}, Term::{}>", real, term),
            single ? 32 : 80};
  }
  if (term != "square") {
    const bool is_signed = spec.op == Op::sum;
    return {"states/sums.h",
            fmt::format("states::{}SumRecord<{}>", is_signed ? "Signed" : "", real),
            (single ? 8 : 32) + (is_signed ? 8 : 0), single ? 0b1U : 0b11U};
  }
  Record squares{"states/sums.h", fmt::format("states::SquaresRecord<{}>", real), single ? 8 : 48};
  if (!single && spec.op == Op::sumsq) squares.format1_words = 0b001100;
  return squares;
}

Record mean_record(const OperationSpec& spec, const Operand& operand) {
  Record record = wrapped(is_single(spec) ? "states::MeanRecord" : "states::MixedMeanRecord",
                          sum_record(spec, operand));
  record.format1_words |= std::uint64_t{1} << record.bytes / 8;
  record.bytes += is_single(spec) ? 8 : 24;
  return record;
}

Record product_record(const OperationSpec& spec) {
  if (is_float(spec.recorded)) return {"states/record.h", "states::PlainRecord<{0}>", 16};
  return whole_record(spec, "states::WholeProductRecord<Accumulator>", 16);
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
  return {"states/variance.h", fmt::format("states::VarianceRecord<{}>", recorded_name(spec)),
          is_single(spec) ? 40 : 48, is_single(spec) ? 0b1111U : 0b11111U};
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
    case Op::sumsq:
      return sum_record(spec, operand);
    case Op::mean:
      return mean_record(spec, operand);
    case Op::norm2:
      return wrapped("SquareRoot", sum_record(spec, operand));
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
      return product_record(spec);
    case Op::var:
      return variance_record(spec);
    case Op::std:
      return wrapped("SquareRoot", variance_record(spec));
    case Op::logsumexp:
      return {"states/logsumexp.h", "states::LogSumExpRecord", 24,
              is_single(spec) ? 0b11U : 0b111U};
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

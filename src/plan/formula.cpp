#include "plan/formula.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "plan/formulas/describer.hpp"

namespace dynreduce {
namespace {

const formulas::Describer& describer_of(Op op, const Computation& computation) {
  if (computation.weights_array() != 0) return formulas::weighted;
  static constexpr std::array in_order_of_methods{&formulas::sums,      &formulas::products,
                                                  &formulas::extremes,  &formulas::variance,
                                                  &formulas::logsumexp, &formulas::logic};
  return *in_order_of_methods.at(static_cast<std::size_t>(row_of(op).method));
}

formulas::Subject subject_of(const OperationSpec& spec, const Computation& computation) {
  return {row_of(spec.op), spec, computation.elements_of(spec), computation.grouping};
}

i64 bytes_of(Type type) { return static_cast<i64>(size_of(type)); }

/// A guess, since only the compiler knows what the text does.
Effort effort_of_text(std::string_view text) {
  Effort effort{0, 0, 0, 0};
  for (const char* costly : {"exp(", "exp2(", "expm1(", "log(", "log2(", "log10(", "log1p(", "pow(",
                             "sin(", "cos(", "tanh(", "erf(", "sqrt("}) {
    if (text.find(costly) == std::string_view::npos) continue;
    effort.per_element += 16;
    effort.per_tile = 16;
  }
  return effort;
}

}  // namespace

std::string TypeText::text() const {
  std::string text(innermost_);
  for (const auto& [name, further] : std::span(wrappers_).first(size_)) {
    text = fmt::format("{}<{}{}{}>", name, text, further.empty() ? "" : ", ", further);
  }
  return text;
}

bool has_quick_doubles(const Computation& computation, const DeviceInfo& device, bool wide) {
  return device.quick_doubles && !wide && computation.grouping != Grouping::list;
}

Formula formula_of(const OperationSpec& spec, const Computation& computation, bool wide,
                   bool quick_doubles) {
  formulas::Subject subject = subject_of(spec, computation);
  subject.quick_doubles = quick_doubles;
  if (spec.summand) return formulas::gradient_sum(subject);
  Formula formula = describer_of(spec.op, computation).formula(subject, wide);
  if (!spec.user) return formula;
  const Effort own = effort_of_text(spec.user->text);
  if (spec.user->is_definition) {
    const i64 bytes = spec.user->state_bytes;
    const auto cost = static_cast<double>(bytes) / 4;
    const i64 numbers = ceil_div(bytes, bytes_of(spec.user->argument));
    return {"ops/operation.h",
            {},
            {bytes, std::min<i64>(bytes, 8)},
            {static_cast<double>(numbers) + own.per_element, cost - 1 + own.per_tile, cost, cost}};
  }
  formula.effort.per_element += 2 + own.per_element;
  formula.effort.per_tile += own.per_tile;
  return formula;
}

i64 state_bytes(const Computation& computation, bool wide, bool quick_doubles) {
  StateShape rest{0, 4};
  for (auto spec = computation.operations.rbegin(); spec != computation.operations.rend(); ++spec) {
    StateShape own = formula_of(*spec, computation, wide, quick_doubles).state;
    if (computation.notes_selection) own = formulas::side_by_side(own, formulas::words(1, 4));
    rest = formulas::side_by_side(own, rest);
  }
  return rest.bytes;
}

Record record_of(const OperationSpec& spec, const Computation& computation) {
  if (spec.user && spec.user->is_definition) {
    return {"states/record.h", {"states::DefinedRecord<Own>"}, round_up(spec.user->state_bytes, 8)};
  }
  return describer_of(spec.op, computation).record(subject_of(spec, computation));
}

std::optional<Op> first_without_record(const Computation& computation) {
  for (const OperationSpec& spec : computation.operations) {
    if (computation.reproducible && !row_of(spec.op).has_reproducible_states()) return spec.op;
  }
  return std::nullopt;
}

i64 record_bytes(const Computation& computation) {
  i64 bytes = 0;
  for (const OperationSpec& spec : computation.operations) {
    bytes += record_of(spec, computation).bytes;
  }
  return bytes;
}

Type key_type(Op op, Type elements) {
  if (is_float(elements)) return Type::f64;
  return row_of(op).term == Term::magnitude || is_unsigned_integer(elements) ? Type::u64
                                                                             : Type::i64;
}

Effort effort_of(const Computation& computation, bool quick_doubles) {
  Effort total{(computation.omit_nan ? 2.0 : 0.0) + (computation.is_masked() ? 2 : 0), 0, 0, 0};
  for (std::size_t i = 0; i < computation.arrays(); ++i) {
    // Small elements are widened, and an operand's are set to zero where they are absent.
    total.per_element += (size_of(computation.type_of_array(i)) < 4 ? 1 : 0) + (i > 0 ? 1 : 0);
  }
  for (const OperationSpec& spec : computation.operations) {
    const Effort effort = formula_of(spec, computation, false, quick_doubles).effort;
    total.per_element += effort.per_element;
    total.per_tile += effort.per_tile;
    total.per_merge += effort.per_merge;
    total.per_output += effort.per_output;
  }
  return total;
}

i64 output_bytes(const Computation& computation) {
  if (computation.unfinished) return state_bytes(computation, false);
  i64 bytes = 0;
  for (const OperationSpec& spec : computation.operations) {
    bytes += bytes_of(spec.output) + (spec.indices ? bytes_of(spec.index_type) : 0);
  }
  return bytes;
}

}  // namespace dynreduce

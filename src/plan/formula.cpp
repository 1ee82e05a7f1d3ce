#include "plan/formula.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "core/type_info.hpp"

namespace dynreduce {
namespace {

StateShape words(i64 count, i64 bytes_each) { return {count * bytes_each, bytes_each}; }

/// The shape of a struct with these two members.
StateShape side_by_side(StateShape first, StateShape second) {
  const i64 alignment = std::max(first.alignment, second.alignment);
  return {round_up(round_up(first.bytes, second.alignment) + second.bytes, alignment), alignment};
}

i64 bytes_of(Type type) { return static_cast<i64>(size_of(type)); }

/// Whether sums or squares of the elements can leave the accumulator's range.
bool fills_range(const OperationSpec& spec, const Operand& operand) {
  return operand.type == spec.accumulator ||
         (operand.type == Type::bf16 && spec.accumulator == Type::f32);
}

/// The sum of terms from which an operation's result follows.
Formula total_formula(const OperationSpec& spec, const Operand& operand) {
  const std::string_view term = term_of(spec.op);
  const bool squares = term == "square";
  const i64 element_bytes = bytes_of(operand.type);
  const bool whole = is_float(spec.accumulator)
                         ? spec.op == Op::mean && !is_float(operand.type) && element_bytes == 8
                         : !spec.wraps && (squares || element_bytes > 1);
  if (whole) {
    const i64 count = squares && element_bytes == 8 ? 3 : 2;
    return {"whole_sums.h",
            fmt::format("WholeSum<Element, Term::{}>", term),
            words(count, 8),
            {element_bytes < 8 ? 1.0
             : squares         ? 14.0
                               : 5.0,
             5, 2.0 * count, 24}};
  }
  if (operand.reproducible && is_float(spec.accumulator)) {
    const bool three = !is_float(operand.type) || operand.type == Type::f64;
    return {"binned.h",
            fmt::format("BinnedSum<Term::{}, bins_for<Element>>", term),
            {three ? 48 : 32, 8},
            {three ? 20.0 : 14.0, 24, 30, 30}};
  }
  const i64 bytes = bytes_of(spec.accumulator);
  const auto cost = static_cast<double>(bytes) / 4;
  const bool plain_of_halves = spec.op == Op::sum && operand.type == Type::f16 && bytes == 4;
  if (!is_float(spec.accumulator) || !(fills_range(spec, operand) || plain_of_halves)) {
    return {"sums.h",
            fmt::format("Sum<Element, Accumulator, Term::{}>", term),
            words(1, bytes),
            {1, cost - 1, cost, cost}};
  }
  if (!squares) {
    return {"sums.h",
            spec.op == Op::sum ? "SumOfSigned<Element, Accumulator>"
                               : fmt::format("GuardedSum<Element, Accumulator, Term::{}>", term),
            words(2, bytes),
            {2, cost + 2, 4 * cost, 6 * cost}};
  }
  if (bytes == 8) return {"squares.h", "DoubleSquares", words(3, 8), {2, 8, 6, 38}};
  return {"squares.h", "FloatSquares", words(1, 8), {1, 8, 2, 9}};
}

Formula sum_formula(const OperationSpec& spec, const Operand& operand) {
  Formula formula = total_formula(spec, operand);
  const i64 bytes = bytes_of(spec.accumulator);
  const auto finish_with = [&](std::string_view wrapper, double steps) {
    formula.type = fmt::format("{}<{}>", wrapper, formula.type);
    formula.effort.per_output += steps * static_cast<double>(bytes) / 4;
  };
  if (spec.op == Op::norm2) finish_with("SquareRoot", 11);
  if (spec.op == Op::logsum) finish_with("Logarithm", 29);
  if (spec.op == Op::mean && !operand.omit_nan) finish_with("Mean", 11);
  if (spec.op == Op::mean && operand.omit_nan) {
    formula.type += operand.reproducible ? ", double" : ", Accumulator";
    finish_with("MeanOfPresent", 13);
    formula.state = side_by_side(formula.state, words(1, operand.reproducible ? 8 : bytes));
    formula.effort.per_element += 1;
    formula.effort.per_tile += 3;
    formula.effort.per_merge += 1;
  }
  return formula;
}

Formula extreme_formula(const OperationSpec& spec, const Operand& operand, bool wide) {
  const StateShape key = words(1, std::max<i64>(4, bytes_of(operand.type)));
  if (!spec.tracks_positions()) return {"extremes.h", "Extreme<Rule>", key, {1.2, 0, 2, 2}};
  return {"extremes.h",
          spec.indices ? "LocatedExtreme<Rule, Index>" : "IndexOnly<LocatedExtreme<Rule, Index>>",
          side_by_side(key, words(1, wide ? 8 : 4)),
          {3, 8, 10, 8}};
}

Formula product_formula(const OperationSpec& spec) {
  const bool skips = spec.op == Op::prod_nonzero;
  if (is_float(spec.accumulator)) {
    return {"products.h",
            skips ? "ScaledProduct<Element, true>" : "ScaledProduct<Element, false>",
            words(2, 8),
            {7, 10, 14, 20}};
  }
  if (!spec.wraps) {
    return {"products.h",
            skips ? "WholeProduct<true>" : "WholeProduct<false>",
            words(2, 8),
            {11, 0, 6, 20}};
  }
  return {"products.h",
          skips ? "WrappingProduct<Accumulator, true>" : "WrappingProduct<Accumulator, false>",
          words(1, 8),
          {5, 0, 4, 2}};
}

Formula variance_formula(const OperationSpec& spec, const Operand& operand) {
  const bool root = spec.op == Op::std;
  if (!is_float(operand.type) && bytes_of(operand.type) == 1) {
    return {"variance.h",
            root ? "SquareRoot<ByteVariance>" : "ByteVariance",
            words(2, 8),
            {2, 4, 4, 80}};
  }
  const i64 bytes = bytes_of(spec.accumulator);
  const auto cost = static_cast<double>(bytes) / 4;
  if (fills_range(spec, operand)) {
    return {"variance.h",
            root ? "SquareRoot<ScaledVariance<Accumulator>>" : "ScaledVariance<Accumulator>",
            words(5, bytes),
            {6 * cost, 34 * cost, 36 * cost, 30 * cost}};
  }
  return {"variance.h",
          root ? "SquareRoot<Variance<Element, Accumulator>>" : "Variance<Element, Accumulator>",
          words(4, bytes),
          {4 * cost, 28 * cost, 24 * cost, 24 * cost}};
}

Formula built_in_formula(const OperationSpec& spec, const Operand& operand, bool wide) {
  switch (spec.op) {
    case Op::sum:
    case Op::mean:
    case Op::norm1:
    case Op::norm2:
    case Op::sumsq:
    case Op::logsum:
      return sum_formula(spec, operand);
    case Op::min:
    case Op::max:
    case Op::absmax:
    case Op::argmin:
    case Op::argmax:
      return extreme_formula(spec, operand, wide);
    case Op::prod:
    case Op::prod_nonzero:
      return product_formula(spec);
    case Op::var:
    case Op::std:
      return variance_formula(spec, operand);
    case Op::logsumexp: {
      const double exponential = spec.accumulator == Type::f32 ? 6 : 44;
      return {"logsumexp.h",
              "LogSumExp<Accumulator>",
              words(3, bytes_of(spec.accumulator)),
              {exponential + 4, exponential + 2, 2 * exponential + 14, exponential + 44}};
    }
    case Op::all:
      return {"logic.h", "All", words(1, 4), {2, 0, 1, 2}};
    case Op::any:
      return {"logic.h", "Any", words(1, 4), {2, 0, 1, 2}};
    case Op::count_nonzero:
      return {"logic.h", "CountNonzero<Index>", words(1, wide ? 8 : 4), {2, 0, 1, 2}};
  }
  throw std::logic_error("an operation has no formula");
}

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

std::string_view term_of(Op op) {
  if (op == Op::norm2 || op == Op::sumsq) return "square";
  return op == Op::norm1 ? "magnitude" : "plain";
}

Formula formula_of(const OperationSpec& spec, const Computation& computation, bool wide) {
  const Operand operand = computation.operand_of(spec);
  if (!spec.user) return built_in_formula(spec, operand, wide);
  const Effort own = effort_of_text(spec.user->text);
  if (spec.user->is_definition) {
    const i64 bytes = spec.user->state_bytes;
    const auto cost = static_cast<double>(bytes) / 4;
    const i64 numbers = ceil_div(bytes, bytes_of(spec.user->argument));
    return {"operation.h",
            "",
            {bytes, std::min<i64>(bytes, 8)},
            {static_cast<double>(numbers) + own.per_element, cost - 1 + own.per_tile, cost, cost}};
  }
  Formula formula = built_in_formula(spec, operand, wide);
  formula.effort.per_element += 2 + own.per_element;
  formula.effort.per_tile += own.per_tile;
  return formula;
}

i64 state_bytes(const Computation& computation, bool wide) {
  StateShape rest{0, 4};
  for (auto spec = computation.operations.rbegin(); spec != computation.operations.rend(); ++spec) {
    rest = side_by_side(formula_of(*spec, computation, wide).state, rest);
  }
  return rest.bytes;
}

Effort effort_of(const Computation& computation) {
  const double widening = size_of(computation.input) < 4 ? 1 : 0;
  Effort total{widening + (computation.omit_nan ? 2 : 0), 0, 0, 0};
  for (const OperationSpec& spec : computation.operations) {
    const Effort effort = formula_of(spec, computation, false).effort;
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

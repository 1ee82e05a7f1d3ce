// Operations that sum a term of each element, and perhaps divide by the count.
#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

bool sums_squares(const Subject& subject) { return subject.row.term == Term::square; }

/// Whether its result is the sum itself, whose terms may cancel.
bool is_signed_sum(const Subject& subject) {
  return subject.row.term == Term::plain && subject.row.yield == Yield::total;
}

/// Whether integers are summed exactly, in more than 64 bits.
bool needs_long_integers(const Subject& subject) {
  if (is_float(subject.elements.type)) return false;
  if (is_float(subject.spec.accumulator)) {
    return subject.row.averages && !sums_squares(subject) && subject.element_bytes() == 8;
  }
  return !subject.spec.wraps && (sums_squares(subject) || subject.element_bytes() > 1);
}

/// The sum from which the operation's result follows.
Formula total_formula(const Subject& subject) {
  const bool squares = sums_squares(subject);
  const Type type = subject.elements.type;
  if (needs_long_integers(subject)) {
    const bool long_elements = subject.element_bytes() == 8;
    const i64 count = squares && long_elements ? 3 : 2;
    const double per_element = !long_elements ? 1 : squares ? 14 : 5;
    return {"ops/whole_sums.h",
            {"WholeSum<Element, term>"},
            words(count, 8),
            {per_element, 5, 2 * static_cast<double>(count), 24}};
  }
  if (subject.elements.reproducible && is_float(subject.spec.accumulator)) {
    const bool three = !is_float(type) || type == Type::f64;
    return {"ops/binned.h",
            {"BinnedSum<term, bins_for<Element>>"},
            {three ? 48 : 32, 8},
            {three ? 20.0 : 14.0, 24, 30, 30}};
  }
  const i64 bytes = subject.accumulator_bytes();
  const double cost = subject.cost();
  if (subject.fills_range() && squares) {
    if (bytes == 8) return {"ops/squares.h", {"DoubleSquares"}, words(3, 8), {2, 8, 6, 38}};
    return {"ops/squares.h", {"FloatSquares"}, words(1, 8), {1, 8, 2, 9}};
  }
  // The roundings of a sum of halves can carry it past the end of its output's range.
  if (subject.fills_range() || (is_signed_sum(subject) && type == Type::f16 && bytes == 4)) {
    return {"ops/sums.h",
            {is_signed_sum(subject) ? "SumOfSigned<Element, Accumulator>"
                                    : "GuardedSum<Element, Accumulator, term>"},
            words(2, bytes),
            {2, cost + 2, 4 * cost, 6 * cost}};
  }
  return {"ops/sums.h",
          {"Sum<Element, Accumulator, term>"},
          words(1, bytes),
          {1, cost - 1, cost, cost}};
}

void add_last_step(const Subject& subject, TypeText& type) {
  if (subject.row.then == Then::root) type.within("SquareRoot");
  if (subject.row.then == Then::logarithm)
    type.within(subject.elements.reproducible ? "PortableLogarithm" : "Logarithm");
}

Formula sum_formula(const Subject& subject, bool /*wide*/) {
  Formula formula = total_formula(subject);
  Effort& effort = formula.effort;
  if (subject.row.averages && subject.elements.may_be_absent()) {
    const bool binned = subject.elements.reproducible;
    formula.type.within("MeanOfPresent", binned ? "double" : "Accumulator");
    formula.state = side_by_side(formula.state, words(1, binned ? 8 : subject.accumulator_bytes()));
    effort = {effort.per_element + 1, effort.per_tile + 3, effort.per_merge + 1,
              effort.per_output + 13 * subject.cost()};
  } else if (subject.row.averages) {
    formula.type.within("Mean");
    effort.per_output += 11 * subject.cost();
  }
  add_last_step(subject, formula.type);
  if (subject.row.then != Then::nothing) {
    effort.per_output += (subject.row.then == Then::root ? 11 : 29) * subject.cost();
  }
  return formula;
}

Record total_record(const Subject& subject) {
  const bool single = subject.records_floats();
  if (!is_float(subject.spec.recorded)) {
    if (sums_squares(subject)) return whole_record(subject, {"states::WholeSumRecord<u64, 3>"}, 24);
    return whole_record(subject,
                        {is_signed_sum(subject) ? "states::WholeSumRecord<Recorded, 2>"
                                                : "states::WholeSumRecord<u64, 2>"},
                        16);
  }
  if (subject.elements.reproducible) {
    return {"states/binned.h", {"states::BinnedRecord<Recorded, term>"}, single ? 32 : 80};
  }
  if (sums_squares(subject)) {
    Record squares{"states/sums.h", {"states::SquaresRecord<Recorded>"}, single ? 8 : 48};
    if (!single && subject.row.yield == Yield::total) squares.format1_words = 0b001100;
    return squares;
  }
  const std::uint64_t plain_total = single ? 0b1 : 0b11;
  if (is_signed_sum(subject)) {
    return {"states/sums.h", {"states::SignedSumRecord<Recorded>"}, single ? 16 : 40, plain_total};
  }
  return {"states/sums.h", {"states::SumRecord<Recorded>"}, single ? 8 : 32, plain_total};
}

Record sum_record(const Subject& subject) {
  Record record = total_record(subject);
  if (subject.row.averages) {
    const bool mixed = !subject.records_floats() && !sums_squares(subject);
    record.type.within(mixed ? "states::MixedMeanRecord" : "states::MeanRecord");
    record.format1_words |= std::uint64_t{1} << record.bytes / 8;
    record.bytes += mixed ? 24 : 8;
  }
  add_last_step(subject, record.type);
  return record;
}

}  // namespace

const Describer sums{sum_formula, sum_record};

Formula gradient_sum(const Subject& subject) {
  const double cost = subject.cost();
  const double per_term = subject.spec.summand == Summand::product ? 3 * cost : 0;
  Formula formula{"ops/gradient_sums.h",
                  {"GradientSum<Accumulator, Saved, summand, reproducible>"},
                  words(1, subject.accumulator_bytes()),
                  {per_term + cost, cost - 1, cost, cost}};
  if (subject.elements.reproducible) {
    const bool three_bins = subject.spec.accumulator == Type::f64;
    formula.state = {three_bins ? 48 : 32, 8};
    formula.effort = {per_term + (three_bins ? 20 : 14), 24, 30, 30};
  }
  return formula;
}

}  // namespace dynreduce::formulas

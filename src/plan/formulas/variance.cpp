#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

Formula variance_formula(const Subject& subject, bool /*wide*/) {
  constexpr std::string_view header = "ops/variance.h";
  const i64 bytes = subject.accumulator_bytes();
  const double cost = subject.cost();
  Formula formula{header,
                  {"Variance<Element, Accumulator>"},
                  words(4, bytes),
                  {4 * cost, 28 * cost, 24 * cost, 24 * cost}};
  if (subject.fills_range()) {
    formula = {header,
               {"ScaledVariance<Accumulator>"},
               words(5, bytes),
               {6 * cost, 34 * cost, 36 * cost, 30 * cost}};
  } else if (!is_float(subject.elements.type) && subject.element_bytes() == 1 &&
             !subject.elements.may_be_absent()) {
    formula = {header, {"ByteVariance"}, words(2, 8), {2, 4, 4, 80}};
  }
  if (subject.row.then == Then::root) formula.type.within("SquareRoot");
  return formula;
}

Record variance_record(const Subject& subject) {
  const bool single = subject.records_floats();
  Record record{"states/variance.h",
                {"states::VarianceRecord<Recorded>"},
                single ? 40 : 48,
                single ? 0b1111U : 0b11111U};
  if (subject.row.then == Then::root) record.type.within("SquareRoot");
  return record;
}

}  // namespace

const Describer variance{variance_formula, variance_record};

}  // namespace dynreduce::formulas

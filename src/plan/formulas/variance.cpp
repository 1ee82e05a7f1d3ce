#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

Formula reproducible_formula(const Subject& subject) {
  constexpr std::string_view header = "ops/binned_variance.h";
  Formula formula{header, {"WholePowers<Element>"}, words(4, 8), {6, 10, 8, 200}};
  if (subject.spec.accumulator == Type::f32) {
    formula = {header, {"BinnedPowers<Accumulator>"}, {56, 8}, {22, 40, 30, 200}};
  } else if (is_float(subject.elements.type)) {
    formula = {header, {"BinnedPowers<Accumulator>"}, {88, 8}, {66, 50, 50, 500}};
  } else if (subject.element_bytes() == 8) {
    formula = {header, {"WholePowers<Element>"}, words(5, 8), {19, 10, 10, 280}};
  }
  formula.type.within("VarianceOfPowers");
  if (subject.elements.may_be_absent()) {
    formula.type.within("VarianceOfPresent");
    formula.state = side_by_side(formula.state, words(1, 8));
    formula.effort.per_element += 1;
  }
  return formula;
}

Formula deviations_formula(const Subject& subject) {
  constexpr std::string_view header = "ops/variance.h";
  const i64 bytes = subject.accumulator_bytes();
  const double cost = subject.cost();
  // This one is exact, and so reproducible too.
  if (!is_float(subject.elements.type) && subject.element_bytes() == 1 &&
      !subject.elements.may_be_absent()) {
    return {header, {"ByteVariance"}, words(2, 8), {2, 4, 4, 80}};
  }
  if (subject.elements.reproducible) return reproducible_formula(subject);
  if (subject.quick_doubles && is_float(subject.elements.type) && bytes == 4 &&
      !subject.elements.may_be_absent()) {
    if (subject.element_bytes() <= 2)
      return {header, {"SmallFloatVariance<Element>"}, words(2, 8), {5, 2, 4, 40}};
    if (subject.elements.type == Type::f32 && subject.grouping == Grouping::segments)
      return {header, {"FloatVariance"}, words(3, 8), {5, 6, 6, 40}};
  }
  if (subject.fills_range()) {
    return {header,
            {"ScaledVariance<Accumulator>"},
            words(5, bytes),
            {6 * cost, 34 * cost, 36 * cost, 30 * cost}};
  }
  return {header,
          {"Variance<Element, Accumulator>"},
          words(4, bytes),
          {4 * cost, 28 * cost, 24 * cost, 24 * cost}};
}

Formula variance_formula(const Subject& subject, bool /*wide*/) {
  Formula formula = deviations_formula(subject);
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

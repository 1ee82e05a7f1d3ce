#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

/// How the extreme is picked.
TypeText order_of(const Subject& subject) {
  if (subject.row.seeks_lowest)
    return {"Order<Element, Seek::smallest, omit_nan, reproducible, masked>"};
  return {subject.row.term == Term::magnitude
              ? "Order<Element, Seek::largest_magnitude, omit_nan, reproducible, masked>"
              : "Order<Element, Seek::largest, omit_nan, reproducible, masked>"};
}

Formula extreme_formula(const Subject& subject, bool wide) {
  constexpr std::string_view header = "ops/extremes.h";
  const StateShape key = words(1, std::max<i64>(4, subject.element_bytes()));
  Formula formula{header, order_of(subject), key, {1.2, 0, 2, 2}};
  if (subject.spec.tracks_positions()) {
    formula = {header,
               formula.type.within("LocatedExtreme", "Index"),
               side_by_side(key, words(1, wide ? 8 : 4)),
               {3, 8, 10, 8}};
  } else {
    formula.type.within("Extreme");
  }
  // Whether each element is present must be kept until the tile has a winner.
  if (subject.elements.masked && subject.spec.tracks_positions()) formula.effort.per_tile += 8;
  if (subject.elements.masked && subject.elements.omit_nan) {
    formula.type.within("UnlessMaskedOut");
    formula.state = side_by_side(formula.state, words(1, 4));
  }
  if (subject.row.yield == Yield::index) formula.type.within("IndexOnly");
  return formula;
}

Record extreme_record(const Subject& subject) {
  TypeText type = order_of(subject);
  type.within("states::ExtremeRecord",
              row_of(key_type(subject.spec.op, subject.elements.type)).kernel_name);
  if (subject.spec.tracks_positions()) {
    type.within(subject.spec.indices ? "states::WithIndex" : "states::OnlyIndex");
  }
  return {"states/extremes.h", type, 16};
}

}  // namespace

const Describer extremes{extreme_formula, extreme_record};

}  // namespace dynreduce::formulas

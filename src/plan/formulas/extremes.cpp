#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

/// How the extreme is picked.
TypeText order_of(const Subject& subject) {
  if (subject.row.seeks_lowest) return {"Order<Element, Seek::smallest, omit_nan, reproducible>"};
  return {subject.row.term == Term::magnitude
              ? "Order<Element, Seek::largest_magnitude, omit_nan, reproducible>"
              : "Order<Element, Seek::largest, omit_nan, reproducible>"};
}

Formula extreme_formula(const Subject& subject, bool wide) {
  constexpr std::string_view header = "ops/extremes.h";
  const StateShape key = words(1, std::max<i64>(4, subject.element_bytes()));
  TypeText type = order_of(subject);
  if (!subject.spec.tracks_positions())
    return {header, type.within("Extreme"), key, {1.2, 0, 2, 2}};
  type.within("LocatedExtreme", "Index");
  if (!subject.spec.indices) type.within("IndexOnly");
  return {header, type, side_by_side(key, words(1, wide ? 8 : 4)), {3, 8, 10, 8}};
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

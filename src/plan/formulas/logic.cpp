#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

Formula logic_formula(const Subject& subject, bool wide) {
  constexpr Effort effort{2, 0, 1, 2};
  if (subject.row.yield == Yield::truth) {
    return {"ops/logic.h", {subject.row.seeks_lowest ? "All" : "Any"}, words(1, 4), effort};
  }
  Formula counting{"ops/logic.h", {"Count<Index, term>"}, words(1, wide ? 8 : 4), effort};
  // With no padding, a tile keeps for each element whether it is present, which takes registers.
  if (subject.row.term == Term::plain) counting.effort.per_tile = 8;
  return counting;
}

Record logic_record(const Subject& subject) {
  return {"states/record.h",
          {subject.row.yield == Yield::truth ? "states::TruthRecord<Own>" : "states::CountRecord"},
          8};
}

}  // namespace

const Describer logic{logic_formula, logic_record};

}  // namespace dynreduce::formulas

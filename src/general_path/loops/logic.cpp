#include "kernel_templates/ops/logic.h"
#include "general_path/loops/finishing.hpp"

namespace dynreduce::kernels::loops {
namespace {

template <class Op>
bool has_left_identity(Lanes lanes) {
  u32 changes = 0;
  for (i64 i = 0; i < lanes_in_block; ++i) changes |= states_in<u32>(lanes).get(i) ^ Op::identity();
  return changes != 0;
}

template <class Own, class Record>
Routines logic_with(const Subject& subject) {
  const Type input = subject.computation.input;
  // Only whether an integer is zero counts, so it may change its sign.
  Routines routines = input == Type::f64         ? in_vectors<Singles<Own, double>>(subject)
                      : is_float(input)          ? in_vectors<Singles<Own, float>>(subject)
                      : has_long_integers(input) ? in_vectors<Singles<Own, i64>>(subject)
                                                 : in_vectors<Singles<Own, i32>>(subject);
  if constexpr (is_same<Own, All> || is_same<Own, Any>)
    routines.is_settled = has_left_identity<Own>;
  routines.finish = finishers_of<Own>;
  routines.record = records_of<Own, Record>();
  return routines;
}

}  // namespace

Routines logic_routines(const Subject& subject) {
  using states::CountRecord;
  using states::TruthRecord;
  const Op op = subject.spec.op;
  return op == Op::all     ? logic_with<All, TruthRecord<All>>(subject)
         : op == Op::any   ? logic_with<Any, TruthRecord<Any>>(subject)
         : op == Op::count ? logic_with<Count<u64, Term::plain>, CountRecord>(subject)
                           : logic_with<Count<u64, Term::nonzero>, CountRecord>(subject);
}

}  // namespace dynreduce::kernels::loops

#include "general_path/loops/finishing.hpp"

namespace dynreduce::kernels::loops {
namespace {

template <bool SkipZeros>
Routines products_that(const Subject& subject) {
  if (is_float(subject.spec.accumulator)) {
    // Neither merging nor finishing looks at the factors.
    using Op = ScaledProduct<double, false>;
    const Type input = subject.computation.input;
    Routines routines =
        is_float(input) && input != Type::f64
            ? in_vectors<Singles<ScaledProduct<float, SkipZeros>, float>>(subject)
            : in_vectors<Singles<ScaledProduct<double, SkipZeros>, double>>(subject);
    routines.finish = finishers_of<Op>;
    routines.record = records_of<Op, states::PlainRecord<Op>>(finishers_of<Op>);
    return routines;
  }
  const bool is_signed_total = subject.spec.accumulator == Type::i64;
  if (subject.spec.wraps && !subject.is_sharded) {
    Routines routines = one_by_one<Singles<WrappingProduct<i64, u64, SkipZeros>, i64>>();
    routines.finish = is_signed_total ? finishers_of<WrappingProduct<i64, i64, false>>
                                      : finishers_of<WrappingProduct<i64, u64, false>>;
    return routines;
  }
  using Op = WholeProduct<false>;
  Routines routines = subject.computation.input == Type::u64
                          ? one_by_one<Singles<WholeProduct<SkipZeros>, u64>>()
                          : one_by_one<Singles<WholeProduct<SkipZeros>, i64>>();
  routines.finish = finishers_of<Op>;
  routines.record = is_signed_total ? whole_records<Op, states::WholeProductRecord<i64>>(subject)
                                    : whole_records<Op, states::WholeProductRecord<u64>>(subject);
  return routines;
}

}  // namespace

Routines product_routines(const Subject& subject) {
  return subject.spec.op == Op::prod ? products_that<false>(subject) : products_that<true>(subject);
}

}  // namespace dynreduce::kernels::loops

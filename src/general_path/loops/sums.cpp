// Sums of terms, their means, and rms_norm.
#include "general_path/loops/mapping.hpp"
#include "kernel_templates/maps/norms.h"
#include "kernel_templates/states/binned.h"

namespace dynreduce::kernels::loops {
namespace {

using namespace states;

template <class Op, bool Reproducible>
using LogarithmOf = If<Reproducible, PortableLogarithm<Op>, Logarithm<Op>>;

/// Total sums the terms, and Signed is the same with the finish of a plain sum.
template <Term Of, bool Reproducible, class Total, class Signed = Total>
Finishers last_steps(const Subject& subject) {
  const OperationRow& row = row_of(subject.spec.op);
  if constexpr (Of == Term::square) {
    return row.averages ? finishers_of<SquareRoot<Mean<Total>>> : perhaps_root_of<Total>(subject);
  } else if constexpr (Of == Term::plain) {
    if (row.then == Then::logarithm) return finishers_of<LogarithmOf<Total, Reproducible>>;
    return row.averages ? finishers_of<Mean<Total>> : finishers_of<Signed>;
  } else {
    return finishers_of<Total>;
  }
}

template <Term Of, bool Reproducible, class Own, class Recorded>
RecordRoutines sum_records(const Subject& subject) {
  using Usual = If<Of == Term::square, SquaresRecord<Recorded>, SumRecord<Recorded>>;
  using Record = If<Reproducible, BinnedRecord<Recorded, Of>, Usual>;
  const OperationRow& row = row_of(subject.spec.op);
  if constexpr (Of == Term::square) {
    using Means = MeanRecord<Record>;
    if (row.averages) return records_of<Own, Means>(finishers_of<SquareRoot<Means>>);
    return records_of<Own, Record>(perhaps_root_of<Record>(subject));
  } else if constexpr (Of == Term::plain) {
    using Means = If<is_same<Recorded, float>, MeanRecord<Record>, MixedMeanRecord<Record>>;
    if (row.averages) return records_of<Own, Means>();
    if (row.then == Then::logarithm)
      return records_of<Own, Record>(finishers_of<LogarithmOf<Record, Reproducible>>);
    return records_of<Own, If<Reproducible, Record, SignedSumRecord<Recorded>>>();
  } else {
    return records_of<Own, Record>();
  }
}

template <class Real, bool Reproducible, class Op>
MapRoutines rms_norm_in(const Subject& subject) {
  return map_of<RmsNorm<MappingOf<Real, Reproducible, Op>>, PlainSource<typename Op::State>>(
      applying<RmsNorm<MappingOf<Real, Reproducible>>, Reproducible>(subject));
}

template <bool Reproducible, class Op>
MapRoutines rms_norm_after(const Subject& subject) {
  return subject.computation.map.value().real == Type::f32
             ? rms_norm_in<float, Reproducible, Op>(subject)
             : rms_norm_in<double, Reproducible, Op>(subject);
}

/// ForFloats and ForDoubles say which accumulators a shard's states may name.
template <Term Of, bool Reproducible, class Total, bool ForFloats, bool ForDoubles,
          class Signed = Total>
Routines completed(Routines routines, const Subject& subject) {
  routines.finish = last_steps<Of, Reproducible, Total, Signed>(subject);
  using Narrowest = If<ForFloats, float, double>;
  using Widest = If<ForDoubles, double, float>;
  routines.record = subject.spec.recorded == Type::f32
                        ? sum_records<Of, Reproducible, Total, Narrowest>(subject)
                        : sum_records<Of, Reproducible, Total, Widest>(subject);
  if constexpr (Of == Term::square) {
    if (subject.computation.map) routines.map = rms_norm_after<Reproducible, Total>(subject);
  }
  return routines;
}

template <Term Of, class Real, class Total, bool ForFloats = true, class Signed = Total>
Routines usual_sum(const Subject& subject) {
  return completed<Of, false, Total, ForFloats, is_same<Real, double>, Signed>(
      in_vectors<Singles<Total, Real>>(subject), subject);
}

template <Term Of, int Bins>
Routines binned_sum(const Subject& subject) {
  using Total = BinnedSum<Of, Bins>;
  return completed < Of, true, Total, Bins == 2,
         true > (one_by_one<Singles<Total, If<Bins == 2, float, double>>>(), subject);
}

template <Term Of, class Real>
Routines guarded_sum(const Subject& subject) {
  return usual_sum<Of, Real, GuardedSum<Real, Real, Of>, true, SumOfSigned<Real, Real>>(subject);
}

template <Term Of>
Routines real_sum(const Subject& subject) {
  const Type input = subject.computation.input;
  const bool single = subject.spec.accumulator == Type::f32;
  if (subject.computation.reproducible) {
    return is_float(input) && input != Type::f64 ? binned_sum<Of, 2>(subject)
                                                 : binned_sum<Of, 3>(subject);
  }
  if constexpr (Of == Term::square) {
    if (single) return usual_sum<Of, float, FloatSquares>(subject);
    if (input == Type::f64) return usual_sum<Of, double, DoubleSquares, false>(subject);
    return usual_sum<Of, double, Sum<double, double, Of>>(subject);
  } else {
    return single ? guarded_sum<Of, float>(subject) : guarded_sum<Of, double>(subject);
  }
}

template <Term Of, class Value>
Routines whole_sum(const Subject& subject) {
  using Total = WholeSum<Value, Of>;
  Routines routines;
  if constexpr (Of == Term::plain) {
    routines = in_vectors<Singles<Total, Value>>(subject);
  } else {
    routines = one_by_one<Singles<Total, Value>>();
  }
  // The finish of a sum depends only on its words.
  routines.finish = wholes_of<WholeSum<u64, Of == Term::square ? Of : Term::plain>>(subject);
  routines.record = whole_records<Total, WholeSumRecord<u64, Of == Term::square ? 3 : 2>>(subject);
  if constexpr (Of == Term::plain) {
    if (row_of(subject.spec.op).averages) {
      routines.finish = finishers_of<Mean<WholeSum<u64, Of>>>;
      routines.record = subject.computation.reproducible
                            ? records_of<Total, MixedMeanRecord<BinnedRecord<double, Of>>>()
                            : records_of<Total, MixedMeanRecord<SumRecord<double>>>();
    } else if (subject.spec.recorded == Type::i64) {
      routines.record = whole_records<Total, WholeSumRecord<i64, 2>>(subject);
    }
  }
  return routines;
}

template <Term Of, class Value>
Routines wrapping_sum(const Subject& subject) {
  Routines routines = in_vectors<Singles<Sum<Value, u64, Of>, Value>>(subject);
  routines.finish = subject.spec.accumulator == Type::i64
                        ? finishers_of<Sum<i64, i64, Term::plain>>
                        : finishers_of<Sum<i64, u64, Term::plain>>;
  return routines;
}

template <Term Of>
Routines sum_of_terms(const Subject& subject) {
  const Type input = subject.computation.input;
  const bool is_exact_mean =
      Of == Term::plain && row_of(subject.spec.op).averages && has_long_integers(input);
  if (is_float(subject.spec.accumulator) && !is_exact_mean) return real_sum<Of>(subject);
  // Loaded as an i64, a u64 keeps the bits of its sum and of its squares, but not its magnitude.
  if (subject.spec.wraps && !subject.is_sharded && (Of != Term::magnitude || input != Type::u64)) {
    return size_of(input) < 4 || input == Type::i32 ? wrapping_sum<Of, i32>(subject)
                                                    : wrapping_sum<Of, i64>(subject);
  }
  return input == Type::u64 ? whole_sum<Of, u64>(subject) : whole_sum<Of, i64>(subject);
}

}  // namespace

Routines sum_routines(const Subject& subject) {
  const dynreduce::Term term = row_of(subject.spec.op).term;
  return term == dynreduce::Term::plain    ? sum_of_terms<Term::plain>(subject)
         : term == dynreduce::Term::square ? sum_of_terms<Term::square>(subject)
                                           : sum_of_terms<Term::magnitude>(subject);
}

}  // namespace dynreduce::kernels::loops

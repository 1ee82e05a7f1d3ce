// Sums, means and variances with weights or a factor.
#include "kernel_templates/states/weighted.h"
#include "general_path/loops/finishing.hpp"

namespace dynreduce::kernels::loops {
namespace {

using namespace states;

/// Long says whether either of the caller's arrays has 64 bits, which reproducible bits depend on.
template <class Operation, class ValueType, class WeightType = ValueType, bool Long = true>
struct Pairing {
  using Op = Operation;
  using Value = ValueType;
  using Weight = WeightType;
  static constexpr int slots = weights_slot + 1;

  template <int Size>
  DR_FUNCTION static auto add(typename Op::State state, const auto& steps, int first, i64 place) {
    Pairs<Value, Weight, Size, Long> pairs;
    DR_UNROLL for (int i = 0; i < Size; ++i) {
      pairs.values[i] = steps.values[first + i][place];
      pairs.weights[i] = steps.others[weights_slot][first + i][place];
    }
    return Op::add_pairs(state, pairs);
  }
};

Type weights_of(const Subject& subject) {
  return subject.computation.type_of_array(subject.computation.weights_array());
}

bool fits_in_float(Type type) { return is_float(type) ? type != Type::f64 : size_of(type) <= 2; }

bool both_fit_in_floats(const Subject& subject) {
  return fits_in_float(subject.computation.input) && fits_in_float(weights_of(subject));
}

template <class Op, class Record>
Routines with_ends(Routines routines) {
  routines.finish = finishers_of<Op>;
  routines.record = records_of<Op, Record>();
  return routines;
}

template <class Op>
Routines for_integers(const Subject& subject) {
  const bool weights_are_u64 = weights_of(subject) == Type::u64;
  if (subject.computation.input == Type::u64) {
    return weights_are_u64 ? one_by_one<Pairing<Op, u64>>() : one_by_one<Pairing<Op, u64, i64>>();
  }
  return weights_are_u64 ? one_by_one<Pairing<Op, i64, u64>>() : one_by_one<Pairing<Op, i64>>();
}

template <class Op>
Routines for_bins(const Subject& subject) {
  return size_of(subject.computation.input) == 8 || size_of(weights_of(subject)) == 8
             ? one_by_one<Pairing<Op, double>>()
             : one_by_one<Pairing<Op, double, double, false>>();
}

template <class Op>
Routines for_long_values(const Subject& subject) {
  return subject.computation.input == Type::u64 ? one_by_one<Pairing<Op, u64, double>>()
                                                : one_by_one<Pairing<Op, i64, double>>();
}

Routines sum_of_integer_products(const Subject& subject) {
  if (subject.spec.wraps && !subject.is_sharded) {
    Routines routines = one_by_one<Pairing<WrappingProducts<i64, i64, u64>, i64>>();
    routines.finish = subject.spec.accumulator == Type::i64
                          ? finishers_of<Sum<i64, i64, Term::plain>>
                          : finishers_of<Sum<i64, u64, Term::plain>>;
    return routines;
  }
  Routines routines = for_integers<WholeProducts>(subject);
  routines.finish = finishers_of<WholeProducts>;
  routines.record = whole_records<WholeProducts, WholeSumRecord<u64, 3>>(subject);
  return routines;
}

template <class Accumulator>
Routines sum_of_float_products(const Subject& subject) {
  using Op = SignedProducts<float, float, Accumulator>;
  const Routines routines = in_vectors<Pairing<Op, float>>(subject);
  return subject.spec.recorded == Type::f32 ? with_ends<Op, SignedProductsRecord<float>>(routines)
                                            : with_ends<Op, SignedProductsRecord<double>>(routines);
}

Routines weighted_sum(const Subject& subject) {
  if (!is_float(subject.spec.accumulator)) return sum_of_integer_products(subject);
  if (subject.computation.reproducible) {
    return with_ends<SignedBinnedProducts, BinsRecord<SignedBinnedProducts, 3>>(
        for_bins<BinnedProducts>(subject));
  }
  if (both_fit_in_floats(subject)) {
    return subject.spec.accumulator == Type::f32 ? sum_of_float_products<float>(subject)
                                                 : sum_of_float_products<double>(subject);
  }
  return with_ends<SignedDoubleProducts, SignedProductsRecord<double>>(
      in_vectors<Pairing<SignedDoubleProducts, double>>(subject));
}

/// Sum is the record of either of its sums, where a shard's states name f64.
template <class Op, class Sum>
Routines mean_in_doubles(Routines routines) {
  return with_ends<Op, MixedWeightedMeanRecord<Sum>>(routines);
}

template <class Total, class Sum>
Routines mean_of_long_integers(const Subject& subject) {
  if (!is_float(weights_of(subject)))
    return mean_in_doubles<WholeWeightedMean, Sum>(for_integers<WholeWeightedMean>(subject));
  using Op = SplitWeightedMean<Total>;
  return mean_in_doubles<Op, Sum>(for_long_values<Op>(subject));
}

Routines weighted_mean(const Subject& subject) {
  using Bins = BinsRecord<BinnedProducts, 3>;
  using Squares = SquaresRecord<double>;
  const Type input = subject.computation.input;
  const bool reproducible = subject.computation.reproducible;
  const bool records_floats = subject.spec.recorded == Type::f32;
  if (has_long_integers(input) || (!is_float(input) && has_long_integers(weights_of(subject)))) {
    return reproducible ? mean_of_long_integers<BinnedProducts, Bins>(subject)
                        : mean_of_long_integers<DoubleProducts, Squares>(subject);
  }
  if (reproducible) {
    using Op = WeightedMean<BinnedProducts>;
    const Routines routines = for_bins<Op>(subject);
    return records_floats ? with_ends<Op, WeightedMeanRecord<Bins>>(routines)
                          : mean_in_doubles<Op, Bins>(routines);
  }
  if (!both_fit_in_floats(subject)) {
    using Op = WeightedMean<DoubleProducts>;
    return mean_in_doubles<Op, Squares>(in_vectors<Pairing<Op, double>>(subject));
  }
  // On the CPU, the accumulator changes only how these finish.
  using Op = WeightedMean<Products<float, float, double>>;
  Routines routines = in_vectors<Pairing<Op, float>>(subject);
  routines = records_floats ? with_ends<Op, WeightedMeanRecord<SquaresRecord<float>>>(routines)
                            : mean_in_doubles<Op, Squares>(routines);
  if (subject.spec.accumulator == Type::f32)
    routines.finish = finishers_of<WeightedMean<Products<float, float, float>>>;
  return routines;
}

Routines weighted_variance(const Subject& subject) {
  // The accumulator changes only how it finishes.
  using Op = WeightedVariance<double>;
  using Record = WeightedVarianceRecord<double>;
  Routines routines = has_long_integers(subject.computation.input)
                          ? for_long_values<Op>(subject)
                          : in_vectors<Pairing<Op, double>>(subject);
  routines.finish = subject.spec.accumulator == Type::f32
                        ? perhaps_root_of<WeightedVariance<float>>(subject)
                        : perhaps_root_of<Op>(subject);
  routines.record = records_of<Op, Record>(
      subject.spec.recorded == Type::f32 ? perhaps_root_of<WeightedVarianceRecord<float>>(subject)
                                         : perhaps_root_of<Record>(subject));
  return routines;
}

}  // namespace

Routines weighted_routines(const Subject& subject) {
  const OperationRow& row = row_of(subject.spec.op);
  if (row.method == Method::variance) return weighted_variance(subject);
  return row.averages ? weighted_mean(subject) : weighted_sum(subject);
}

}  // namespace dynreduce::kernels::loops

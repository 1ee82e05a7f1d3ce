// var, std and layer_norm.
#include "general_path/loops/mapping.hpp"
#include "kernel_templates/maps/norms.h"
#include "kernel_templates/ops/binned_variance.h"
#include "kernel_templates/states/variance.h"

namespace dynreduce::kernels::loops {
namespace {

/// Stands in for every operation that gives such moments, so that they share the norm's code.
struct GivenMoments {
  template <class Real>
  DR_FUNCTION static Moments<Real> moments(Moments<Real> given, const Summary& /*summary*/) {
    return given;
  }
};

template <class Op>
struct MomentsSource {
  DR_SHARED static auto state_at(const Reduced& reduced, int i) {
    return Op::moments(PlainSource<typename Op::State>::state_at(reduced, i),
                       {reduced.elements, false, 0});
  }
};

template <class Op, class Real, bool Reproducible, class Element = Real>
MapRoutines layer_norm_in(const Subject& subject) {
  using Function = LayerNorm<MappingOf<Real, Reproducible, GivenMoments, Element>>;
  MapRoutines map =
      map_of<Function, MomentsSource<Op>, 3>(applying<Function, Reproducible, Element>(subject));
  map.takes_integers = is_integer<Element>;
  return map;
}

template <class Op, class Value, bool Reproducible>
MapRoutines layer_norm_after(const Subject& subject) {
  if constexpr (is_long_integer<Value>) {
    if (has_long_integers(subject.computation.input))
      return layer_norm_in<Op, double, Reproducible, Value>(subject);
  }
  if constexpr (!is_same<Value, float>) {
    if (subject.computation.map.value().real == Type::f64)
      return layer_norm_in<Op, double, Reproducible>(subject);
  }
  return layer_norm_in<Op, float, Reproducible>(subject);
}

template <class Op, class Value>
Routines usual_variance(const Subject& subject) {
  Routines routines = in_vectors<Singles<Op, Value>>(subject);
  routines.finish = perhaps_root_of<Op>(subject);
  const auto records = [&]<class Recorded>(Recorded /*type*/) {
    using Record = states::VarianceRecord<Recorded>;
    return records_of<Op, Record>(perhaps_root_of<Record>(subject));
  };
  routines.record = subject.spec.recorded == Type::f32 ? records(0.0F) : records(0.0);
  if (subject.computation.map) routines.map = layer_norm_after<Op, Value, false>(subject);
  return routines;
}

/// Shards have no such mode.
template <class Op, class Value>
Routines reproducible_variance(const Subject& subject) {
  Routines routines = one_by_one<Singles<Op, Value>>();
  routines.finish = perhaps_root_of<Op>(subject);
  if (subject.computation.map) routines.map = layer_norm_after<Op, Value, true>(subject);
  return routines;
}

template <class Value>
Routines variance_of_powers(const Subject& subject) {
  using Powers = If<is_integer<Value>, WholePowers<Value>, BinnedPowers<Value>>;
  return reproducible_variance<VarianceOfPowers<Powers>, Value>(subject);
}

}  // namespace

Routines variance_routines(const Subject& subject) {
  const Type input = subject.computation.input;
  const bool single = subject.spec.accumulator == Type::f32;
  if (subject.computation.reproducible) {
    if (is_float(input))
      return single ? variance_of_powers<float>(subject) : variance_of_powers<double>(subject);
    if (size_of(input) == 1 && !subject.computation.is_masked())
      return reproducible_variance<ByteVariance, i32>(subject);
    return input == Type::u64 ? variance_of_powers<u64>(subject) : variance_of_powers<i64>(subject);
  }
  if (single) return usual_variance<ScaledVariance<float>, float>(subject);
  if (input == Type::f64) return usual_variance<ScaledVariance<double>, double>(subject);
  if (input == Type::i64) return usual_variance<Variance<i64, double>, i64>(subject);
  if (input == Type::u64) return usual_variance<Variance<u64, double>, u64>(subject);
  return usual_variance<Variance<double, double>, double>(subject);
}

}  // namespace dynreduce::kernels::loops

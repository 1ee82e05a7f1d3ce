// logsumexp, and the functions that follow it.
#include "kernel_templates/states/logsumexp.h"
#include "general_path/loops/mapping.hpp"
#include "kernel_templates/maps/softmax.h"
#include "kernel_templates/ops/binned_logsumexp.h"

namespace dynreduce::kernels::loops {
namespace {

template <class Op, class Real, bool Reproducible>
MapRoutines function_after(const Subject& subject) {
  using Mapping = MappingOf<Real, Reproducible, Op>;
  using Source = PlainSource<typename Op::State>;
  const Function function = subject.computation.map.value().function;
  if (function == Function::cross_entropy)
    return {nullptr, nullptr, write_statistic<CrossEntropy<Mapping>, Source, 2>};
  const auto write_logsumexp = write_statistic<AfterLogSumExp<Mapping>, Source, 1>;
  if (function == Function::softmax) {
    return {prepare_factors<Softmax<Mapping>, Source>,
            applying<Softmax<Mapping>, Reproducible>(subject), write_logsumexp};
  }
  return {prepare_factors<LogSoftmax<Mapping>, Source>,
          applying<LogSoftmax<Mapping>, Reproducible>(subject), write_logsumexp};
}

template <class Real, bool Reproducible>
Routines logsumexp_in(const Subject& subject) {
  using Op = If<Reproducible, BinnedLogSumExp<Real>, LogSumExp<Real>>;
  Routines routines;
  if constexpr (Reproducible) {
    routines = one_by_one<Singles<Op, Real>>();
  } else {
    routines = in_vectors<Singles<Op, Real>>(subject);
    routines.record = records_of<Op, states::LogSumExpRecord>();
  }
  routines.finish = finishers_of<Op>;
  if (subject.computation.map) routines.map = function_after<Op, Real, Reproducible>(subject);
  return routines;
}

}  // namespace

Routines logsumexp_routines(const Subject& subject) {
  const bool single = subject.spec.accumulator == Type::f32;
  if (subject.computation.reproducible)
    return single ? logsumexp_in<float, true>(subject) : logsumexp_in<double, true>(subject);
  return single ? logsumexp_in<float, false>(subject) : logsumexp_in<double, false>(subject);
}

}  // namespace dynreduce::kernels::loops

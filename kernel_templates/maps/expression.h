// The function of a user's text, which sees the result of each operation.
#pragma once

#include "kernel_templates/maps/mapper.h"
#include "kernel_templates/user/adapters.h"

namespace dynreduce::kernels {

/// The result of operation I among these, as an output would hold it.
template <int I, class Results>
struct ResultAt;

template <class Op, class Out, Conversion How>
struct ResultAt<0, Result<Op, Out, void, How>> {
  using Value = ValueOf<Out>;

  DR_FUNCTION static Value of(typename Op::State state, const Totals& totals, const auto* to) {
    return widen(to_output<Out, How>(
        finish_for<Op>(state, {totals.count, totals.backwards != 0, to->correction}, *to)));
  }
};

template <int I, class First, class Rest>
struct ResultAt<I, ResultPair<First, Rest>> {
  using Inner = ResultAt<I == 0 ? 0 : I - 1, If<I == 0, First, Rest>>;
  using Value = typename Inner::Value;

  DR_FUNCTION static Value of(const auto& state, const Totals& totals, const auto* to) {
    if constexpr (I == 0) {
      return Inner::of(state.first, totals, to);
    } else {
      return Inner::of(state.rest, totals, to + 1);
    }
  }
};

template <class Mapping>
struct Expression {
  using Code = typename Mapping::Code;
  using Results = typename Mapping::Results;
  template <int I>
  using ValueOfResult = typename ResultAt<I, Results>::Value;
  using Factors = PerArray<ValueOfResult, Results::count>;

  DR_FUNCTION static Factors prepare(auto state, const auto& given) {
    Factors results;
    each_array<Results::count>(
        [&]<int I>() DR_LAMBDA { of_array<I>(results) = statistic<I>(state, given, 0); });
    return results;
  }

  /// A float, or an integer of 32 or 64 bits, which the one conversion then takes as it is.
  DR_FUNCTION static auto apply(const Factors& results, const auto& arrays,
                                const MapParameters& parameters) {
    const auto x = static_cast<typename Code::Argument>(of_array<0>(arrays));
    return plain_number(Code::apply(x, arrays, parameters.bits, results));
  }

  template <int Number>
  DR_FUNCTION static auto statistic(auto state, const auto& given, const auto& /*origin*/) {
    return ResultAt<Number, Results>::of(state, given.totals, given.bound.destinations);
  }
};

}  // namespace dynreduce::kernels

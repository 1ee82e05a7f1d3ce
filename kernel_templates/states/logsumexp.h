#pragma once

#include "kernel_templates/ops/logsumexp.h"
#include "kernel_templates/states/sums.h"

namespace dynreduce::kernels::states {

template <class Accumulator>
struct LogSumExpRecord {
  struct State {
    double shift;
    Total<Accumulator> total;
  };

  DR_FUNCTION static State identity() { return {-largest_finite<double>, {}}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin&) {
    return {own.shift, {own.sum}};
  }

  /// Of two near shifts, that of the larger sum stays. Otherwise slowly rising data would have its
  /// running sum scaled, and so rounded, in every merge.
  DR_FUNCTION static State merge(State a, State b) {
    const double gap = b.shift - a.shift;
    const bool a_leads = magnitude(gap) <= 1 ? a.total.sum >= b.total.sum : gap < 0;
    const State leader = a_leads ? a : b;
    const State other = a_leads ? b : a;
    const double fade = exponential(-magnitude(gap));
    return {leader.shift,
            leader.total + other.total * (other.shift > leader.shift ? 1 / fade : fade)};
  }

  DR_FUNCTION static double finish(State state, const Summary&) {
    return state.shift + platform::logarithm(state.total.value());
  }
};

}  // namespace dynreduce::kernels::states

#pragma once

#include "kernel_templates/ops/logsumexp.h"
#include "kernel_templates/states/sums.h"

namespace dynreduce::kernels::states {

/// Where one element stands out, the total's two parts hold its term of 1 and the sum of the
/// others.
struct LogSumExpRecord {
  struct State {
    double shift;
    Total<double> total;
  };

  DR_FUNCTION static State identity() { return {-largest_finite<double>, {}}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin&) {
    const double shift = Own::held(own.largest);
    const double of_largest = exponential(own.largest - shift);
    return {shift,
            Total<double>{of_largest} + Total<double>{faded<double>(own.sum, own.shift - shift)}};
  }

  /// Of two near shifts, that of the larger sum stays. Otherwise slowly rising data would have its
  /// running sum scaled, and so rounded, in every merge.
  DR_FUNCTION static State merge(State a, State b) {
    const double gap = b.shift - a.shift;
    const bool a_leads = magnitude(gap) <= 1 ? a.total.sum >= b.total.sum : gap < 0;
    const State leader = a_leads ? a : b;
    const State other = a_leads ? b : a;
    const double root = exponential(-magnitude(gap) / 2);
    const double factor = other.shift > leader.shift ? 1 / root : root;
    return {leader.shift, leader.total + other.total * factor * factor};
  }

  DR_FUNCTION static double finish(State state, const Summary&) {
    return state.shift + logarithm_of_one_plus((state.total.sum - 1) + state.total.rest);
  }
};

}  // namespace dynreduce::kernels::states

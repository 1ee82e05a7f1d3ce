// Makes any kernel store an operation's state in place of its result.
#pragma once

#include "kernel_templates/ops/reducer.h"

namespace dynreduce::kernels {

template <class State>
struct Kept {
  State state;
};

/// Never called, but Result names it for every type of output.
template <class Out, Conversion How, class State>
DR_FUNCTION Out scaled_output(Kept<State> kept, double, double, const Out*) {
  return kept;
}

template <class Op>
struct Unfinished : Op {
  using State = typename Op::State;
  static constexpr bool unscaled = true;

  DR_FUNCTION static Kept<State> finish(State state, const Summary&) { return {state}; }
  static void finish_with() = delete;
};

template <class Op>
using UnfinishedResult = Result<Unfinished<Op>, Kept<typename Op::State>, void, Conversion::usual>;

}  // namespace dynreduce::kernels

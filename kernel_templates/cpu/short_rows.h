// The run is contiguous, but too short to fill vectors, so each row has one lane.
//
// 16 rows (a to p) of 7 elements take 7 steps:
//
//   in memory   a0 a1 .. a6 b0 b1 .. p6          step 0   a0 b0 .. p0     lane 0 -> output a
//                                                step 6   a6 b6 .. p6
#pragma once

#include "kernel_templates/cpu/row_copies.h"
#include "kernel_templates/cpu/spans.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
struct ShortRowAccess : RowCopies<Reducer, true> {
  using RowCopies<Reducer, true>::RowCopies;

  [[nodiscard]] DR_FUNCTION i64 lanes(i64 outputs) const { return outputs; }

  DR_FUNCTION void fold(States<typename Reducer::State> /*states*/, i64 /*outputs*/) const {}
};

template <class Config>
using ShortRows = SpanKernel<typename Config::Reducer, ShortRowAccess<typename Config::Reducer>>;

}  // namespace dynreduce::kernels::cpu

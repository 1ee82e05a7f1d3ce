// The run is contiguous, but too short to fill vectors, so each row has one lane.
#pragma once

#include "kernel_templates/cpu/row_copies.h"
#include "kernel_templates/cpu/spans.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
struct ShortRowAccess : RowCopies<Reducer, true> {
  DR_FUNCTION explicit ShortRowAccess(const SpanGeometry& geometry)
      : RowCopies<Reducer, true>(geometry.kept.stride) {}

  [[nodiscard]] DR_FUNCTION i64 lanes(i64 outputs) const { return outputs; }

  DR_FUNCTION void fold(States<typename Reducer::State> /*states*/, i64 /*outputs*/) const {}
};

template <class Config>
using ShortRows = SpanKernel<typename Config::Reducer, ShortRowAccess<typename Config::Reducer>>;

}  // namespace dynreduce::kernels::cpu

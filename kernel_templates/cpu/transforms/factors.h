// The factors of a span's outputs, and a copy that has those of a patch lane by lane.
//
// A patch of 2 steps, each with the outputs a and b over an inner axis of 3:
//
//   lane      0 1 2   3 4 5   6 7 8   9 10 11
//   factors   a a a   b b b   a a a   b b  b
#pragma once

#include "kernel_templates/cpu/states.h"
#include "kernel_templates/cpu/transforms/geometry.h"

namespace dynreduce::kernels::cpu {

/// An array with one value for each reduction is not read patch by patch. Its value goes with the
/// function's own factors.
template <class Mapper, int Count = __builtin_popcount(Mapper::steady_arrays)>
struct OutputFactors {
  typename Mapper::Factors own;
  typename Mapper::Function::Real steady[Count];
};
template <class Mapper>
struct OutputFactors<Mapper, 0> {
  typename Mapper::Factors own;
};

template <class Mapper>
class SpanFactors {
 public:
  using Factors = OutputFactors<Mapper>;

  DR_SHARED void prepare(States<typename Mapper::State> states, i64 outputs,
                         const typename Mapper::Bound& bound, Totals totals) {
    // No store can change this copy, so what depends on it alone is computed once.
    const typename Mapper::Bound own = bound;
    const States<Factors> factors = of_outputs();
    each_lane<typename Mapper::Reducer>(outputs, [&](i64 lane) DR_LAMBDA {
      factors.set(lane, {Mapper::prepare(states.get(lane), own, totals)});
    });
    held_first_ = -1;
  }

  /// Fills the lanes of a patch, from this output of the span on.
  DR_SHARED void spread(i64 first, i64 inner_length, i64 outputs, i64 steps) {
    if (first == held_first_) return;
    held_first_ = first;
    const States<Factors> from = of_outputs();
    const States<Factors> to = of_lanes();
    // Each of these loops writes whole blocks, and the next store mends what went too far.
    if (inner_length == 1) {
      DR_ROLLED for (i64 done = 0; done < outputs; done += block_lanes) {
        DR_EACH_LANE
        for (i64 i = 0; i < block_lanes; ++i) to.set(done + i, from.get(first + done + i));
      }
    } else {
      DR_ROLLED for (i64 output = 0; output < outputs; ++output) {
        const Factors factors = from.get(first + output);
        DR_ROLLED for (i64 done = 0; done < inner_length; done += block_lanes)
          fill_block(output * inner_length + done, factors);
      }
    }
    const i64 step_lanes = inner_length * outputs;
    const i64 lanes = step_lanes * steps;
    DR_ROLLED for (i64 lane = step_lanes; lane < lanes; ++lane)
      to.set(lane, to.get(lane - step_lanes));
  }

  /// Lane 0 stands in for those that a tiny patch lacks, as it does in each array.
  DR_FUNCTION void fill_up_block(i64 lanes) {
    fill_block(lanes, of_lanes().get(0));
    held_first_ = -1;
  }

  [[nodiscard]] DR_FUNCTION States<Factors> of_outputs() { return {outputs_, outputs_pitch}; }
  [[nodiscard]] DR_FUNCTION States<Factors> of_lanes() { return {lanes_, lanes_pitch}; }

 private:
  static constexpr i64 outputs_pitch = max_lanes(sizeof(typename Mapper::State)) + block_lanes;
  static constexpr i64 lanes_pitch = max_patch_lanes + block_lanes;

  DR_FUNCTION void fill_block(i64 first, Factors factors) {
    const States<Factors> to = of_lanes();
    DR_EACH_LANE
    for (i64 i = 0; i < block_lanes; ++i) to.set(first + i, factors);
  }

  alignas(64) u8 outputs_[outputs_pitch * sizeof(Factors)];
  alignas(64) u8 lanes_[lanes_pitch * sizeof(Factors)];
  i64 held_first_;
};

}  // namespace dynreduce::kernels::cpu

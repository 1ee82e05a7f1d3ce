// Finishes a segment's state as its plain reduction would, and adds what only segments have: an
// index that counts from the start of the axis, and the results of an empty one.
#pragma once

#include "kernel_templates/ops/reducer.h"
#include "kernel_templates/segments/geometry.h"
#include "kernel_templates/segments/selection.h"

namespace dynreduce::kernels::segments {

/// A state's own positions count from `start`, or backwards from the segment's last element.
struct Segment {
  u64 start;
  u64 count;
};

template <class Results>
struct Stores;

template <class Op, class Out, class IndexOut, Conversion How>
struct Stores<Result<Op, Out, IndexOut, How>> {
  using State = typename Op::State;
  using Finisher = typename Selection<Op>::Finisher;

  DR_FUNCTION static void store(State state, Segment segment, const Finishing& finishing,
                                const auto* to, u32 scaled, Place<i64> place) {
    Out* const value = static_cast<Out*>(to->values) + place.offset;
    const auto result =
        finish_for<Finisher>(Selection<Op>::state_of(state),
                             {segment.count, finishing.backwards != 0, to->correction}, *to);
    const bool is_empty = Selection<Op>::is_empty(state, segment.count);
    if constexpr (requires { result.state; }) {
      *value = result;  // A shard keeps the state itself.
    } else if constexpr (requires { Op::unscaled; }) {
      *value = to_output<Out, How>(index_in(segment, result));
    } else if constexpr (is_same<IndexOut, void>) {
      write(value, result, is_empty, finishing, *to, scaled);
    } else {
      // An extreme's identity holds the result for n = 0.
      write(value, segment.count == 0 ? key_of(Finisher::identity()) : result.value, is_empty,
            finishing, *to, scaled);
      static_cast<IndexOut*>(to->indices)[place.tag] =
          static_cast<IndexOut>(index_in(segment, result.index));
    }
  }

 private:
  DR_FUNCTION static auto key_of(typename Finisher::State state) {
    if constexpr (requires { state.inner; }) {
      return state.inner.key;
    } else {
      return state.key;
    }
  }

  DR_FUNCTION static i64 index_in(Segment segment, u64 own) {
    return own < segment.count ? static_cast<i64>(segment.start + own) : -1;
  }

  DR_FUNCTION static void write(Out* value, auto result, bool is_empty, const Finishing& finishing,
                                const auto& to, u32 scaled) {
    const bool is_filled = is_empty & (finishing.filling != Filling::none);
    const auto real = platform::bit_cast<double>(finishing.real_bits);
    const bool is_whole = is_integer<Out> && finishing.filling == Filling::whole;
    if (__builtin_expect((scaled & 1) != 0, 0)) {
      *value = !is_filled ? scaled_output<Out, How>(result, to.alpha, to.beta, value)
               : is_whole ? scaled_output<Out, How>(finishing.whole, to.alpha, to.beta, value)
                          : scaled_output<Out, How>(real, to.alpha, to.beta, value);
    } else if (__builtin_expect(is_filled, 0)) {
      *value = is_whole ? to_output<Out, How>(finishing.whole) : to_output<Out, How>(real);
    } else {
      *value = to_output<Out, How>(result);
    }
  }
};

template <class First, class Rest>
struct Stores<ResultPair<First, Rest>> {
  DR_FUNCTION static void store(typename ResultPair<First, Rest>::State state, Segment segment,
                                const Finishing& finishing, const auto* to, u32 scaled,
                                Place<i64> place) {
    Stores<First>::store(state.first, segment, finishing, to, scaled, place);
    Stores<Rest>::store(state.rest, segment, finishing, to + 1, scaled >> 1, place);
  }
};

/// `place` has the offset of the value, and as its tag that of the index. An empty segment's state
/// must be the identity.
template <class Reducer>
DR_FUNCTION void store(typename Reducer::State state, const typename Reducer::Bound& bound,
                       const Finishing& finishing, Segment segment, Place<i64> place) {
  Stores<typename Reducer::Results>::store(state, segment, finishing, bound.destinations,
                                           static_cast<u32>(bound.buffers.scaled), place);
}

}  // namespace dynreduce::kernels::segments

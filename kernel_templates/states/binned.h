// The records of reproducible sums. Their bytes depend on the values reduced alone.
#pragma once

#include "kernel_templates/ops/binned.h"
#include "kernel_templates/states/sums.h"

namespace dynreduce::kernels::states {

template <int Count>
struct Bins;

template <>
struct Bins<2> {
  u64 units[2];
  u32 carries[2];
  i32 top;
  float special;
};

template <>
struct Bins<3> {
  u64 units[3];
  u32 carries[3];
  i32 top;
  float special;
  u32 zero;
};

/// The record of one scheme.
template <class Op, int Count>
struct BinsRecord {
  using State = Bins<Count>;

  DR_FUNCTION static State identity() { return copied<State>(Op::identity()); }

  /// Beside a special value the bins hold nothing that counts, and what they do hold varies.
  template <class Own>
  DR_FUNCTION static State from(const auto& own, const Origin&) {
    return own.special == 0 ? copied<State>(own) : only_special(own.special);
  }

  DR_FUNCTION static State merge(State a, State b) {
    const auto both = Op::merge(copied<typename Op::State>(a), copied<typename Op::State>(b));
    return both.special == 0 ? copied<State>(both) : only_special(both.special);
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return Op::finish(copied<typename Op::State>(state), summary);
  }

 private:
  template <class To, class From>
  DR_FUNCTION static To copied(const From& from) {
    To to{{}, {}, from.top, from.special};
    DR_UNROLL for (int bin = 0; bin < Count; ++bin) {
      to.units[bin] = from.units[bin];
      to.carries[bin] = from.carries[bin];
    }
    return to;
  }

  DR_FUNCTION static State only_special(float special) {
    State state = identity();
    state.special = is_nan(special) ? quiet_nan<float>() : special;
    return state;
  }
};

/// An f64 accumulator serves inputs of both schemes. They are kept apart until the end: in three
/// bins, a sum of two would keep what it must drop when its top rises, and so depend on the split.
template <Term Of>
struct BothBinsRecord {
  using Narrow = BinsRecord<BinnedSum<Of, 2>, 2>;
  using Wide = BinsRecord<BinnedSum<Of, 3>, 3>;
  struct State {
    Bins<2> narrow;
    Bins<3> wide;
  };

  DR_FUNCTION static State identity() { return {Narrow::identity(), Wide::identity()}; }

  template <class Own>
  DR_FUNCTION static State from(const auto& own, const Origin& origin) {
    if constexpr (sizeof own.units == sizeof(Bins<2>::units)) {
      return {Narrow::template from<Own>(own, origin), Wide::identity()};
    } else {
      return {Narrow::identity(), Wide::template from<Own>(own, origin)};
    }
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Narrow::merge(a.narrow, b.narrow), Wide::merge(a.wide, b.wide)};
  }

  /// An empty third bin changes no bit of a result.
  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    const Bins<2>& two = state.narrow;
    // No float but zero is in bin 0, and that top must not hide the squares of subnormal doubles.
    const i32 top = two.top == 0 ? Wide::identity().top : two.top;
    const Bins<3> three{
        {two.units[0], two.units[1]}, {two.carries[0], two.carries[1]}, top, two.special};
    return Wide::finish(Wide::merge(three, state.wide), summary);
  }
};

template <class Real, Term Of>
using BinnedRecord = If<is_same<Real, float>, BinsRecord<BinnedSum<Of, 2>, 2>, BothBinsRecord<Of>>;

}  // namespace dynreduce::kernels::states

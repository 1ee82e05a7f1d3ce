// Sums of terms, and the operations that are one step away from them.
#pragma once

#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

enum class Term { plain, magnitude, square };

/// Accumulator is float, double, or a 64-bit integer, which wraps.
template <class Element, class Accumulator, Term Of>
struct Sum {
  using State = If<is_integer<Accumulator>, u64, Accumulator>;
  static constexpr Padding padding = Padding::zero;

  /// A tile of small integers is added in the narrowest type that is exact.
  static constexpr int tile_bits = 8 * sizeof(Element) * (Of == Term::square ? 2 : 1) + 5;
  using Partial =
      If<is_integer<Element> && (tile_bits < 64), If<(tile_bits < 32), i32, i64>, State>;

  DR_FUNCTION static State identity() { return 0; }

  DR_FUNCTION static Partial term(ValueOf<Element> x) {
    if constexpr (Of == Term::magnitude) return static_cast<Partial>(magnitude(x));
    const auto wide = static_cast<Partial>(x);
    return Of == Term::square ? wide * wide : wide;
  }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    Partial partial = term(tile.values[0]);
    DR_UNROLL for (int i = 1; i < AnyTile::size; ++i) {
      if constexpr (Of == Term::square && !is_integer<Partial>) {
        const auto x = static_cast<Partial>(tile.values[i]);
        partial = platform::fused(x, x, partial);
      } else {
        partial += term(tile.values[i]);
      }
    }
    return state + static_cast<State>(partial);
  }

  DR_FUNCTION static State merge(State a, State b) { return a + b; }

  DR_FUNCTION static Accumulator finish(State state, const Summary&) {
    return static_cast<Accumulator>(state);
  }
};

template <class Total>
struct Mean : Total {
  DR_FUNCTION static auto finish(typename Total::State state, const Summary& summary) {
    const auto sum = Total::finish(state, summary);
    return sum / static_cast<decltype(sum)>(summary.count);
  }
};

/// The mean where NaNs are omitted, and so have to be left out of the count.
template <class Total, class Real>
struct MeanOfPresent {
  struct State {
    typename Total::State total;
    Real count;
  };

  DR_FUNCTION static State identity() { return {Total::identity(), 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    return {Total::add_tile(state.total, tile),
            state.count + static_cast<Real>(count_present(tile))};
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Total::merge(a.total, b.total), a.count + b.count};
  }

  DR_FUNCTION static Real finish(State state, const Summary& summary) {
    return Total::finish(state.total, summary) / state.count;
  }
};

template <class Inner>
struct SquareRoot : Inner {
  DR_FUNCTION static auto finish(typename Inner::State state, const Summary& summary) {
    return platform::square_root(Inner::finish(state, summary));
  }
};

template <class Inner>
struct Logarithm : Inner {
  DR_FUNCTION static auto finish(typename Inner::State state, const Summary& summary) {
    return platform::logarithm(Inner::finish(state, summary));
  }
};

}  // namespace dynreduce::kernels

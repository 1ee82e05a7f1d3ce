// Operations that ask only whether an element is there, or is zero. A NaN is not zero.
#pragma once

#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

struct Any {
  using State = u32;
  static constexpr Padding padding = Padding::zero;
  static constexpr Sieve sieve = Sieve::nonzero;

  DR_FUNCTION static State identity() { return 0; }

  /// Integers are joined first and tested once, which the compiler can do a word at a time.
  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    using Value = decltype(+tile.values[0]);
    If<is_integer<Value>, Value, u32> bits = 0;
    DR_UNROLL for (const Value x : tile.values) {
      if constexpr (is_integer<Value>) {
        bits |= x;
      } else {
        bits |= x != 0 ? 1 : 0;
      }
    }
    return state | (bits != 0 ? 1 : 0);
  }

  DR_FUNCTION static State merge(State a, State b) { return a | b; }
  DR_FUNCTION static u32 finish(State state, const Summary&) { return state; }
};

struct All {
  using State = u32;
  static constexpr Padding padding = Padding::one;
  static constexpr Sieve sieve = Sieve::zero;

  DR_FUNCTION static State identity() { return 1; }
  template <class Value>
  DR_FUNCTION static State add(State state, Value x) {
    return x != 0 ? state : 0;
  }
  DR_FUNCTION static State merge(State a, State b) { return a & b; }
  DR_FUNCTION static u32 finish(State state, const Summary&) { return state; }
};

/// Of all elements, or of those that are not zero.
template <class Index, Term Of>
struct Count {
  using State = Index;
  static constexpr Padding padding = Of == Term::nonzero ? Padding::zero : Padding::none;
  /// The planner asks for it only where Of is `nonzero`.
  static constexpr Sieve sieve = Sieve::count_nonzero;

  DR_FUNCTION static State identity() { return 0; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    u32 count = 0;
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i)
      count += (Of == Term::nonzero ? tile.values[i] != 0 : tile.present[i]) ? 1 : 0;
    return state + count;
  }

  DR_FUNCTION static State merge(State a, State b) { return a + b; }
  DR_FUNCTION static u64 finish(State state, const Summary&) { return state; }
};

}  // namespace dynreduce::kernels

// Sums of squares that could overflow or underflow the accumulator. Both test a tile's plain sum
// of squares, and scale the tile only if that is out of range, so usual data pays nothing.
#pragma once

#include "kernel_templates/common/wide_results.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

template <class Real, class AnyTile>
DR_FUNCTION Real scaled_squares(const AnyTile& tile, Real scale) {
  Real sum = (tile.values[0] * scale) * (tile.values[0] * scale);
  DR_UNROLL for (int i = 1; i < AnyTile::size; ++i) {
    sum = platform::fused(tile.values[i] * scale, tile.values[i] * scale, sum);
  }
  return sum;
}

template <class AnyTile>
DR_FUNCTION bool all_bits_clear(const AnyTile& tile) {
  using Bits = BitsOf<decltype(+tile.values[0])>;
  Bits bits = 0;
  DR_UNROLL for (int i = 0; i < AnyTile::size; ++i)
    bits |= platform::bit_cast<Bits>(tile.values[i]);
  return bits == 0;
}

/// For f32 and bf16. A double has the range for any sum of their squares.
struct FloatSquares {
  using State = double;
  static constexpr Padding padding = Padding::zero;

  DR_FUNCTION static State identity() { return 0; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    const float plain = scaled_squares(tile, 1.0F);
    const bool usual = in_range(plain);
    // A CPU takes both paths in all lanes, and would crawl through the subnormals of a wrong scale.
    if (DR_GPU && usual) return state + plain;
    const bool small = plain < 1;
    const double scaled = scaled_squares(tile, usual ? 1 : small ? 0x1p100F : 0x1p-70F);
    return state + scaled * (usual ? 1 : small ? 0x1p-200 : 0x1p140);
  }

  DR_FUNCTION static State merge(State a, State b) { return a + b; }

  /// Roots and quotients of doubles are slow, so this gives a float, scaled into range.
  DR_FUNCTION static Scaled<float, 2> finish(State state, const Summary&) {
    const auto plain = static_cast<float>(state);
    const bool usual = in_range(plain);
    if (DR_GPU && __builtin_expect(usual, 1)) return {plain, 1};
    const bool small = plain < 1;
    return {static_cast<float>(state * (usual   ? 1
                                        : small ? 0x1p200
                                                : 0x1p-200)),
            usual   ? 1
            : small ? 0x1p-100F
                    : 0x1p100F};
  }

  struct Shortcut {
    using Tested = float;
    /// Small tiles are too often all zeros.
    template <class AnyTile>
      requires(AnyTile::size >= 8)
    DR_FUNCTION static bool is_usual(const AnyTile& tile) {
      return in_range(scaled_squares(tile, 1.0F));
    }
    template <class AnyTile>
    DR_FUNCTION static bool serves(State, const AnyTile& tile) {
      return in_range(scaled_squares(tile, 1.0F)) | all_bits_clear(tile);
    }
    template <class AnyTile>
    DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
      return state + scaled_squares(tile, 1.0F);
    }

    using Finished = FloatSquares;
    static constexpr bool often_refuses = true;
    template <class Out>
    DR_FUNCTION static bool finishes(State state) {
      const auto plain = static_cast<float>(state);
      return in_range(plain) | (state == 0);
    }
    DR_FUNCTION static float finish(State state, const Summary&) {
      return static_cast<float>(state);
    }
  };

 private:
  DR_FUNCTION static bool in_range(float sum) {
    return (sum >= 0x1p-100F) & (sum <= largest_finite<float>);
  }
};

/// For f64: Blue's three sums, of which the outer two are scaled by 2^600 and 2^-600.
struct DoubleSquares {
  struct State {
    double small;
    double middle;
    double large;
  };
  static constexpr Padding padding = Padding::zero;

  DR_FUNCTION static State identity() { return {0, 0, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    const double plain = scaled_squares(tile, 1.0);
    if (in_range(plain)) return {state.small, state.middle + plain, state.large};
    const bool small = plain < 1;
    const double scaled = scaled_squares(tile, small ? 0x1p600 : 0x1p-600);
    return {state.small + (small ? scaled : 0), state.middle, state.large + (small ? 0 : scaled)};
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {a.small + b.small, a.middle + b.middle, a.large + b.large};
  }

  DR_FUNCTION static Scaled<double, 2> finish(State state, const Summary&) {
    const bool large = state.large != 0;
    const bool middle = state.middle != 0;
    const double leading = large ? state.large : middle ? state.middle : state.small;
    const double next = large ? state.middle : middle ? state.small : 0;
    return {leading + next * 0x1p-600 * 0x1p-600, large ? 0x1p600 : middle ? 1 : 0x1p-600};
  }

  struct Shortcut {
    using Tested = double;
    template <class AnyTile>
      requires(AnyTile::size >= 8)
    DR_FUNCTION static bool is_usual(const AnyTile& tile) {
      return in_range(scaled_squares(tile, 1.0));
    }
    template <class AnyTile>
    DR_FUNCTION static bool serves(State, const AnyTile& tile) {
      return in_range(scaled_squares(tile, 1.0)) | all_bits_clear(tile);
    }
    template <class AnyTile>
    DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
      return {state.small, state.middle + scaled_squares(tile, 1.0), state.large};
    }

    using Finished = DoubleSquares;
    static constexpr bool often_refuses = true;
    template <class Out>
    DR_FUNCTION static bool finishes(State state) {
      return (state.small == 0) & (state.large == 0);
    }
    DR_FUNCTION static double finish(State state, const Summary&) { return state.middle; }
  };

 protected:
  DR_FUNCTION static bool in_range(double sum) { return (sum >= 0x1p-900) & (sum <= 0x1p900); }
};

}  // namespace dynreduce::kernels

// Sums of terms.
#pragma once

#include "kernel_templates/common/wide_results.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

/// The number high * 2^32 + low. Both are below 2^37 in magnitude, and `low` is not negative.
struct SumOfHalves {
  i64 high;
  i64 low;
};

/// The exact sum of a tile of 64-bit integers, or of their magnitudes.
template <Term Of, class AnyTile>
DR_FUNCTION SumOfHalves sum_of_halves(const AnyTile& tile) {
  // AVX2 cannot shift signed numbers, so they are first raised until none is negative.
  constexpr bool has_sign = Of == Term::plain && is_signed<decltype(+tile.values[0])>;
  constexpr u64 rise = has_sign ? u64{1} << 63 : 0;
  u64 high = 0 - AnyTile::size * (rise >> 32);
  u64 wrapped = 0;
  DR_UNROLL for (const auto x : tile.values) {
    const u64 bits = Of == Term::plain ? static_cast<u64>(x) : magnitude(x);
    high += (bits ^ rise) >> 32;
    wrapped += bits;
  }
  return {static_cast<i64>(high), static_cast<i64>(wrapped - (high << 32))};
}

/// Accumulator is a 64-bit integer, which wraps, or a float type with range to spare for the terms.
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
    if constexpr (Of == Term::magnitude) return cast_to<Partial>(magnitude(x));
    const auto wide = cast_to<Partial>(x);
    return Of == Term::square ? wide * wide : wide;
  }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    if constexpr (!has_long_conversions && is_long_integer<Element> && is_same<State, double> &&
                  Of != Term::square) {
      SumOfHalves own = sum_of_halves<Of>(tile);
      return state + platform::fused(small_integer_as_double(own.high), 0x1p32,
                                     small_integer_as_double(own.low));
    }
    Partial partial = term(tile.values[0]);
    DR_UNROLL for (int i = 1; i < AnyTile::size; ++i) {
      if constexpr (Of == Term::square && !is_integer<Partial>) {
        const auto x = cast_to<Partial>(tile.values[i]);
        partial = platform::fused(x, x, partial);
      } else {
        partial += term(tile.values[i]);
      }
    }
    return state + cast_to<State>(partial);
  }

  DR_FUNCTION static State merge(State a, State b) { return a + b; }

  DR_FUNCTION static Accumulator finish(State state, const Summary&) {
    return static_cast<Accumulator>(state);
  }
};

/// At most 2^48 terms, each shrunk by this, cannot overflow.
inline constexpr float overflow_guard = 0x1p50F;

/// For sums that could overflow on the way. The sum of the magnitudes, shrunk so that it cannot,
/// tells when they come near that. Only then is the sum shrunk too, since tiny terms would lose
/// their digits.
template <class Element, class Real, Term Of>
struct GuardedSum {
  struct State {
    /// In the unit that the magnitudes call for.
    Real sum;
    /// Divided by overflow_guard.
    Real magnitudes;

    [[nodiscard]] DR_FUNCTION Scaled<Real> scaled() const {
      return {sum, is_shrunk(magnitudes) ? Real{overflow_guard} : 1};
    }
  };
  static constexpr Padding padding = Padding::zero;

  DR_FUNCTION static State identity() { return {0, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    if constexpr (DR_GPU && Shortcut::always_serves) return Shortcut::add_tile(state, tile);
    // A tile is shrunk only as far as its own sum needs, since a CPU crawls through subnormals.
    constexpr Real tile_guard = 64;
    Real own = magnitude(tile.values[0]) * (1 / tile_guard);
    DR_UNROLL for (int i = 1; i < AnyTile::size; ++i)
      own = platform::fused(magnitude(tile.values[i]), 1 / tile_guard, own);
    const Real magnitudes = platform::fused(own, tile_guard * shrinking, state.magnitudes);

    const Real scale = is_shrunk(magnitudes) ? shrinking : 1;
    Real sum = term(tile.values[0]) * scale;
    DR_UNROLL for (int i = 1; i < AnyTile::size; ++i)
      sum = platform::fused(term(tile.values[i]), scale, sum);
    return {platform::fused(state.sum, is_shrunk(state.magnitudes) ? 1 : scale, sum), magnitudes};
  }

  DR_FUNCTION static State merge(State a, State b) {
    const Real magnitudes = a.magnitudes + b.magnitudes;
    const Real scale = is_shrunk(magnitudes) ? shrinking : 1;
    return {platform::fused(a.sum, is_shrunk(a.magnitudes) ? 1 : scale,
                            b.sum * (is_shrunk(b.magnitudes) ? 1 : scale)),
            magnitudes};
  }

  DR_FUNCTION static Scaled<Real> finish(State state, const Summary&) { return state.scaled(); }

  /// While nothing is shrunk. The rounding of a pair's sum is a share of that sum, so it can stand
  /// for the pair among the magnitudes.
  struct Shortcut {
    using Tested = Real;
    static constexpr bool always_serves = is_same<Element, F16>;

    DR_FUNCTION static bool has_served(State added) { return !is_shrunk(added.magnitudes); }

    template <class AnyTile>
    DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
      Real sum = pair_at(tile, 0);
      Real own = magnitude(sum);
      DR_UNROLL for (int i = 2; i < AnyTile::size; i += 2) {
        sum += pair_at(tile, i);
        own += magnitude(pair_at(tile, i));
      }
      return {state.sum + sum,
              platform::fused(Of == Term::magnitude ? sum : own, shrinking, state.magnitudes)};
    }

    using Finished = GuardedSum;
    template <class Out>
    DR_FUNCTION static bool finishes(State state) {
      return !is_shrunk(state.magnitudes);
    }
    DR_FUNCTION static Real finish(State state, const Summary&) { return state.sum; }

   private:
    template <class AnyTile>
    DR_FUNCTION static Real pair_at(const AnyTile& tile, int i) {
      if (i + 1 == AnyTile::size) return term(tile.values[i]);
      return term(tile.values[i]) + term(tile.values[i + 1]);
    }
  };

 protected:
  static constexpr Real shrinking = 1 / overflow_guard;

  DR_FUNCTION static Real term(Real x) { return Of == Term::magnitude ? magnitude(x) : x; }

  /// Halves can only overflow their output.
  DR_FUNCTION static bool is_shrunk(Real magnitudes) {
    return !is_same<Element, F16> && magnitudes > largest_finite<Real> / 2 * shrinking;
  }
};

/// The plain sum, which also tells how far its roundings may have carried it.
template <class Element, class Real>
struct SumOfSigned : GuardedSum<Element, Real, Term::plain> {
  using Total = GuardedSum<Element, Real, Term::plain>;

  DR_FUNCTION static SignedSum<Real> finish(typename Total::State state, const Summary&) {
    // Not const, or g++ 12 keeps it in memory and finishes one lane at a time.
    Scaled<Real> sum = state.scaled();
    return {sum, state.magnitudes * (sum.unit == 1 ? Real{overflow_guard} : 1)};
  }

  struct Shortcut : Total::Shortcut {
    using Finished = SumOfSigned;

    template <class Out>
      requires(!is_integer<Out>)
    DR_FUNCTION static bool finishes(typename Total::State state) {
      // Only a sum beyond the output's range may have to be held within it.
      const bool fits = FormatOf<Out>::largest > largest_finite<Real> * 0.75 ||
                        !(magnitude(state.sum) > static_cast<Real>(FormatOf<Out>::largest));
      return fits & !Total::is_shrunk(state.magnitudes);
    }
  };
};

}  // namespace dynreduce::kernels

// Sums whose bits do not depend on the order of their terms, after Demmel and Nguyen.
//
// The exponent range is cut into bins of 40 bits, on a fixed grid. Each term is rounded into whole
// numbers of units of the top few bins, where the top is the bin of the largest term so far. Whole
// numbers add exactly. A term has no units in the bins above its own, so raising the top later
// drops exactly what would never have been counted. Changing anything here changes users' bits.
#pragma once

#include "kernel_templates/ops/sums.h"

namespace dynreduce::kernels {

/// Each input type has one scheme, whatever the accumulator.
template <class Element>
inline constexpr int bins_for = is_same<ValueOf<Element>, float> ? 2 : 3;

/// Moves the counts from `first` to before `end` down by one bin, and drops the last. It chooses
/// between values: a choice between two places would make AMD's compiler keep the array in memory.
template <class Count, int Bins>
DR_FUNCTION void move_down_if(bool moves, Count (&counts)[Bins], int first, int end) {
  Count above = 0;
  DR_UNROLL for (int bin = 0; bin < Bins; ++bin) {
    const bool within = (bin >= first) & (bin < end);
    const Count own = counts[bin];
    counts[bin] = moves & within ? above : own;
    above = within ? own : 0;
  }
}

template <Term Of, int Bins>
struct BinnedSum {
  struct State {
    /// The top bin first. Each count has 96 bits, which is enough for 2^48 terms.
    u64 units[Bins];
    u32 carries[Bins];
    i32 top;
    /// The sum of the terms that are infinite or NaN.
    float special;
  };
  static constexpr Padding padding = Padding::zero;

  DR_FUNCTION static State identity() { return {{}, {}, lowest_top, 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    const double largest = largest_magnitude(tile);
    const i32 top = bin_of(largest);
    if (top > state.top) state = raised(state, top);
    if (!(largest <= largest_finite<double>)) state.special += special_sum(tile);

    const double scale = power_of_two(1022 - span * normal_top(state));
    double terms[AnyTile::size];
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const auto x = static_cast<double>(tile.values[i]);
      terms[i] = (Of == Term::magnitude ? magnitude(x) : x) * scale;
      if constexpr (lowest_top < 0)
        terms[i] *= power_of_two(span * (normal_top(state) - state.top));
      if constexpr (Of == Term::square) terms[i] *= terms[i];
    }
    return with_terms(state, terms);
  }

  DR_FUNCTION static State merge(State a, State b) {
    const i32 top = larger(a.top, b.top);
    a = raised(a, top);
    b = raised(b, top);
    DR_UNROLL for (int bin = 0; bin < Bins; ++bin)
      add_units(a, bin, b.units[bin], b.carries[bin]);
    a.special += b.special;
    return a;
  }

  DR_FUNCTION static auto finish(State state, const Summary&) {
    using Total = Scaled<double, Of == Term::square ? 2 : 1>;
    const Total total{state.special != 0 ? state.special : scaled_total(state), unscale(state)};
    if constexpr (Of == Term::square) return total;
    // The bits of a subnormal mean depend on its being divided last.
    const bool apart = !is_finite(total.product());
    return Total{apart ? total.value : total.product(), apart ? total.unit : 1};
  }

 protected:
  /// The terms count in units of the top bin.
  template <int N>
  DR_FUNCTION static State with_terms(State state, const double (&terms)[N]) {
    u64 units[Bins] = {};
    DR_UNROLL for (double rest : terms) {
      DR_UNROLL for (int bin = 0; bin < Bins; ++bin) {
        // The addition rounds to the bin's unit, and leaves the count in the low bits.
        const double rounded = rest + rounder(bin);
        units[bin] += platform::bit_cast<u64>(rounded) - platform::bit_cast<u64>(rounder(bin));
        rest -= rounded - rounder(bin);
      }
    }
    DR_UNROLL for (int bin = 0; bin < Bins; ++bin) {
      add_units(state, bin, units[bin], static_cast<u32>(static_cast<i64>(units[bin]) >> 63));
    }
    return state;
  }

  DR_FUNCTION static double scaled_total(const State& state) {
    double total = 0;
    DR_UNROLL for (int bin = Bins - 1; bin >= 0; --bin) {
      const auto low = static_cast<i64>(state.units[bin]);
      const auto high = static_cast<i32>(state.carries[bin] + (low < 0 ? 1 : 0));
      total += (high * 0x1p64 + static_cast<double>(low)) * unit(bin);
    }
    return total * power_of_two(2 * span * (state.top - normal_top(state)));
  }

  DR_FUNCTION static double unscale(const State& state) {
    return power_of_two(span * normal_top(state) - 1022);
  }

  /// Exponents of an element for each bin. Scaled, the top bin's terms are below 2^39 units.
  static constexpr i32 span = Of == Term::square ? 20 : 40;

  /// The squares of subnormal doubles need bins below the normal ones, and a second scale.
  static constexpr i32 lowest_top = Of == Term::square && Bins == 3 ? -3 : 0;

  DR_FUNCTION static i32 normal_top(const State& state) {
    return lowest_top < 0 ? larger(state.top, 0) : state.top;
  }

  DR_FUNCTION static i32 bin_of(double size) {
    const bool subnormal = lowest_top < 0 && size < 0x1p-1022;
    const double normal = subnormal ? size * power_of_two(-span * lowest_top) : size;
    const auto exponent = static_cast<u32>(platform::bit_cast<u64>(normal) >> 52 & 0x7ff);
    return static_cast<i32>(exponent / span) + (subnormal ? lowest_top : 0);
  }

  DR_FUNCTION static double unit(int bin) {
    return power_of_two(-40 * bin - (Of == Term::square ? 1 : 0));
  }
  DR_FUNCTION static double rounder(int bin) { return 0x1.8p52 * unit(bin); }

  DR_FUNCTION static void add_units(State& state, int bin, u64 units, u32 carries) {
    state.units[bin] += units;
    state.carries[bin] += carries + (state.units[bin] < units ? 1 : 0);
  }

  DR_FUNCTION static State raised(const State& state, i32 top) {
    State result{{}, {}, top, state.special};
    DR_UNROLL for (int bin = 0; bin < Bins; ++bin) {
      DR_UNROLL for (int from = 0; from <= bin; ++from) {
        const bool lands = top - state.top == bin - from;
        result.units[bin] = lands ? state.units[from] : result.units[bin];
        result.carries[bin] = lands ? state.carries[from] : result.carries[bin];
      }
    }
    return result;
  }

  /// NaN if any element is.
  template <class AnyTile>
  DR_FUNCTION static double largest_magnitude(const AnyTile& tile) {
    auto largest = magnitude(tile.values[0]);
    DR_UNROLL for (int i = 1; i < AnyTile::size; ++i) {
      const auto size = magnitude(tile.values[i]);
      if constexpr (is_same<decltype(largest), float>) {
        largest = platform::larger_or_nan(largest, size);
      } else {
        largest = (size > largest) | is_nan(size) ? size : largest;
      }
    }
    return static_cast<double>(largest);
  }

  template <class AnyTile>
  DR_FUNCTION static float special_sum(const AnyTile& tile) {
    float sum = 0;
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const auto x = static_cast<float>(tile.values[i]);
      const bool finite = !is_nan(tile.values[i] - tile.values[i]);
      sum += finite ? 0 : Of == Term::plain ? x : magnitude(x);
    }
    return sum;
  }
};

}  // namespace dynreduce::kernels

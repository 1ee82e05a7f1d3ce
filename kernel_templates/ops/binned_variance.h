// Variances whose bits do not depend on the order of their elements.
//
// They come from the sums of x and of x², which are whole numbers of some unit. These two cancel
// only where nearly all elements are about as large as the largest, and the unit is so small that
// such elements are counted exactly. Changing anything here changes users' bits.
#pragma once

#include "kernel_templates/common/portable_maths.h"
#include "kernel_templates/ops/binned.h"
#include "kernel_templates/ops/long_arithmetic.h"
#include "kernel_templates/ops/variance.h"

namespace dynreduce::kernels {

/// Of the elements times the size's scale.
template <class Real>
struct Centred {
  Size<Real> size;
  double mean;
  double mean_rest;
  /// Squared and summed. NaN if an element is not finite.
  double deviations;
};

/// From Σx and from nΣx² - (Σx)², in units of `unit` and of its square.
template <int Pieces, int SumWords, int Words>
DR_FUNCTION Centred<double> centred_from(const LongInteger<SumWords>& sum,
                                         const LongInteger<Words>& spread, double unit, u64 count) {
  const auto n = static_cast<double>(count);
  const auto [high, low] = in_two_parts<3>(sum);
  const double mean = high / n;
  const double rest = (portable_fused(-n, mean, high) + low) / n;
  return {{2}, mean * unit, rest * unit, in_two_parts<Pieces>(spread).high / n * unit * unit};
}

/// Σx and Σx² of integers, exactly.
template <class Element>
struct WholePowers {
  using Real = double;
  using Plain = WholeSum<Element, Term::plain>;
  using Squares = WholeSum<Element, Term::square>;
  struct State {
    typename Plain::State sum;
    typename Squares::State squares;
  };

  DR_FUNCTION static State identity() { return {}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    return {Plain::add_tile(state.sum, tile), Squares::add_tile(state.squares, tile)};
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {a.sum + b.sum, a.squares + b.squares};
  }

  DR_FUNCTION static Centred<double> centred(const State& state, u64 count) {
    constexpr int words = sizeof(Element) == 8 ? 4 : 3;
    const auto size = state.sum.magnitude();
    const auto spread = product<words>(LongInteger<1>{{count}}, state.squares) +
                        negated(product<words>(size, size));
    return centred_from<words + 1>(state.sum, spread, 1, count);
  }
};

/// Σx and Σx² of floats, counted as in binned.h but in bins of 50 bits. A step of 25 in the
/// exponent of the largest element raises the squares' bins, and every other step those of the sum.
template <class Accumulator>
struct BinnedPowers {
  using Real = Accumulator;
  static constexpr bool single = is_same<Real, float>;
  static constexpr int sum_bins = single ? 2 : 3;
  static constexpr int square_bins = single ? 2 : 4;
  static constexpr int bins = sum_bins + square_bins;

  struct State {
    /// The sum's bins and then the squares', each with the top one first. A count has 96 bits,
    /// which is enough for 2^45 elements.
    u64 units[bins];
    u32 carries[bins];
    /// The largest exponent field so far, or 1 if that is 0.
    u32 field;
  };

  DR_FUNCTION static State identity() { return {{}, {}, 1}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    state = raised(state, larger(state.field, largest_field(tile)));
    const i32 step = step_of(state.field);
    double rounders[bins];
    DR_UNROLL for (int bin = 0; bin < bins; ++bin)
      rounders[bin] = platform::bit_cast<double>(rounder_bits(unit_exponent(step, bin)));

    u64 units[bins] = {};
    // The addition rounds to the bin's unit, and leaves the count in the low bits.
    const auto count = [&](double rest, int first, int end) DR_LAMBDA {
      DR_UNROLL for (int bin = first; bin < end; ++bin) {
        const double rounded = rest + rounders[bin];
        units[bin] = DR_IN_ORDER(units[bin] + platform::bit_cast<u64>(rounded));
        rest -= rounded - rounders[bin];
      }
    };
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      auto x = static_cast<double>(DR_IN_ORDER(tile.values[i]));
      if constexpr (!single) x *= power_of_two(scale_exponent(step));
      count(x, 0, sum_bins);
      if constexpr (single) {
        // The square of a float is exact, so it does not matter whether these are fused.
        const double rounded = platform::fused(x, x, rounders[sum_bins]);
        units[sum_bins] = DR_IN_ORDER(units[sum_bins] + platform::bit_cast<u64>(rounded));
        count(platform::fused(x, x, rounders[sum_bins] - rounded), sum_bins + 1, bins);
      } else {
        count(x * x, sum_bins, bins);
        count(portable_fused(x, x, -(x * x)), sum_bins + 1, bins);
      }
    }
    DR_UNROLL for (int bin = 0; bin < bins; ++bin) {
      const u64 terms = u64{AnyTile::size} * (!single && bin > sum_bins ? 2 : 1);
      const u64 own = units[bin] - terms * platform::bit_cast<u64>(rounders[bin]);
      add_units(state, bin, own, static_cast<u32>(static_cast<i64>(own) >> 63));
    }
    return state;
  }

  DR_FUNCTION static State merge(State a, State b) {
    const u32 field = larger(a.field, b.field);
    a = raised(a, field);
    b = raised(b, field);
    DR_UNROLL for (int bin = 0; bin < bins; ++bin)
      add_units(a, bin, b.units[bin], b.carries[bin]);
    return a;
  }

  DR_FUNCTION static Centred<Real> centred(const State& state, u64 count) {
    Centred<Real> result;
    if constexpr (single) {
      result = centred_floats(state, count);
    } else {
      result = centred_doubles(state, count);
    }
    result.size = {with_exponent_field<Real>(state.field)};
    const bool finite = state.field <= 2 * Constants<Real>::exponent_bias;
    result.mean = finite ? result.mean : quiet_nan<double>();
    result.deviations = finite ? result.deviations : quiet_nan<double>();
    return result;
  }

 private:
  static constexpr int width = 50;

  /// Floats from 2^-12 to 2^13 share a step, so that usual data never raises the bins.
  DR_FUNCTION static i32 step_of(u32 field) {
    return static_cast<i32>((field + (single ? 10 : 0)) / 25);
  }

  /// Doubles are scaled to below 2^24, since their squares could leave the range.
  DR_FUNCTION static i32 scale_exponent(i32 step) { return single ? 0 : 1022 - 25 * step; }

  /// Of a bin's unit, among scaled elements. No term reaches 2^49 units of the top bin.
  DR_FUNCTION static i32 unit_exponent(i32 step, int bin) {
    const i32 bound = single ? 25 * step - 112 : 24;
    return bin < sum_bins ? bound + 25 * (~step & 1) - (width - 1) - width * bin
                          : 2 * bound - (width - 1) - width * (bin - sum_bins);
  }

  /// Of 1.5 * 2^52 units.
  DR_FUNCTION static u64 rounder_bits(i32 unit_exponent) {
    return u64{0x43380000 + (static_cast<u32>(unit_exponent) << 20)} << 32;
  }

  template <class AnyTile>
  DR_FUNCTION static u32 largest_field(const AnyTile& tile) {
#ifdef DR_HAS_QUICK_OR_NAN
    if constexpr (single) {
      float largest = magnitude(tile.values[0]);
      DR_UNROLL for (int i = 1; i < AnyTile::size; ++i)
        largest = platform::larger_or_nan(largest, magnitude(tile.values[i]));
      return platform::bit_cast<u32>(largest) >> 23 & 0xff;
    }
#endif
    i32 largest = 0;
    DR_UNROLL for (const Real x : tile.values) {
      const auto high_word = platform::bit_cast<BitsOf<Real>>(x) >> (single ? 0 : 32);
      largest = larger(largest, static_cast<i32>(high_word & 0x7fffffff));
    }
    return largest >> (single ? 23 : 20);
  }

  DR_FUNCTION static void add_units(State& state, int bin, u64 units, u32 carries) {
    state.units[bin] += units;
    state.carries[bin] += carries + (state.units[bin] < units ? 1 : 0);
  }

  DR_FUNCTION static State raised(State state, u32 field) {
    const i32 from = step_of(state.field);
    const i32 to = step_of(field);
    state.field = field;
    if (__builtin_expect(to != from, 0)) {
      move_down<0, sum_bins>(state, (to >> 1) - (from >> 1));
      move_down<sum_bins, bins>(state, to - from);
    }
    return state;
  }

  template <int First, int End>
  DR_FUNCTION static void move_down(State& state, i32 places) {
    DR_UNROLL for (int top = First; top < End; ++top) {
      move_down_if(places > top - First, state.units, top, End);
      move_down_if(places > top - First, state.carries, top, End);
    }
  }

  /// In units of the last of these bins.
  template <int First, int End>
  DR_FUNCTION static auto total_of(const State& state) {
    constexpr int words = single ? 3 : 4;
    LongInteger<words> total{};
    DR_UNROLL for (int bin = First; bin < End; ++bin) {
      auto own = LongInteger<words>::of(static_cast<i32>(state.carries[bin]));
      own.words[1] = own.words[0];
      own.words[0] = state.units[bin];
      total = shifted_left(total, width) + own;
    }
    return total;
  }

  /// Measures from the float nearest the mean. No element is nearer, so little cancels after that,
  /// and two doubles are enough for what cancels before.
  DR_FUNCTION static Centred<float> centred_floats(const State& state, u64 count) {
    const i32 step = step_of(state.field);
    const i32 scale = 128 - static_cast<i32>(state.field);
    const double sum_unit = power_of_two(unit_exponent(step, sum_bins - 1) + scale);
    const double square_unit = power_of_two(unit_exponent(step, bins - 1) + 2 * scale);
    const TwoParts sum = in_two_parts<3>(total_of<0, sum_bins>(state)) * sum_unit;
    const TwoParts squares = in_two_parts<3>(total_of<sum_bins, bins>(state)) * square_unit;

    const auto n = static_cast<double>(count);
    const double share = 1 / n;
    const double centre = static_cast<float>(sum.high * share);
    const double excess = portable_fused(-n, centre, sum.high) + sum.low;
    const double beyond = portable_fused(-n, centre * centre, squares.high) + squares.low;
    const double rest = excess * share;
    return {{}, centre, rest, portable_fused(-rest, excess, beyond - 2 * centre * excess)};
  }

  DR_FUNCTION static Centred<double> centred_doubles(const State& state, u64 count) {
    const i32 step = step_of(state.field);
    // Take the sum to units of 2^-75 and the squares from those of 2^-151 to 2^-150. What this
    // drops is zero wherever the two cancel.
    const auto sum = shifted_right<3>(total_of<0, sum_bins>(state), (step & 1) == 0 ? 25 : 50);
    const auto squares = shifted_right<4>(total_of<sum_bins, bins>(state), 1);
    const auto size = sum.magnitude();
    const auto spread =
        product<5>(LongInteger<1>{{count}}, squares) + negated(product<5>(size, size));
    const i32 scale = 1024 - static_cast<i32>(state.field);
    return centred_from<6>(sum, spread, power_of_two(scale - scale_exponent(step) - 75), count);
  }
};

/// The variance of all the elements that the summary counts.
template <class Powers>
struct VarianceOfPowers : Powers {
  using Real = typename Powers::Real;
  using State = typename Powers::State;
  static constexpr Padding padding = Padding::zero;

  DR_FUNCTION static Scaled<double, 2, Real> finish(State state, const Summary& summary) {
    const Centred<Real> centred = Powers::centred(state, summary.count);
    return {variance_of(centred.deviations, static_cast<double>(summary.count), summary) * 0.25,
            centred.size.power};
  }

  DR_FUNCTION static Moments<Real> moments(State state, const Summary& summary) {
    const auto [size, mean, mean_rest, deviations] = Powers::centred(state, summary.count);
    return {size, static_cast<Real>(mean), static_cast<Real>(mean_rest),
            static_cast<Real>(deviations * (1 / static_cast<double>(summary.count)))};
  }
};

/// Counts for itself, where a mask or the NaN policy leaves elements out.
template <class Inner>
struct VarianceOfPresent {
  struct State {
    typename Inner::State powers;
    u64 count;
  };

  DR_FUNCTION static State identity() { return {Inner::identity(), 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    return {Inner::add_tile(state.powers, tile), state.count + count_present(tile)};
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Inner::merge(a.powers, b.powers), a.count + b.count};
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return Inner::finish(state.powers, {state.count, summary.backwards, summary.correction});
  }

  DR_FUNCTION static auto moments(State state, const Summary& summary) {
    return Inner::moments(state.powers, {state.count, summary.backwards, summary.correction});
  }
};

}  // namespace dynreduce::kernels

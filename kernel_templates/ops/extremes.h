// Extremes and their positions.
#pragma once

#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

enum class Seek { smallest, largest, largest_magnitude };

/// How an extreme is picked. With OrderedZeros, -0 counts as less than +0 for the value alone.
/// With Masked, an output may have no element though the reduced axes have some.
template <class Element, Seek What, bool OmitNan, bool OrderedZeros, bool Masked = false>
struct Order {
  using Value = ValueOf<Element>;
  using Key = If<What == Seek::largest_magnitude && is_integer<Element>, BitsOf<Value>, Value>;
  static constexpr bool omits_nan = OmitNan;
  static constexpr bool masked = Masked;
  static constexpr bool orders_zeros = OrderedZeros;
  static constexpr bool seeks_smallest = What == Seek::smallest;
  /// Whether a key leaves five bits of its word to spare.
  static constexpr bool short_keys = is_integer<Element> && sizeof(Element) <= 2;
  /// Under a mask, small floats leave a key free to mark absent elements, so that no second bit has
  /// to be kept for each. Only an infinity is worse.
  static constexpr bool marks_absent = Masked && is_small_float<Element>;
  static constexpr Padding padding = What == Seek::largest ? Padding::least
                                     : seeks_smallest      ? Padding::greatest
                                                           : Padding::zero;
  static constexpr Sieve sieve = What == Seek::largest ? Sieve::largest
                                 : seeks_smallest      ? Sieve::smallest
                                                       : Sieve::largest_magnitude;

  DR_FUNCTION static Key key(Value x) {
    return What == Seek::largest_magnitude ? static_cast<Key>(magnitude(x)) : static_cast<Key>(x);
  }

  DR_FUNCTION static Key worst() {
    if constexpr (What == Seek::largest_magnitude) return 0;
    return What == Seek::largest ? lowest<Element>() : highest<Element>();
  }

  DR_FUNCTION static Key absent() {
    if constexpr (marks_absent) return seeks_smallest ? largest_finite<Key> : -largest_finite<Key>;
    return worst();
  }

  /// The worst key that an element can have. It differs from worst() in formats without infinity.
  DR_FUNCTION static Key worst_element() {
    constexpr u64 bits = padding_bits<Element>(padding);
    return key(widen_bits<Element>(bits));
  }

  /// False if either is NaN.
  DR_FUNCTION static bool beats(Key a, Key b) { return seeks_smallest ? a < b : a > b; }

  DR_FUNCTION static Key best(Key a, Key b) {
    if constexpr (OrderedZeros && !is_integer<Key>) {
      const auto a_bits = platform::bit_cast<BitsOf<Key>>(a);
      const auto b_bits = platform::bit_cast<BitsOf<Key>>(b);
      const auto either = What == Seek::smallest ? a_bits | b_bits : a_bits & b_bits;
      return a == b ? platform::bit_cast<Key>(either) : pick(a, b);
    } else {
      return pick(a, b);
    }
  }

 private:
  DR_FUNCTION static Key pick(Key a, Key b) {
    if constexpr (is_same<Key, float> && What == Seek::smallest) {
      return OmitNan ? platform::smaller_number(a, b) : platform::smaller_or_nan(a, b);
    } else if constexpr (is_same<Key, float>) {
      return OmitNan ? platform::larger_number(a, b) : platform::larger_or_nan(a, b);
    } else {
      return beats(a, b) | is_nan(OmitNan ? b : a) ? a : b;
    }
  }
};

template <class Rule>
struct Extreme {
  using State = typename Rule::Key;
  static constexpr Padding padding = Rule::padding;
  static constexpr Sieve sieve = Rule::sieve;

  /// Where NaNs are omitted, a NaN stands for nothing seen so far.
  DR_FUNCTION static State identity() {
    if constexpr (Rule::omits_nan) return quiet_nan<State>();
    return Rule::worst();
  }

  DR_FUNCTION static State add(State state, typename Rule::Value x) {
    return Rule::best(state, Rule::key(x));
  }

  /// A tile under a mask has zeros for absent elements. Choosing anew saves choosing twice.
  template <class AnyTile>
    requires(Rule::masked)
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i)
      state = Rule::best(state, tile.present[i] ? Rule::key(tile.values[i]) : identity());
    return state;
  }

  DR_FUNCTION static State merge(State a, State b) { return Rule::best(a, b); }

  DR_FUNCTION static State finish(State state, const Summary& summary) {
    return Rule::omits_nan && summary.count == 0 ? Rule::worst() : state;
  }
};

/// The index of an output with no element: -1.
inline constexpr u64 no_index = ~u64{0};

/// Among equals the lowest position wins, in whatever order they are met.
template <class Rule, class Position>
struct LocatedExtreme {
  using Key = typename Rule::Key;
  struct State {
    Key key;
    Position position;
  };
  static constexpr bool masked = Rule::masked;
  static constexpr Position nowhere = ~Position{0};
  static constexpr Padding padding = Rule::padding;
  static constexpr Sieve sieve = Rule::sieve;

  DR_FUNCTION static State identity() { return {Rule::worst(), nowhere}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    if constexpr (requires { AnyTile::group; }) {
      return add_rising(state, tile);
    } else {
      return add_unordered(state, tile);
    }
  }

  /// Finding the extreme first and then its position takes fewer steps than tracking both.
  template <class AnyTile>
  DR_FUNCTION static State add_unordered(State state, const AnyTile& tile) {
    Key best = state.key;
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const Key with = Rule::best(best, Rule::key(tile.values[i]));
      best = tile.present[i] ? with : best;
    }
    Position position = position_if_best(state, best);
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const Position lower = smaller(position, tile.positions[i]);
      position = tile.present[i] & is_best(Rule::key(tile.values[i]), best) ? lower : position;
    }
    return {best, position};
  }

  /// Where positions rise, only a strictly better key moves the position.
  template <class AnyTile>
  DR_FUNCTION static State add_rising(State state, const AnyTile& tile) {
    constexpr int size = AnyTile::size;
    Key keys[size];
    DR_UNROLL for (int i = 0; i < size; ++i) {
      keys[i] = tile.present[i] ? Rule::key(tile.values[i]) : Rule::absent();
    }
    Leader leader = leader_of(keys);
    if (Rule::marks_absent && leader.key == Rule::absent()) leader.key = Rule::worst();
    bool better = Rule::beats(leader.key, state.key) | (is_nan(leader.key) & !is_nan(state.key));
    // An absent element may have won over present ones that have the worst key.
    if (Rule::masked && __builtin_expect((state.position == nowhere) & !better, 0)) {
      DR_UNROLL for (int i = size - 1; i >= 0; --i) {
        const bool present = Rule::marks_absent ? keys[i] != Rule::absent() : tile.present[i];
        leader.rank = present ? i : leader.rank;
        better |= present;
      }
    }
    return {Rule::best(state.key, leader.key),
            better ? tile.position_of(leader.rank) : state.position};
  }

  DR_FUNCTION static State merge(State a, State b) {
    const Key best = Rule::best(a.key, b.key);
    return {best, smaller(position_if_best(a, best), position_if_best(b, best))};
  }

  template <class Map>
  DR_FUNCTION static State renumbered(State state, const Map& map) {
    const Position position = map(state.position);
    return {state.key, state.position == nowhere ? nowhere : position};
  }

  DR_FUNCTION static Located<Key> finish(State state, const Summary& summary) {
    if (Rule::masked && state.position == nowhere && (!Rule::omits_nan || summary.count == 0)) {
      return {Rule::worst(), no_index};
    }
    if constexpr (Rule::omits_nan) {
      if (state.position == nowhere) return {quiet_nan<Key>(), 0};
    } else if (!Rule::masked && state.key == Rule::worst_element()) {
      // All elements are equal, and any position so far may be that of padding.
      state.position = 0;
    }
    return {state.key, summary.backwards ? summary.count - 1 - state.position : state.position};
  }

  /// Where no NaN takes part, one instruction picks the better of two floats.
  struct Shortcut {
    using Tested = Key;

    template <class AnyTile>
      requires(!is_integer<Key> && !Rule::orders_zeros)
    DR_FUNCTION static bool serves(State state, const AnyTile& tile) {
      // Infinities of both signs fail this test too, which only costs time.
      Key sum = tile.values[0];
      DR_UNROLL for (int i = 1; i < AnyTile::size; ++i)
        sum += tile.values[i];
      return !is_nan(sum + state.key);
    }

    template <class AnyTile>
    DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
      Key best = state.key;
      DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
        const Key key = Rule::key(tile.values[i]);
        const Key own = tile.present[i] ? key : Rule::worst();
        best = Rule::seeks_smallest ? smaller(best, own) : larger(best, own);
      }
      Position position = state.position | (state.key == best ? 0 : nowhere);
      DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
        const bool ties = tile.present[i] & (Rule::key(tile.values[i]) == best);
        position = smaller<Position>(position, tile.positions[i] | (ties ? 0 : nowhere));
      }
      return {best, position};
    }
  };

 private:
  struct Leader {
    Key key;
    u32 rank;
  };

  /// A knock-out round has as many steps as a scan, but far fewer that wait for one another.
  template <int First, int Count, int N>
  DR_FUNCTION static Leader winner_of(const Key (&keys)[N]) {
    if constexpr (Count == 1) {
      return {keys[First], First};
    } else {
      const Leader a = winner_of<First, Count / 2>(keys);
      const Leader b = winner_of<First + Count / 2, Count - Count / 2>(keys);
      return {Rule::best(a.key, b.key), Rule::beats(b.key, a.key) ? u32{b.rank} : u32{a.rank}};
    }
  }

  /// The first of the best.
  template <int N>
  DR_FUNCTION static Leader leader_of(const Key (&keys)[N]) {
    if constexpr (Rule::short_keys) {
      constexpr u32 flip = Rule::seeks_smallest ? 0 : 31;
      Key best = keys[0] * 32 + flip;
      DR_UNROLL for (u32 i = 1; i < N; ++i)
        best = Rule::best(best, keys[i] * 32 + (i ^ flip));
      return {best >> 5, (best & 31) ^ flip};
    } else {
      Leader leader = winner_of<0, N>(keys);
      if (__builtin_expect(is_nan(leader.key), 0)) {
        DR_UNROLL for (int i = N - 1; i >= 0; --i)
          leader.rank = is_nan(keys[i]) ? i : leader.rank;
      }
      return leader;
    }
  }

  /// A NaN that takes part is always the best.
  DR_FUNCTION static bool is_best(Key key, Key best) {
    return (key == best) | (!Rule::omits_nan && is_nan(key));
  }

  DR_FUNCTION static Position position_if_best(State state, Key best) {
    return is_best(state.key, best) ? state.position : nowhere;
  }
};

/// Where NaNs are omitted beside a mask, it tells an output whose elements were all NaN from one
/// that had none, by the count with which Inner finishes.
template <class Inner>
struct UnlessMaskedOut {
  struct State {
    typename Inner::State inner;
    u32 any_selected;
  };
  static constexpr bool masked = true;

  DR_FUNCTION static State identity() { return {Inner::identity(), 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    return {kernels::add_tile<Inner>(state.inner, tile),
            state.any_selected | (tile.any_selected ? 1 : 0)};
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Inner::merge(a.inner, b.inner), a.any_selected | b.any_selected};
  }

  template <class Map>
  DR_FUNCTION static State renumbered(State state, const Map& map) {
    if constexpr (requires { state.inner.position; })
      state.inner = Inner::renumbered(state.inner, map);
    return state;
  }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return Inner::finish(state.inner,
                         {state.any_selected != 0 ? summary.count : 0, summary.backwards});
  }
};

template <class Locating>
struct IndexOnly : Locating {
  static constexpr bool unscaled = true;

  DR_FUNCTION static If<Locating::masked, i64, u64> finish(typename Locating::State state,
                                                           const Summary& summary) {
    return Locating::finish(state, summary).index;
  }
};

}  // namespace dynreduce::kernels

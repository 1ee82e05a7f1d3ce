// A sieve turns each element into a *key* that is no wider, so a register holds 64 bytes' worth of
// them, and joins keys until one is left. There is a struct for each kind of key, with these parts:
//
//   Lane                the type of a key, which is also what an element is loaded as
//   neutral()           the key that changes no other
//   of(raw), join(a, b) for one Lane, or a register of them
//   total(keys)         joins the lanes of a register
//   element(key)        the bits of an element with that key
#pragma once

#include "kernel_templates/ops/reducer.h"
#include "kernel_templates/platform/host_lanes.h"

namespace dynreduce::kernels::cpu {

template <class Lane>
inline constexpr i64 register_lanes = platform::register_bytes / sizeof(Lane);
template <class Lane>
using Register = platform::Vector<Lane, register_lanes<Lane>>;

/// All bits of an element but a float's sign.
template <class Element, class Lane = Unsigned<sizeof(Element)>>
inline constexpr Lane magnitude_bits = static_cast<Lane>(~Lane{0}) >> (is_integer<Element> ? 0 : 1);

/// Only whether a key is zero counts.
template <class Element, bool SeeksZero>
struct TruthKeys {
  using Lane = Unsigned<sizeof(Element)>;

  DR_FUNCTION static Lane neutral() { return SeeksZero ? 1 : 0; }
  template <class T>
  DR_FUNCTION static T of(T raw) {
    return raw & magnitude_bits<Element>;
  }
  template <class T>
  DR_FUNCTION static T join(T a, T b) {
    return SeeksZero ? smaller(a, b) : static_cast<T>(a | b);
  }
  DR_FUNCTION static Lane total(Register<Lane> keys) {
    const bool found = platform::byte_flags(SeeksZero ? keys == 0 : keys != 0) != 0;
    return found != SeeksZero ? 1 : 0;
  }
  template <class T>
  DR_FUNCTION static T element(T key) {
    return smaller(key, static_cast<T>(T{} + 1));
  }
};

/// A key is 1 for an element that is not zero. The caller takes a total before a lane can overflow.
template <class Element>
struct CountKeys {
  using Lane = Unsigned<sizeof(Element)>;

  DR_FUNCTION static Lane neutral() { return 0; }
  template <class T>
  DR_FUNCTION static T of(T raw) {
    if constexpr (is_same<T, Lane>) return (raw & magnitude_bits<Element>) != 0 ? 1 : 0;
    return smaller(static_cast<T>(raw & magnitude_bits<Element>), static_cast<T>(T{} + 1));
  }
  template <class T>
  DR_FUNCTION static T join(T a, T b) {
    return a + b;
  }
  DR_FUNCTION static u64 total(Register<Lane> keys) {
    auto words = platform::bit_cast<Register<u64>>(keys);
    constexpr u64 low_bytes = 0x00ff00ff00ff00ff;
    if constexpr (sizeof(Lane) == 1) words = (words & low_bytes) + (words >> 8 & low_bytes);
    // The counts are so small that the multiplication adds four of 16 bits with no carry.
    const u64 word = platform::joined_lanes<u64>(words, [](auto a, auto b) { return a + b; });
    return word * 0x0001000100010001 >> 48;
  }
  DR_FUNCTION static Lane element(Lane key) { return key; }
};

/// Integers that rank as the elements do. A float's bits are turned so that they rise with its
/// value, and then shifted so that the NaNs of both signs wrap around to one end.
template <class Element, Sieve What, bool OmitNan>
struct RankKeys {
  static constexpr bool by_magnitude = What == Sieve::largest_magnitude;
  static constexpr bool seeks_smallest = What == Sieve::smallest;
  using Lane = If<is_signed<Element> && !by_magnitude, Element, Unsigned<sizeof(Element)>>;

  DR_FUNCTION static Lane neutral() { return seeks_smallest ? highest<Lane>() : lowest<Lane>(); }

  template <class T>
  DR_FUNCTION static T of(T raw) {
    if constexpr (is_integer<Element>) {
      return by_magnitude && is_signed<Element> ? smaller(raw, static_cast<T>(-raw)) : raw;
    } else if constexpr (by_magnitude) {
      return (raw | sign) + shift();
    } else {
      return (raw ^ (-(raw >> sign_bit) | sign)) + shift();
    }
  }

  template <class T>
  DR_FUNCTION static T join(T a, T b) {
    return seeks_smallest ? smaller(a, b) : larger(a, b);
  }

  DR_FUNCTION static Lane total(Register<Lane> keys) {
    return platform::joined_lanes<Lane>(keys, [](auto a, auto b) { return join(a, b); });
  }

  template <class T>
  DR_FUNCTION static T element(T key) {
    if constexpr (is_integer<Element>) {
      return key;
    } else {
      const T turned = key - shift();
      return turned ^ (((turned >> sign_bit) - 1) | sign);
    }
  }

 private:
  static constexpr int sign_bit = 8 * sizeof(Lane) - 1;
  static constexpr auto sign = static_cast<Lane>(u64{1} << sign_bit);

  DR_FUNCTION static constexpr Lane shift() {
    constexpr u64 nans = FormatOf<Element>::sign - 1 - FormatOf<Element>::greatest;
    constexpr bool nans_go_low = seeks_smallest != OmitNan;
    return static_cast<Lane>(nans_go_low ? nans : by_magnitude ? 0 : 0 - nans);
  }
};

/// Processors compare f32 and f64 in fewer steps than it takes to rank their bits.
template <class Real, bool SeeksSmallest, bool OmitNan>
struct RealKeys {
  using Lane = Real;

  DR_FUNCTION static Lane neutral() {
    return OmitNan ? quiet_nan<Real>() : SeeksSmallest ? infinity<Real>() : -infinity<Real>();
  }
  template <class T>
  DR_FUNCTION static T of(T raw) {
    return raw;
  }
  template <class T>
  DR_FUNCTION static T join(T a, T b) {
    return OmitNan ? platform::extreme_unless_nan<SeeksSmallest>(a, b, b, a)
                   : platform::extreme_unless_nan<SeeksSmallest>(b, a, b, b);
  }
  DR_FUNCTION static Lane total(Register<Lane> keys) {
    // Each join waits for the one before, and without NaNs takes half as long.
    if (platform::byte_flags(keys != keys) == 0) [[likely]] {
      return platform::joined_lanes<Lane>(
          keys, [](auto a, auto b) { return SeeksSmallest ? smaller(a, b) : larger(a, b); });
    }
    return platform::joined_lanes<Lane>(keys, [](auto a, auto b) { return join(a, b); });
  }
  template <class T>
  DR_FUNCTION static T element(T key) {
    return key;
  }
};

/// The keys for a Reducer's one operation, and the way from them to its state.
template <class Reducer>
struct SieveOf {
  using Element = typename Reducer::Element;
  using Value = ValueOf<Element>;
  using State = typename Reducer::State;
  static constexpr Sieve what = Reducer::Results::Operation::sieve;
  static constexpr bool omit_nan = Reducer::omit_nan;
  static constexpr bool counts = what == Sieve::count_nonzero;
  static constexpr bool locates = requires(State state) { state.position; };
  static constexpr bool seeks_lowest = what == Sieve::smallest || what == Sieve::zero;
  static constexpr bool tests_truth =
      !counts && (what == Sieve::zero || what == Sieve::nonzero || is_same<Element, Bool>);
  static constexpr bool compares_reals =
      !is_integer<Element> && sizeof(Element) >= 4 && what != Sieve::largest_magnitude;

  using Keys = If<counts, CountKeys<Element>,
                  If<tests_truth, TruthKeys<Element, seeks_lowest>,
                     If<compares_reals, RealKeys<Value, seeks_lowest, Reducer::omit_nan>,
                        RankKeys<Element, what, Reducer::omit_nan>>>>;
  using Lane = typename Keys::Lane;

  DR_FUNCTION static Register<Lane> keys_at(const Lane* from) {
    return Keys::of(platform::load_vector<Register<Lane>>(from));
  }
  DR_FUNCTION static Register<Lane> neutral() { return Register<Lane>{} + Keys::neutral(); }

  DR_FUNCTION static Value value_of(Lane key) {
    return widen(platform::bit_cast<Element>(Keys::element(key)));
  }

  /// Whether no element can beat the one with this key.
  DR_FUNCTION static bool settles(Lane key) {
    const Value value = value_of(key);
    if constexpr (tests_truth) {
      return (key == 0) == seeks_lowest;
    } else if constexpr (is_integer<Element>) {
      const bool lowest_wins = seeks_lowest || (what != Sieve::largest && is_signed<Element>);
      return value == (lowest_wins ? lowest<Element>() : highest<Element>());
    } else {
      return !Reducer::omit_nan && is_nan(value);
    }
  }

  /// The operation itself takes the element that the sieve has left.
  DR_FUNCTION static State added(State state, Value value, u64 position = 0) {
    const typename Reducer::template TileOf<1> tile{{value}, {position}, {true}};
    return Reducer::add(state, tile, {});
  }
};

}  // namespace dynreduce::kernels::cpu

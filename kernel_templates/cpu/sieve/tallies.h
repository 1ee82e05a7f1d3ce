// What a run's stretches come to so far. `take` is given the key of each stretch, with the numbers
// of its first item and of the one after its last, and returns whether the rest of the run can be
// skipped.
#pragma once

#include "kernel_templates/cpu/sieve/keys.h"

namespace dynreduce::kernels::cpu {

/// The best key, or a count.
template <class Own>
struct Total {
  If<Own::counts, u64, typename Own::Lane> key = Own::Keys::neutral();

  DR_FUNCTION bool take(decltype(key) next, i64 /*start*/, i64 /*end*/) {
    key = Own::Keys::join(key, next);
    return is_settled();
  }

  [[nodiscard]] DR_FUNCTION bool is_settled() const { return !Own::counts && Own::settles(key); }
};

/// Finds the elements that tie with a key. Unlike the keys, it takes both zeros for equal, and all
/// NaNs. Where floats are ranked by their bits, those lie in one range, under a mask.
template <class Own>
class Ties {
  using Element = typename Own::Element;
  using Keys = typename Own::Keys;
  using Lane = typename Own::Lane;
  using Bits = Unsigned<sizeof(Element)>;

 public:
  DR_FUNCTION explicit Ties(Lane key) : least_(platform::bit_cast<Bits>(Keys::element(key))) {
    if constexpr (!is_integer<Element> && !Own::compares_reals) {
      const auto value = Own::value_of(key);
      if (Own::what == Sieve::largest_magnitude || value == 0 || is_nan(value)) [[unlikely]] {
        mask_ = magnitude_bits<Element>;
        least_ = is_nan(value) ? FormatOf<Element>::greatest + 1 : least_ & mask_;
        range_ = is_nan(value) ? mask_ - least_ : 0;
      }
    }
  }

  /// With an argument of 1 it tests one element, and otherwise a register.
  template <int Lanes>
  [[nodiscard]] DR_FUNCTION auto among(const Lane* from) const {
    if constexpr (is_integer<Element>) {
      const auto raw = platform::load_vector<If<Lanes == 1, Lane, Register<Lane>>>(from);
      return Keys::element(Keys::of(raw)) == static_cast<Lane>(least_);
    } else if constexpr (Own::compares_reals) {
      // Unless NaNs are omitted, the key is NaN if any element is.
      const auto x = platform::load_vector<If<Lanes == 1, Lane, Register<Lane>>>(from);
      const auto equal = x == platform::bit_cast<Lane>(least_);
      if constexpr (Own::omit_nan) {
        return equal;
      } else {
        return equal | (x != x);
      }
    } else {
      using Raw = If<Lanes == 1, Bits, Register<Bits>>;
      return static_cast<Raw>((platform::load_vector<Raw>(from) & mask_) - least_) <= range_;
    }
  }

 private:
  Bits least_;
  Bits mask_ = static_cast<Bits>(~Bits{0});
  Bits range_ = 0;
};

/// The best key, and the stretch that has it.
template <class Own>
struct Leader {
  using Lane = typename Own::Lane;

  /// Whether positions fall along the run, so that the last of equals in memory wins.
  bool backwards;
  Lane key = Own::Keys::neutral();
  /// The start of that stretch, or backwards its end.
  i64 edge = 0;

  DR_FUNCTION bool take(Lane next, i64 start, i64 end) {
    if (start == 0 || (backwards ? !beats(key, next) : beats(next, key))) {
      key = next;
      edge = backwards ? end : start;
    }
    return is_settled();
  }

  [[nodiscard]] DR_FUNCTION bool is_settled() const { return !backwards && Own::settles(key); }

  // Were the input written meanwhile, the key might be gone. So both searches end with the run.

  [[nodiscard]] DR_FUNCTION i64 contiguous_index(const Lane* first, i64 count) const {
    // Then all are alike.
    if (Own::tests_truth && key == Own::Keys::neutral()) return backwards ? count - 1 : 0;
    if constexpr (Own::compares_reals) {
      if (key == key) [[likely]]
        return index_where(count,
                           [&](i64 at) DR_LAMBDA { return Own::keys_at(first + at) == key; });
    }
    const Ties<Own> ties(key);
    return index_where(count,
                       [&](i64 at) DR_LAMBDA { return ties.template among<lanes>(first + at); });
  }

  /// The item, and the element within it.
  [[nodiscard]] DR_SHARED Place<i64> index_among_items(const Lane* first, i64 count, i64 stride,
                                                       i64 width) const {
    const Ties<Own> ties(key);
    const i64 step = backwards ? -1 : 1;
    DR_ROLLED for (i64 item = backwards ? edge - 1 : edge; item >= 0 && item < count;
                   item += step) {
      DR_ROLLED for (i64 i = backwards ? width - 1 : 0; i >= 0 && i < width; i += step) {
        if (ties.template among<1>(first + item * stride + i)) return {item, i};
      }
    }
    return {};
  }

 private:
  static constexpr i64 lanes = register_lanes<Lane>;

  /// `among(at)` tests the register that starts there.
  [[nodiscard]] DR_FUNCTION i64 index_where(i64 count, const auto& among) const {
    i64 next = backwards ? edge - lanes : edge;
    DR_ROLLED for (; !backwards && next + 4 * lanes < count; next += 4 * lanes) {
      const auto any =
          (among(next) | among(next + lanes)) | (among(next + 2 * lanes) | among(next + 3 * lanes));
      if (platform::byte_flags(any) != 0) break;
    }
    for (;; next += backwards ? -lanes : lanes) {
      const i64 at = larger<i64>(smaller(next, count - lanes), 0);
      const u64 flags = platform::byte_flags(among(at));
      if (flags != 0)
        return at +
               u32(backwards ? 63 - __builtin_clzll(flags) : __builtin_ctzll(flags)) / sizeof key;
      if (at != next) return at;
    }
  }

  DR_FUNCTION static bool beats(Lane a, Lane b) {
    if constexpr (is_integer<typename Own::Element>) {
      return Own::Keys::join(a, b) != b;
    } else {
      const auto x = Own::value_of(a);
      const auto y = Own::value_of(b);
      return (Own::seeks_lowest ? x < y : x > y) |
             (Own::omit_nan ? is_nan(y) & !is_nan(x) : is_nan(x) & !is_nan(y));
    }
  }
};

}  // namespace dynreduce::kernels::cpu

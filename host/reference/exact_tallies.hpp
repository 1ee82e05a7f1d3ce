// The operations that have one right result.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <type_traits>

#include "expectation.hpp"
#include "formats.hpp"
#include "tiles.hpp"

namespace dynreduce::reference {

/// Whether the tie rule prefers `position` to `held`, which is negative if there is none yet.
inline bool wins_tie(const Rules& rules, std::int64_t position, std::int64_t held) {
  return held < 0 || (rules.last_of_equals ? position > held : position < held);
}

/// min, max, absmax, argmin and argmax. A minimum is kept as the maximum of the negated elements.
template <class Number>
class ExtremeTally {
 public:
  using Value = Number;

  void add(const Rules& rules, std::span<const Value> row, const Place* places) {
    const bool negates = seeks_minimum(rules);
    const bool magnitudes = rules.op == Op::absmax;
    ExtremeTally tally = *this;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const Value key = negates ? -row[i] : row[i];
      tally.consider(rules, magnitudes ? magnitude_of(key) : key, places[i].position);
    }
    *this = tally;
  }

  void merge(const Rules& rules, const ExtremeTally& other) {
    if (other.position_ >= 0) consider(rules, other.key_, other.position_);
  }

  [[nodiscard]] Expectation result(const Rules& rules, std::int64_t count) const {
    const bool negates = seeks_minimum(rules);
    Value value = negates ? -key_ : key_;
    const double beyond_all = negates ? infinity : -infinity;
    const bool unbounded = count == 0 && rules.op != Op::absmax;
    Expectation expected;
    if constexpr (std::is_same_v<Value, double>) {
      expected = Expectation::exactly(unbounded ? beyond_all : value);
      expected.sign_of_zero_matters = rules.reproducible;
    } else {
      if (unbounded)
        value = rules.input == Type::boolean ? negates : as_whole(rules.input, beyond_all);
      expected = Expectation::whole_number(value);
    }
    expected.index = position_;
    return expected;
  }

 private:
  static bool seeks_minimum(const Rules& rules) {
    return rules.op == Op::min || rules.op == Op::argmin;
  }
  static double magnitude_of(double value) { return std::abs(value); }
  static Whole magnitude_of(Whole value) { return value < 0 ? -value : value; }

  void consider(const Rules& rules, Value key, std::int64_t position) {
    if (position_ >= 0 && key < key_) return;
    const bool beats = position_ < 0 || key > key_;
    if (beats || wins_tie(rules, position, position_)) position_ = position;
    // Of two equal keys, the sum of zeros is +0 if either is.
    key_ = !beats && key == 0 ? key_ + key : key;
  }

  Value key_ = 0;
  std::int64_t position_ = -1;
};

/// all, any, count_nonzero and count.
class ZeroTally {
 public:
  using Value = double;

  void add(const Rules& /*rules*/, std::span<const double> row, const Place* /*places*/) {
    for (const double element : row) zeros_ += element == 0 ? 1 : 0;
  }

  void merge(const Rules& /*rules*/, const ZeroTally& other) { zeros_ += other.zeros_; }

  [[nodiscard]] Expectation result(const Rules& rules, std::int64_t count) const {
    if (rules.op == Op::all) return Expectation::whole_number(zeros_ == 0 ? 1 : 0);
    if (rules.op == Op::any) return Expectation::whole_number(zeros_ < count ? 1 : 0);
    return Expectation::whole_number(rules.op == Op::count ? count : count - zeros_);
  }

 private:
  std::int64_t zeros_ = 0;
};

}  // namespace dynreduce::reference

// The operations that have one right result.
#pragma once

#include <cmath>
#include <cstdint>
#include <numeric>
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

/// sum, norm1, sumsq, prod and prod_nonzero of integers, in 64 bits that wrap.
class WrappingTally {
 public:
  using Value = Whole;

  void add(const Rules& rules, std::span<const Whole> row, const Place* /*places*/) {
    switch (rules.op) {
      case Op::sum:
        return fold(sum_, row, [](Bits sum, Whole x) { return sum + Bits(x); });
      case Op::norm1:
        return fold(sum_, row, [](Bits sum, Whole x) { return sum + Bits(x < 0 ? -x : x); });
      case Op::sumsq:
        return fold(sum_, row, [](Bits sum, Whole x) { return sum + Bits(x) * Bits(x); });
      case Op::prod:
        return fold(product_, row, [](Bits product, Whole x) { return product * Bits(x); });
      default:
        return fold(product_, row,
                    [](Bits product, Whole x) { return product * Bits(x == 0 ? 1 : x); });
    }
  }

  void merge(const Rules& /*rules*/, const WrappingTally& other) {
    sum_ += other.sum_;
    product_ *= other.product_;
  }

  [[nodiscard]] Expectation result(const Rules& rules, std::int64_t /*count*/) const {
    const Bits bits = rules.op == Op::prod || rules.op == Op::prod_nonzero ? product_ : sum_;
    const bool is_unsigned = as_real(rules.input, -1) == 0;
    return Expectation::whole_number(load_whole(is_unsigned ? Type::u64 : Type::i64, &bits));
  }

 private:
  using Bits = std::uint64_t;

  template <class Step>
  static void fold(Bits& total, std::span<const Whole> row, Step step) {
    total = std::accumulate(row.begin(), row.end(), total, step);
  }

  Bits sum_ = 0;
  Bits product_ = 1;
};

/// all, any and count_nonzero.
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
    return Expectation::whole_number(count - zeros_);
  }

 private:
  std::int64_t zeros_ = 0;
};

}  // namespace dynreduce::reference

// The operations that round. A tally takes the elements of one output, without NaNs, a row at a
// time, and says which results are allowed.
#pragma once

#include <cstdint>
#include <span>

#include "expectation.hpp"
#include "tiles.hpp"

namespace dynreduce::reference {

/// Keeps what each addition rounds away, so that the number of rows does not matter.
class CompensatedSum {
 public:
  void add(Precise term) {
    const Precise sum = sum_ + term;
    const Precise taken = sum - sum_;
    lost_ += (sum_ - (sum - taken)) + (term - taken);
    sum_ = sum;
  }
  [[nodiscard]] Precise value() const { return sum_ + lost_; }

 private:
  Precise sum_ = 0;
  Precise lost_ = 0;
};

/// Of the square roots of what lies from `low` to `high`.
Expectation root_of(const Rules& rules, Precise low, Precise best, Precise high);

/// sum, mean, logsum, norm1, sumsq, norm2 and rms.
class SumTally {
 public:
  using Value = double;
  void add(const Rules& rules, std::span<const double> row, const Place* places);
  void merge(const Rules& rules, const SumTally& other);
  [[nodiscard]] Expectation result(const Rules& rules, std::int64_t count) const;

 private:
  [[nodiscard]] Precise allowed_error(const Rules& rules, std::int64_t count) const;

  CompensatedSum sum_;
  Precise magnitudes_ = 0;
  double largest_ = 0;
  bool plus_infinity_ = false;
  bool minus_infinity_ = false;
};

/// prod and prod_nonzero.
class ProductTally {
 public:
  using Value = double;
  void add(const Rules& rules, std::span<const double> row, const Place* places);
  void merge(const Rules& rules, const ProductTally& other);
  [[nodiscard]] Expectation result(const Rules& rules, std::int64_t count) const;

 private:
  void normalise();

  Precise fraction_ = 1;
  std::int64_t exponent_ = 0;
  /// The factors that are not powers of two, each of which may cost a rounding.
  std::int64_t roundings_ = 0;
  bool zero_ = false;
  bool infinite_ = false;
};

/// var and std, of doubles or of Wholes.
template <class Number>
class SpreadTally {
 public:
  using Value = Number;
  void add(const Rules& rules, std::span<const Number> row, const Place* places);
  void merge(const Rules& rules, const SpreadTally& other);
  [[nodiscard]] Expectation result(const Rules& rules, std::int64_t count) const;

 private:
  Precise count_ = 0;
  /// The mean is kept as a distance from the first element, which loses nothing to a large offset.
  Precise origin_ = 0;
  Precise mean_ = 0;
  CompensatedSum squared_deviations_;
  bool infinite_ = false;
};

class LogSumExpTally {
 public:
  using Value = double;
  void add(const Rules& rules, std::span<const double> row, const Place* places);
  void merge(const Rules& rules, const LogSumExpTally& other);
  [[nodiscard]] Expectation result(const Rules& rules, std::int64_t count) const;

 private:
  double largest_ = -infinity;
  /// Of exp(x - largest), over all elements but one of the largest.
  CompensatedSum others_;
};

}  // namespace dynreduce::reference

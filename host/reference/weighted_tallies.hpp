// Operations on pairs of a value and a weight. A Precise holds any element exactly.
#pragma once

#include <cstdint>
#include <span>

#include "expectation.hpp"
#include "real_tallies.hpp"

namespace dynreduce::reference {

struct Pair {
  Precise value;
  Precise weight;
};

/// sum and mean.
class WeightedSumTally {
 public:
  void add(const Rules& rules, std::span<const Pair> row);
  void merge(const WeightedSumTally& other);
  [[nodiscard]] Expectation result(const Rules& rules) const;

 private:
  struct Terms {
    void add(Precise term);
    void merge(const Terms& other);
    [[nodiscard]] Precise allowed_error(const Rules& rules) const;

    CompensatedSum sum;
    Precise magnitudes = 0;
    Precise largest = 0;
    std::int64_t count = 0;
    /// The sum of the terms that are not finite.
    double special = 0;
  };

  /// Exact, in two parts that each have room for 2^63 products.
  struct WholeTerms {
    void add(Whole value, Whole weight);
    void merge(const WholeTerms& other);
    [[nodiscard]] WholeBits low_bits() const;
    [[nodiscard]] Precise value() const;

    /// It counts 2^64 times.
    Whole high = 0;
    Whole low = 0;
  };

  [[nodiscard]] Expectation mean(const Rules& rules) const;

  Terms products_;
  Terms weights_;
  WholeTerms whole_products_;
  Whole whole_weights_ = 0;
};

/// var and std.
class WeightedSpreadTally {
 public:
  void add(const Rules& rules, std::span<const Pair> row);
  void merge(const WeightedSpreadTally& other);
  [[nodiscard]] Expectation result(const Rules& rules) const;

 private:
  Precise weight_ = 0;
  /// The mean is kept as a distance from the heaviest element, which loses nothing to an offset.
  Pair heaviest_{0, 0};
  Precise mean_ = 0;
  Precise squared_deviations_ = 0;
  bool undefined_ = false;
};

}  // namespace dynreduce::reference

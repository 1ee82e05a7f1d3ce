// Sums and products of integers. They are exact as far as any integer output can tell.
#pragma once

#include <cstdint>
#include <span>

#include "expectation.hpp"
#include "real_tallies.hpp"
#include "tiles.hpp"

namespace dynreduce::reference {

/// `real` is near the true result, whose low 128 bits are given.
Expectation whole_result(const Rules& rules, WholeBits bits, Precise real, Precise roundings);

/// Likewise for a mean, where they are those of the dividend.
Expectation whole_quotient(const Rules& rules, WholeBits bits, Precise real, Whole divisor,
                           Precise roundings);

/// sum, norm1, sumsq, and the mean of 64-bit integers.
class WholeSumTally {
 public:
  using Value = Whole;
  void add(const Rules& rules, std::span<const Whole> row, const Place* places);
  void merge(const Rules& rules, const WholeSumTally& other);
  [[nodiscard]] Expectation result(const Rules& rules, std::int64_t count) const;

 private:
  /// Only squares can make it wrap.
  WholeBits sum_ = 0;
  CompensatedSum squares_;
};

/// prod and prod_nonzero.
class WholeProductTally {
 public:
  using Value = Whole;
  void add(const Rules& rules, std::span<const Whole> row, const Place* places);
  void merge(const Rules& rules, const WholeProductTally& other);
  [[nodiscard]] Expectation result(const Rules& rules, std::int64_t count) const;

 private:
  WholeBits wrapped_ = 1;
  /// Without the zeros.
  Precise real_ = 1;
  bool zero_ = false;
};

}  // namespace dynreduce::reference

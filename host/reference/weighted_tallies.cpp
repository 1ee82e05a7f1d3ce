#include "weighted_tallies.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats.hpp"
#include "whole_tallies.hpp"

namespace dynreduce::reference {
namespace {

/// For a quotient whose divisor may be zero, as far as the rules can tell.
Expectation any_quotient(Precise best) {
  return {.best = static_cast<double>(best), .low = -infinity, .high = infinity, .or_nan = true};
}

}  // namespace

void WeightedSumTally::Terms::add(Precise term) {
  if (!std::isfinite(term)) {
    special += static_cast<double>(term);
    return;
  }
  sum.add(term);
  magnitudes += std::abs(term);
  largest = std::max(largest, std::abs(term));
  ++count;
}

void WeightedSumTally::Terms::merge(const Terms& other) {
  sum.add(other.sum.value());
  magnitudes += other.magnitudes;
  largest = std::max(largest, other.largest);
  count += other.count;
  special += other.special;
}

Precise WeightedSumTally::Terms::allowed_error(const Rules& rules) const {
  return rules.precision.sum_error * magnitudes +
         (rules.reproducible ? count * largest * rules.binning_error : 0);
}

void WeightedSumTally::WholeTerms::add(Whole value, Whole weight) {
  const auto size_of_whole = [](Whole x) { return static_cast<WholeBits>(x < 0 ? -x : x); };
  const WholeBits size = size_of_whole(value) * size_of_whole(weight);
  const Whole sign = (value < 0) == (weight < 0) ? 1 : -1;
  high += sign * static_cast<std::uint64_t>(size >> 64);
  low += sign * static_cast<std::uint64_t>(size);
}

void WeightedSumTally::WholeTerms::merge(const WholeTerms& other) {
  high += other.high;
  low += other.low;
}

WholeBits WeightedSumTally::WholeTerms::low_bits() const {
  return (static_cast<WholeBits>(high) << 64) + static_cast<WholeBits>(low);
}

Precise WeightedSumTally::WholeTerms::value() const {
  return static_cast<Precise>(high + (low >> 64)) * 0x1p64L + static_cast<std::uint64_t>(low);
}

void WeightedSumTally::add(const Rules& rules, std::span<const Pair> row) {
  for (const auto& [value, weight] : row) {
    if (rules.on_wholes) {
      whole_products_.add(static_cast<Whole>(value), static_cast<Whole>(weight));
      whole_weights_ += static_cast<Whole>(weight);
    } else {
      products_.add(value * weight);
      if (rules.op == Op::mean) weights_.add(weight);
    }
  }
}

void WeightedSumTally::merge(const WeightedSumTally& other) {
  products_.merge(other.products_);
  weights_.merge(other.weights_);
  whole_products_.merge(other.whole_products_);
  whole_weights_ += other.whole_weights_;
}

Expectation WeightedSumTally::result(const Rules& rules) const {
  if (rules.on_wholes) {
    const WholeBits bits = whole_products_.low_bits();
    const Precise real = whole_products_.value();
    return rules.op == Op::mean ? whole_quotient(rules, bits, real, whole_weights_, 6)
                                : whole_result(rules, bits, real, 4);
  }
  if (rules.op == Op::mean) return mean(rules);
  const Precise sum = products_.sum.value();
  if (products_.special != 0) return Expectation::exactly(products_.special);
  const Precise error = products_.allowed_error(rules);
  return rules.between(sum - error, sum, sum + error);
}

Expectation WeightedSumTally::mean(const Rules& rules) const {
  if (weights_.special != 0 || weights_.magnitudes == 0 || std::isnan(products_.special)) {
    return Expectation::exactly(not_a_number);
  }
  const Precise above = products_.sum.value();
  const Precise below = weights_.sum.value();
  const Precise below_error = weights_.allowed_error(rules);
  if (std::abs(below) <= below_error) return any_quotient(above / below);
  if (products_.special != 0)
    return Expectation::exactly(below < 0 ? -products_.special : products_.special);
  const Precise error = products_.allowed_error(rules);
  const auto [low, high] = std::minmax(
      {(above - error) / (below - below_error), (above - error) / (below + below_error),
       (above + error) / (below - below_error), (above + error) / (below + below_error)});
  return rules.between(low, above / below, high);
}

void WeightedSpreadTally::add(const Rules& /*rules*/, std::span<const Pair> row) {
  for (const Pair& pair : row) {
    WeightedSpreadTally one;
    one.undefined_ = !std::isfinite(pair.value) || !std::isfinite(pair.weight) || pair.weight < 0;
    one.weight_ = pair.weight;
    one.heaviest_ = pair;
    merge(one);
  }
}

void WeightedSpreadTally::merge(const WeightedSpreadTally& other) {
  undefined_ |= other.undefined_;
  if (undefined_ || other.weight_ == 0) return;
  WeightedSpreadTally lighter = other;
  if (lighter.heaviest_.weight > heaviest_.weight) std::swap(lighter, *this);
  const Precise gap = (lighter.heaviest_.value - heaviest_.value) + (lighter.mean_ - mean_);
  const Precise share = lighter.weight_ / (weight_ + lighter.weight_);
  squared_deviations_ += lighter.squared_deviations_ + gap * gap * weight_ * share;
  mean_ += gap * share;
  weight_ += lighter.weight_;
}

Expectation WeightedSpreadTally::result(const Rules& rules) const {
  const Precision& precision = rules.precision;
  const Precise divisor = weight_ - rules.correction;
  const Precise divisor_error = precision.sum_error * weight_;
  if (undefined_ || weight_ == 0 || divisor < -divisor_error)
    return Expectation::exactly(not_a_number);
  const Precise squares = squared_deviations_;
  if (divisor <= divisor_error) return any_quotient(squares / divisor);
  if (squares == 0) return Expectation::exactly(0);
  const Precise offset = std::min<Precise>(std::abs(heaviest_.value + mean_),
                                           holds_wholes(rules.value) ? 0x1p11 : infinity);
  const Precise conditioning = offset / std::sqrt(squares / weight_);
  const Precise error = squares * (precision.sum_error + precision.mean_sensitivity * conditioning);
  const Precise low = std::max<Precise>(squares - error, 0) / (divisor + divisor_error);
  const Precise high = (squares + error) / (divisor - divisor_error);
  return rules.op == Op::var ? rules.between(low, squares / divisor, high)
                             : root_of(rules, low, squares / divisor, high);
}

}  // namespace dynreduce::reference

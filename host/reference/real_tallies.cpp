#include "real_tallies.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dynreduce::reference {
namespace {

/// The roundings allowed to a logarithm or a square root, which libraries do not round exactly.
constexpr double function_roundings = 4;

bool sums_squares(Op op) { return op == Op::sumsq || op == Op::norm2 || op == Op::rms; }

bool is_power_of_two(double value) { return (std::bit_cast<std::uint64_t>(value) << 12) == 0; }

Expectation logarithm_of(const Rules& rules, Precise low, Precise best, Precise high) {
  const double slack = function_roundings * rules.precision.rounding;
  const auto moved = [](Precise sum, double share) {
    const auto value = static_cast<double>(std::log(sum));
    return value * (value < 0 ? 1 - share : 1 + share);
  };
  return {.best = moved(best, 0),
          .low = moved(high < 0 ? low : std::max<Precise>(low, 0), -slack),
          .high = moved(high, slack),
          .or_nan = low < 0};
}

/// The double's function is several times quicker, and serves until it would underflow.
Precise exponential(double x) { return x > -700 ? Precise{std::exp(x)} : std::exp(Precise{x}); }

}  // namespace

Expectation root_of(const Rules& rules, Precise low, Precise best, Precise high) {
  const Precise slack = function_roundings * rules.precision.rounding;
  return rules.between(std::sqrt(std::max<Precise>(low, 0)) * (1 - slack), std::sqrt(best),
                       std::sqrt(high) * (1 + slack));
}

void SumTally::add(const Rules& rules, std::span<const double> row, const Place* /*places*/) {
  const bool squares = sums_squares(rules.op);
  const bool is_signed = !squares && rules.op != Op::norm1;
  Precise sum = 0;
  Precise magnitudes = 0;
  double largest = largest_;
  for (const double element : row) {
    if (std::isinf(element)) {
      (element < 0 && is_signed ? minus_infinity_ : plus_infinity_) = true;
      continue;
    }
    const Precise term = element;
    sum += term;
    magnitudes += squares ? term * term : std::abs(term);
    largest = std::max(largest, std::abs(element));
  }
  sum_.add(is_signed ? sum : magnitudes);
  magnitudes_ += magnitudes;
  largest_ = largest;
}

void SumTally::merge(const Rules& /*rules*/, const SumTally& other) {
  sum_.add(other.sum_.value());
  magnitudes_ += other.magnitudes_;
  largest_ = std::max(largest_, other.largest_);
  plus_infinity_ |= other.plus_infinity_;
  minus_infinity_ |= other.minus_infinity_;
}

Precise SumTally::allowed_error(const Rules& rules, std::int64_t count) const {
  Precise error = rules.precision.sum_error * magnitudes_;
  if (rules.reproducible) {
    const Precise largest = largest_;
    error += count * largest * (sums_squares(rules.op) ? largest : 1) * rules.binning_error;
  }
  return error;
}

Expectation SumTally::result(const Rules& rules, std::int64_t count) const {
  const bool averages = rules.op == Op::mean || rules.op == Op::rms;
  if (averages && count == 0) return Expectation::exactly(not_a_number);
  if (plus_infinity_ || minus_infinity_) {
    const double sum = (plus_infinity_ ? infinity : 0) - (minus_infinity_ ? infinity : 0);
    return Expectation::exactly(rules.op == Op::logsum ? std::log(sum) : sum);
  }
  const Precise sum = sum_.value();
  const Precise error = allowed_error(rules, count);
  const Precise low = sums_squares(rules.op) ? std::max<Precise>(sum - error, 0) : sum - error;
  if (rules.op == Op::logsum) return logarithm_of(rules, low, sum, sum + error);
  const Precise divisor = averages ? count : 1;
  if (rules.op == Op::norm2 || rules.op == Op::rms)
    return root_of(rules, low / divisor, sum / divisor, (sum + error) / divisor);
  return rules.between(low / divisor, sum / divisor, (sum + error) / divisor);
}

void ProductTally::normalise() {
  int exponent = 0;
  fraction_ = std::frexp(fraction_, &exponent);
  exponent_ += exponent;
}

void ProductTally::add(const Rules& rules, std::span<const double> row, const Place* /*places*/) {
  for (const double element : row) {
    if (element == 0) {
      zero_ |= rules.op == Op::prod;
    } else if (std::isinf(element)) {
      infinite_ = true;
      if (element < 0) fraction_ = -fraction_;
    } else {
      fraction_ *= element;
      roundings_ += is_power_of_two(element) ? 0 : 1;
      if (std::abs(fraction_) > 0x1p4000L || std::abs(fraction_) < 0x1p-4000L) normalise();
    }
  }
}

void ProductTally::merge(const Rules& /*rules*/, const ProductTally& other) {
  fraction_ *= other.fraction_;
  exponent_ += other.exponent_;
  roundings_ += other.roundings_;
  zero_ |= other.zero_;
  infinite_ |= other.infinite_;
  normalise();
}

Expectation ProductTally::result(const Rules& rules, std::int64_t /*count*/) const {
  if (zero_) return Expectation::exactly(infinite_ ? not_a_number : 0);
  if (infinite_) return Expectation::exactly(fraction_ < 0 ? -infinity : infinity);
  const auto exponent = static_cast<int>(std::clamp<std::int64_t>(exponent_, -8000, 8000));
  const Precise product = exponent == 0 ? fraction_ : std::ldexp(fraction_, exponent);
  const double drift = static_cast<double>(roundings_) * rules.precision.rounding;
  // Both bound (1 + rounding)^roundings.
  const Precise growth = drift < 0.01 ? 1 / (1 - Precise{drift}) : std::exp(std::min(drift, 700.0));
  const auto [low, high] = std::minmax({product / growth, product * growth});
  return rules.between(low, product, high);
}

template <class Number>
void SpreadTally<Number>::add(const Rules& rules, std::span<const Number> row,
                              const Place* /*places*/) {
  infinite_ |=
      std::ranges::any_of(row, [](Number x) { return std::isinf(static_cast<double>(x)); });
  if (row.empty() || infinite_) return;
  SpreadTally part;
  part.count_ = row.size();
  part.origin_ = row[0];
  const Precise origin = row[0];
  Precise sum = 0;
  for (const Precise element : row) sum += element - origin;
  const Precise mean = sum / part.count_;
  Precise squares = 0;
  for (const Precise element : row)
    squares += (element - origin - mean) * (element - origin - mean);
  part.mean_ = mean;
  part.squared_deviations_.add(squares);
  merge(rules, part);
}

template <class Number>
void SpreadTally<Number>::merge(const Rules& /*rules*/, const SpreadTally& other) {
  infinite_ |= other.infinite_;
  if (other.count_ == 0) return;
  if (count_ == 0) origin_ = other.origin_;
  const Precise gap = (other.origin_ - origin_) + (other.mean_ - mean_);
  const Precise share = other.count_ / (count_ + other.count_);
  squared_deviations_.add(other.squared_deviations_.value() + gap * gap * count_ * share);
  mean_ += gap * share;
  count_ += other.count_;
}

template <class Number>
Expectation SpreadTally<Number>::result(const Rules& rules, std::int64_t count) const {
  const Precise divisor = count - Precise{rules.correction};
  if (infinite_ || count == 0 || divisor <= 0) return Expectation::exactly(not_a_number);
  const Precision& precision = rules.precision;
  const Precise squares = squared_deviations_.value();
  if (squares == 0) return Expectation::exactly(0);
  // Integers are not rounded, so only the bits of their mean that a double lacks may cost digits.
  const Precise offset =
      std::min<Precise>(std::abs(origin_ + mean_), rules.on_wholes ? 0x1p11 : infinity);
  const Precise conditioning = offset / std::sqrt(squares / count_);
  const Precise error = squares * (precision.sum_error + precision.mean_sensitivity * conditioning);
  const Precise low = std::max<Precise>(squares - error, 0) / divisor;
  const Precise high = (squares + error) / divisor;
  return rules.op == Op::var ? rules.between(low, squares / divisor, high)
                             : root_of(rules, low, squares / divisor, high);
}

template class SpreadTally<double>;
template class SpreadTally<Whole>;

void LogSumExpTally::add(const Rules& rules, std::span<const double> row, const Place* /*places*/) {
  if (row.empty()) return;
  const double* const largest = &*std::ranges::max_element(row);
  Precise others = 0;
  for (const double& element : row)
    others += &element == largest ? 0 : exponential(element - *largest);
  LogSumExpTally part;
  part.largest_ = *largest;
  part.others_.add(others);
  merge(rules, part);
}

void LogSumExpTally::merge(const Rules& /*rules*/, const LogSumExpTally& other) {
  LogSumExpTally lower = other;
  if (lower.largest_ > largest_) std::swap(lower, *this);
  if (std::isinf(largest_) || std::isinf(lower.largest_)) return;
  others_.add((1 + lower.others_.value()) * std::exp(Precise{lower.largest_} - largest_));
}

Expectation LogSumExpTally::result(const Rules& rules, std::int64_t /*count*/) const {
  if (std::isinf(largest_)) return Expectation::exactly(largest_);
  const Precise excess = std::log1p(others_.value());
  const Precise error = rules.precision.sum_error * (std::abs(largest_) + excess);
  const Precise best = largest_ + excess;
  return rules.between(best - error, best, best + error);
}

}  // namespace dynreduce::reference

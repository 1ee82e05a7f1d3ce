#include "real_tallies.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dynreduce::reference {
namespace {

/// The roundings allowed to a logarithm or a square root, which libraries do not round exactly.
constexpr double function_roundings = 4;

bool sums_squares(Op op) { return op == Op::sumsq || op == Op::norm2; }

bool is_power_of_two(double value) { return (std::bit_cast<std::uint64_t>(value) << 12) == 0; }

Expectation root_of(const Rules& rules, Precise low, Precise best, Precise high) {
  const Precise slack = function_roundings * rules.precision.rounding;
  return rules.between(std::sqrt(std::max<Precise>(low, 0)) * (1 - slack), std::sqrt(best),
                       std::sqrt(high) * (1 + slack));
}

Expectation logarithm_of(const Rules& rules, const Expectation& sum) {
  const double slack = function_roundings * rules.precision.rounding;
  const auto moved = [](double value, double share) {
    return value * (value < 0 ? 1 - share : 1 + share);
  };
  return {.best = std::log(sum.best),
          .low = moved(std::log(sum.high < 0 ? sum.low : std::max(sum.low, 0.0)), -slack),
          .high = moved(std::log(sum.high), slack),
          .or_plus_infinity = sum.or_plus_infinity,
          .or_nan = sum.or_nan || sum.or_minus_infinity || sum.low < 0};
}

}  // namespace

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
  // Each square may underflow, which only norm2 promises to avoid.
  if (rules.op == Op::sumsq && largest_ > 0) {
    error += count * Precise{rules.precision.smallest_normal} * rules.precision.rounding;
  }
  return error;
}

Expectation SumTally::sum_times(const Rules& rules, std::int64_t count, Precise factor) const {
  const Precise sum = sum_.value();
  const Precise error = allowed_error(rules, count);
  const Precise largest = rules.precision.largest;
  const bool may_rise = plus_infinity_ || (magnitudes_ + sum) / 2 + error > largest;
  const bool may_fall = minus_infinity_ || (magnitudes_ - sum) / 2 + error > largest;

  Expectation expected;
  if (plus_infinity_ || minus_infinity_) {
    expected =
        Expectation::exactly((plus_infinity_ ? infinity : 0) - (minus_infinity_ ? infinity : 0));
  } else {
    // The bins of reproducible mode may hold more than the accumulator would.
    const bool overflows = std::abs(sum) - error > largest && !rules.reproducible;
    const Precise low = sums_squares(rules.op) ? std::max<Precise>(sum - error, 0) : sum - error;
    expected = overflows ? Expectation::exactly(sum < 0 ? -infinity : infinity)
                         : rules.between(low * factor, sum * factor, (sum + error) * factor);
    expected.or_plus_infinity = may_rise;
    expected.or_minus_infinity = may_fall;
  }
  expected.or_nan = may_rise && may_fall;
  return expected;
}

Expectation SumTally::result(const Rules& rules, std::int64_t count) const {
  if (rules.op == Op::norm2) {
    if (plus_infinity_) return Expectation::exactly(infinity);
    const Precise error = allowed_error(rules, count);
    return root_of(rules, sum_.value() - error, sum_.value(), sum_.value() + error);
  }
  if (rules.op == Op::mean && count == 0) return Expectation::exactly(not_a_number);
  const Expectation sum = sum_times(rules, count, rules.op == Op::mean ? 1.0L / count : 1);
  return rules.op == Op::logsum ? logarithm_of(rules, sum) : sum;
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

void SpreadTally::add(const Rules& rules, std::span<const double> row, const Place* /*places*/) {
  infinite_ |= std::ranges::any_of(row, [](double element) { return std::isinf(element); });
  if (row.empty() || infinite_) return;
  SpreadTally part;
  part.count_ = row.size();
  part.origin_ = row[0];
  const Precise origin = row[0];
  Precise sum = 0;
  for (const double element : row) sum += element - origin;
  const Precise mean = sum / part.count_;
  Precise squares = 0;
  for (const double element : row) squares += (element - origin - mean) * (element - origin - mean);
  part.mean_ = mean;
  part.squared_deviations_.add(squares);
  merge(rules, part);
}

void SpreadTally::merge(const Rules& /*rules*/, const SpreadTally& other) {
  infinite_ |= other.infinite_;
  if (other.count_ == 0) return;
  if (count_ == 0) origin_ = other.origin_;
  const Precise gap = (Precise{other.origin_} - origin_) + (other.mean_ - mean_);
  const Precise share = other.count_ / (count_ + other.count_);
  squared_deviations_.add(other.squared_deviations_.value() + gap * gap * count_ * share);
  mean_ += gap * share;
  count_ += other.count_;
}

Expectation SpreadTally::result(const Rules& rules, std::int64_t count) const {
  const Precise divisor = count - Precise{rules.correction};
  if (infinite_ || count == 0 || divisor <= 0) return Expectation::exactly(not_a_number);
  const Precision& precision = rules.precision;
  const Precise squares = squared_deviations_.value();
  if (squares == 0) return Expectation::exactly(0);
  const Precise conditioning = std::abs(origin_ + mean_) / std::sqrt(squares / count_);
  // Each square may underflow, and so may each join of two parts.
  const Precise underflow = 2 * count_ * precision.smallest_normal * precision.rounding;
  const Precise error =
      squares * (precision.sum_error + precision.mean_sensitivity * conditioning) + underflow;
  if (squares - error > precision.largest) return Expectation::exactly(infinity);

  const Precise low = std::max<Precise>(squares - error, 0) / divisor;
  const Precise high = (squares + error) / divisor;
  Expectation expected = rules.op == Op::var ? rules.between(low, squares / divisor, high)
                                             : root_of(rules, low, squares / divisor, high);
  expected.or_plus_infinity = std::max(squares + error, high) > precision.largest;
  return expected;
}

void LogSumExpTally::raise_to(double largest) {
  if (largest <= largest_) return;
  const Precise rescaled = std::isinf(largest_) ? 0 : sum_.value() * std::exp(largest_ - largest);
  sum_ = {};
  sum_.add(rescaled);
  largest_ = largest;
}

void LogSumExpTally::add(const Rules& /*rules*/, std::span<const double> row,
                         const Place* /*places*/) {
  if (!row.empty()) raise_to(std::ranges::max(row));
  if (std::isinf(largest_)) return;
  Precise sum = 0;
  for (const double element : row) sum += std::exp(element - largest_);
  sum_.add(sum);
}

void LogSumExpTally::merge(const Rules& /*rules*/, const LogSumExpTally& other) {
  raise_to(other.largest_);
  if (!std::isinf(largest_)) sum_.add(other.sum_.value() * std::exp(other.largest_ - largest_));
}

Expectation LogSumExpTally::result(const Rules& rules, std::int64_t /*count*/) const {
  if (std::isinf(largest_)) return Expectation::exactly(largest_);
  const Precise logarithm = std::log(static_cast<double>(sum_.value()));
  // The sum's relative error is its logarithm's absolute error.
  const Precise error = rules.precision.sum_error + function_roundings * rules.precision.rounding *
                                                        (std::abs(largest_) + logarithm);
  const Precise best = largest_ + logarithm;
  const Precise limit = rules.precision.largest;
  return rules.between(std::max(best - error, -limit), best, std::min(best + error, limit));
}

}  // namespace dynreduce::reference

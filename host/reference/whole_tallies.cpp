#include "whole_tallies.hpp"

#include <algorithm>
#include <cmath>

#include "formats.hpp"

namespace dynreduce::reference {
namespace {

Expectation within_roundings(const Rules& rules, Precise best, Precise roundings) {
  const Precise slack = roundings * rules.precision.rounding;
  const auto [low, high] = std::minmax({best * (1 - slack), best * (1 + slack)});
  return rules.between(low, best, high);
}

}  // namespace

Expectation whole_quotient(const Rules& rules, WholeBits bits, Precise real, Whole divisor,
                           Precise roundings) {
  const Precise best = real / static_cast<Precise>(divisor);
  if (divisor == 0) return Expectation::exactly(static_cast<double>(best));
  Expectation expected = within_roundings(rules, best, roundings);
  if (std::abs(best) > 0x1p66) return expected;
  // The rest works on magnitudes. What a guess just below leaves over fits, even if the dividend
  // does not.
  const auto size = static_cast<WholeBits>(divisor < 0 ? -divisor : divisor);
  auto quotient = static_cast<WholeBits>(std::max<Precise>(std::abs(best) - 64, 0));
  const WholeBits left = (real < 0 ? 0 - bits : bits) - quotient * size;
  quotient += left / size;
  const WholeBits twice_left = 2 * (left % size);
  if (rules.rounds_to_nearest && (twice_left > size || (twice_left == size && quotient % 2 != 0)))
    ++quotient;
  expected.whole_part = static_cast<Whole>(best < 0 ? 0 - quotient : quotient);
  return expected;
}

Expectation whole_result(const Rules& rules, WholeBits bits, Precise real, Precise roundings) {
  const Type wrapping = as_real(rules.input, -1) == 0 ? Type::u64 : Type::i64;
  const auto low = static_cast<std::uint64_t>(bits);
  if (rules.output == wrapping) return Expectation::whole_number(load_whole(wrapping, &low));
  const auto whole = static_cast<Whole>(bits);
  if (std::abs(real) < 0x1p100 && whole >= -(Whole{1} << 63) && whole < Whole{1} << 64) {
    return Expectation::whole_number(whole);
  }
  // No integer type holds it, and floats get it by way of a double.
  return within_roundings(rules, real, roundings);
}

void WholeSumTally::add(const Rules& rules, std::span<const Whole> row, const Place* /*places*/) {
  for (const Whole x : row) {
    const auto size = static_cast<std::uint64_t>(x < 0 ? -x : x);
    if (rules.op == Op::sumsq) {
      sum_ += WholeBits{size} * size;
      squares_.add(static_cast<Precise>(size) * size);
    } else {
      sum_ += rules.op == Op::norm1 ? size : static_cast<WholeBits>(x);
    }
  }
}

void WholeSumTally::merge(const Rules& /*rules*/, const WholeSumTally& other) {
  sum_ += other.sum_;
  squares_.add(other.squares_.value());
}

Expectation WholeSumTally::result(const Rules& rules, std::int64_t count) const {
  const auto sum = static_cast<Whole>(sum_);
  if (rules.op == Op::mean) return whole_quotient(rules, sum_, static_cast<Precise>(sum), count, 4);
  return whole_result(rules, sum_, rules.op == Op::sumsq ? squares_.value() : sum, 4);
}

void WholeProductTally::add(const Rules& rules, std::span<const Whole> row,
                            const Place* /*places*/) {
  for (const Whole x : row) {
    zero_ |= x == 0 && rules.op == Op::prod;
    if (x == 0) continue;
    wrapped_ *= static_cast<WholeBits>(x);
    real_ *= static_cast<Precise>(x);
  }
}

void WholeProductTally::merge(const Rules& /*rules*/, const WholeProductTally& other) {
  wrapped_ *= other.wrapped_;
  real_ *= other.real_;
  zero_ |= other.zero_;
}

Expectation WholeProductTally::result(const Rules& rules, std::int64_t /*count*/) const {
  if (zero_) return Expectation::whole_number(0);
  // A factor can only cost a rounding if it adds more than a bit to the product.
  return whole_result(rules, wrapped_, real_, std::min<Precise>(std::log2(std::abs(real_)), 1024));
}

}  // namespace dynreduce::reference

#include "judge.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "formats.hpp"

namespace dynreduce::reference {
namespace {

bool is_whole_scale(double scale) { return std::abs(scale) < 0x1p63 && scale == std::trunc(scale); }

double difference_of(double expected, double actual) {
  if (expected == actual || (std::isnan(expected) && std::isnan(actual))) return 0;
  const double difference = std::abs(expected - actual);
  return std::isnan(difference) ? infinity : difference;
}

/// Whether it is within the type's largest number, and not just rounded down to that.
bool fits(Type type, double result) {
  const double room = type == Type::f16 ? 0x1p-12 : type == Type::bf16 ? 0x1p-9 : 0;
  return std::isfinite(as_real(type, result * (1 + room)));
}

bool comes_first(std::int64_t position, const std::optional<Mismatch>& held) {
  return !held || position < held->position;
}

void keep_first(std::optional<Mismatch>& held, const std::optional<Mismatch>& other) {
  if (other && comes_first(other->position, held)) held = other;
}

}  // namespace

Judge::Judge(Operation operation, const Rules& rules, const Outcome& outcome)
    : outcome_(outcome),
      type_(rules.output),
      operation_(std::move(operation)),
      whole_output_(holds_wholes(type_)),
      scaled_((outcome.alpha != 1 || outcome.beta != 0) && operation_.op != Op::argmin &&
              operation_.op != Op::argmax),
      holds_elements_(!whole_output_ && (type_ == rules.input || type_ == rules.precision.type)) {}

double Judge::rounded(double result) const {
  const bool rounds = operation_.round_to_nearest && whole_output_ && type_ != Type::boolean;
  return rounds ? std::nearbyint(result) : result;
}

double Judge::earlier_real(std::int64_t offset) const {
  return outcome_.beta == 0 ? 0 : load_real(type_, outcome_.earlier_values, offset);
}

bool Judge::allows(double low, double high, std::int64_t offset) const {
  if (type_ == Type::boolean) {
    const auto byte = element_at<std::uint8_t>(outcome_.values, offset);
    return byte == 0 ? low <= 0 && high >= 0 : byte == 1 && (low != 0 || high != 0);
  }
  if (whole_output_) {
    const Whole actual = load_whole(type_, outcome_.values, offset);
    return as_whole(type_, rounded(low)) <= actual && actual <= as_whole(type_, rounded(high));
  }
  const double actual = load_real(type_, outcome_.values, offset);
  if (std::isnan(low)) return std::isnan(actual);
  if (low <= actual && actual <= high) return true;
  return as_real(type_, low) <= actual && actual <= as_real(type_, high);
}

bool Judge::allows_scaled(double low, double high, std::int64_t offset) const {
  if (!scaled_ || std::isnan(low)) return allows(low, high, offset);
  const double alpha = outcome_.alpha;
  const double beta = outcome_.beta;
  const double earlier = earlier_real(offset);
  double least = infinity;
  double most = -infinity;
  for (const double end : {low, std::clamp(0.0, low, high), high}) {
    // A compiler may fuse either product with the sum.
    for (const double result : {alpha * end + beta * earlier, std::fma(alpha, end, beta * earlier),
                                std::fma(beta, earlier, alpha * end)}) {
      if (std::isnan(result) && allows(result, result, offset)) return true;
      least = std::fmin(least, result);
      most = std::fmax(most, result);
    }
  }
  return least <= most && allows(least, most, offset);
}

Judge::Ruling Judge::rule_on_real(const Expectation& expected, std::int64_t offset) const {
  if (expected.whole_part && whole_output_ && type_ != Type::boolean && !scaled_) {
    return rule_on_whole(*expected.whole_part, offset);
  }
  Ruling ruling;
  ruling.allowed = allows_scaled(expected.low, expected.high, offset) ||
                   (expected.or_nan && allows(not_a_number, not_a_number, offset));
  // However near the end of the range a result lies, if it fits it is not infinite.
  if (holds_elements_ && !scaled_ && fits(type_, expected.best) && !expected.or_nan) {
    ruling.allowed &= std::isfinite(load_real(type_, outcome_.values, offset));
  }
  if (expected.sign_of_zero_matters && expected.best == 0 && !scaled_ && !whole_output_) {
    ruling.allowed &=
        std::signbit(expected.best) == std::signbit(load_real(type_, outcome_.values, offset));
  }
  const double best = expected.best;
  store_real(type_,
             rounded(scaled_ ? outcome_.alpha * best + outcome_.beta * earlier_real(offset) : best),
             &ruling.element);
  return ruling;
}

Judge::Ruling Judge::rule_on_whole(Whole result, std::int64_t offset) const {
  Whole scaled = result;
  if (scaled_) {
    const Whole earlier =
        outcome_.beta == 0 ? 0 : load_whole(type_, outcome_.earlier_values, offset);
    const bool exact =
        whole_output_ && is_whole_scale(outcome_.alpha) && is_whole_scale(outcome_.beta) &&
        !__builtin_add_overflow(static_cast<std::int64_t>(outcome_.alpha) * result,
                                static_cast<std::int64_t>(outcome_.beta) * earlier, &scaled);
    if (!exact) return rule_on_real(Expectation::exactly(static_cast<double>(result)), offset);
  }
  Ruling ruling;
  store_whole(type_, scaled, &ruling.element);
  const Type raw = type_ == Type::boolean ? Type::u8 : type_;
  ruling.allowed =
      whole_output_ ? load_whole(raw, &ruling.element) == load_whole(raw, outcome_.values, offset)
                    : load_real(raw, &ruling.element) == load_real(raw, outcome_.values, offset);
  return ruling;
}

void Judge::check_index(std::int64_t expected, const Place& output, Verdict& verdict) const {
  const Type type = operation_.index_type;
  if (outcome_.expected_indices != nullptr) {
    store_whole(type, expected, outcome_.expected_indices, output.index);
  }
  if (load_whole(type, outcome_.indices, output.index) == expected) return;
  ++verdict.wrong_indices;
  if (comes_first(output.position, verdict.first_wrong_index)) {
    verdict.first_wrong_index = {output.position, std::to_string(expected),
                                 element_text(type, outcome_.indices, output.index)};
  }
}

void Judge::check(const Expectation& expected, const Place& output, Verdict& verdict) const {
  if (operation_.indices) check_index(expected.index, output, verdict);
  const Ruling ruling = expected.whole ? rule_on_whole(*expected.whole, output.value)
                                       : rule_on_real(expected, output.value);
  if (outcome_.expected_values != nullptr) {
    const auto bytes = static_cast<std::int64_t>(size_of(type_));
    std::memcpy(static_cast<char*>(outcome_.expected_values) + output.value * bytes,
                &ruling.element, bytes);
  }

  const double wanted = load_real(type_, &ruling.element);
  const double actual = load_real(type_, outcome_.values, output.value);
  const double difference = difference_of(wanted, actual);
  verdict.total_difference += difference;
  if (difference > verdict.largest_difference) {
    verdict.largest_difference = difference;
    verdict.expected_at_largest = wanted;
    verdict.actual_at_largest = actual;
  }
  if (ruling.allowed) return;
  ++verdict.wrong_values;
  if (comes_first(output.position, verdict.first_wrong_value)) {
    verdict.first_wrong_value = {output.position, element_text(type_, &ruling.element),
                                 element_text(type_, outcome_.values, output.value)};
  }
}

void add_verdict(Verdict& total, const Verdict& part) {
  total.total_difference += part.total_difference;
  if (part.largest_difference > total.largest_difference) {
    total.largest_difference = part.largest_difference;
    total.expected_at_largest = part.expected_at_largest;
    total.actual_at_largest = part.actual_at_largest;
  }
  total.wrong_values += part.wrong_values;
  total.wrong_indices += part.wrong_indices;
  keep_first(total.first_wrong_value, part.first_wrong_value);
  keep_first(total.first_wrong_index, part.first_wrong_index);
}

}  // namespace dynreduce::reference

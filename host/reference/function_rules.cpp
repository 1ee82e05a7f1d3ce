#include "function_rules.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "formats.hpp"
#include "real_tallies.hpp"

namespace dynreduce::reference {
namespace {

/// The double's function is several times quicker, and serves until it would underflow.
Precise precise_exponential(Precise x) {
  const auto rounded = static_cast<double>(x);
  return x > -700 ? std::exp(rounded) * (1 + (x - rounded)) : std::exp(x);
}

/// softmax, log_softmax and cross_entropy.
class SoftmaxRule final : public BuiltInRule {
 public:
  SoftmaxRule(const Transform& transform, const Rules& rules)
      : BuiltInRule(rules), function_(transform.function), ignored_(transform.ignore_index) {}

  void study(Row& row) override {
    if (function_ == Function::cross_entropy) target_ = row.value_of(1);
    largest_ = -infinity;
    at_target_ = not_a_number;
    std::int64_t winner = -1;
    row.each_element([&](const RowElement& element) {
      const Precise x = element.values[0];
      if (element.position == target_) at_target_ = x;
      if (!element.present || !(x > largest_ || std::isnan(x))) return;
      largest_ = x;
      winner = element.position;
    });
    if (!std::isfinite(largest_)) return;
    CompensatedSum others;
    row.each_element([&](const RowElement& element) {
      if (element.present && element.position != winner) {
        others.add(precise_exponential(element.values[0] - largest_));
      }
    });
    others_ = others.value();
    excess_ = std::log1p(others_);
  }

  [[nodiscard]] Expectation result(const RowElement& element) const override {
    const bool takes_logarithm = function_ == Function::log_softmax;
    if (!element.present) return Expectation::exactly(takes_logarithm ? -infinity : 0);
    if (takes_logarithm) return logarithm_of_share(element.values[0], 1);
    if (!std::isfinite(largest_)) return Expectation::exactly(not_a_number);
    const Precise gap = largest_ - element.values[0];
    if (std::isinf(gap)) return Expectation::exactly(0);
    const Precise share = precise_exponential(-gap) / (1 + others_);
    const Precise error = share * accuracy() * (2 + gap / 32) + underflow();
    return rules().between(std::max<Precise>(share - error, 0), share, share + error);
  }

  [[nodiscard]] Expectation statistic(std::size_t number) const override {
    if (function_ == Function::cross_entropy && number == 0) {
      const bool is_ignored = target_ == static_cast<double>(ignored_);
      return is_ignored ? Expectation::exactly(0) : logarithm_of_share(at_target_, -1);
    }
    if (!std::isfinite(largest_)) return around(largest_, 0);
    return around(largest_ + excess_, accuracy() * (std::abs(largest_) + excess_));
  }

 private:
  [[nodiscard]] Expectation logarithm_of_share(Precise x, int sign) const {
    if (!std::isfinite(largest_)) return Expectation::exactly(not_a_number);
    const Precise logarithm = (x - largest_) - excess_;
    return around(sign * logarithm, -4 * accuracy() * logarithm + underflow());
  }

  Function function_;
  std::int64_t ignored_;
  Precise target_ = -1;
  Precise at_target_ = 0;
  /// NaN if any element is.
  Precise largest_ = 0;
  /// Of exp(x - largest), over all elements but one of the largest.
  Precise others_ = 0;
  Precise excess_ = 0;
};

/// rms_norm is layer_norm about a mean of 0, with a rule of its own for the error.
class NormRule final : public BuiltInRule {
 public:
  NormRule(const Problem& problem, const Transform& transform, const Rules& rules)
      : BuiltInRule(rules),
        centres_(transform.function == Function::layer_norm),
        has_long_integers_(holds_wholes(problem.type) && size_of(problem.type) == 8),
        eps_(transform.eps.value_or(centres_ ? 1e-5 : 1e-6)),
        weight_(array_named(problem, "weight")),
        bias_(array_named(problem, "bias")) {}

  void study(Row& row) override {
    const auto count = static_cast<Precise>(row.length());
    if (centres_) find_mean(row, count);
    CompensatedSum squares;
    bool is_infinite = false;
    row.each_element([&](const RowElement& element) {
      const Precise deviation = deviation_of(element);
      is_infinite |= std::isinf(deviation);
      if (!std::isinf(deviation)) squares.add(deviation * deviation);
    });
    spread_ = squares.value() / count + (is_infinite ? infinity : 0);
    root_ = std::sqrt(spread_ + eps_);
    const Precise offset =
        std::min<Precise>(std::abs(origin_ + mean_), has_long_integers_ ? 2048 : infinity);
    conditioning_ = centres_ && spread_ > 0 ? offset / std::sqrt(spread_) / 20 : 0;
    floor_ = centres_ ? std::sqrt(spread_) / root_ : 0;
  }

  [[nodiscard]] Expectation result(const RowElement& element) const override {
    const Precise normal = deviation_of(element) / root_;
    if (std::isnan(normal)) return Expectation::exactly(not_a_number);
    Precise error = accuracy() * (2 + conditioning_) * (std::abs(normal) + floor_) + underflow();
    if (centres_ && spread_ == 0) error = 0;
    const Precise weight = weight_ == 0 ? 1 : element.values.at(weight_);
    const Precise bias = bias_ == 0 ? 0 : element.values.at(bias_);
    const Precise best = normal * weight + bias;
    if (std::isinf(weight) && std::abs(normal) <= error && error > 0) {
      return {.best = not_a_number, .low = -infinity, .high = infinity, .or_nan = true};
    }
    const Precise rounded = (weight_ == 0 ? 0 : std::abs(normal * weight)) +
                            (bias_ == 0 || error == 0 ? 0 : std::abs(best));
    return around(best, error * std::abs(weight) + rules().precision.rounding * rounded);
  }

  [[nodiscard]] Expectation statistic(std::size_t number) const override {
    if (std::isnan(spread_)) return Expectation::exactly(not_a_number);
    if (centres_ && number == 0) return around(origin_ + mean_, accuracy() * mean_magnitude_);
    if (std::isinf(spread_)) return Expectation::exactly(0);
    const Precise error = spread_ * accuracy() * (1 + conditioning_);
    const Precise low = std::max<Precise>(spread_ - error, 0);
    if (number == 2) return rules().between(low, spread_, spread_ + error);
    return root_of(rules(), 1 / (spread_ + error + eps_), 1 / (spread_ + eps_), 1 / (low + eps_));
  }

 private:
  void find_mean(Row& row, Precise count) {
    CompensatedSum sum;
    Precise magnitudes = 0;
    bool is_first = true;
    row.each_element([&](const RowElement& element) {
      if (std::exchange(is_first, false)) origin_ = element.values[0];
      sum.add(element.values[0] - origin_);
      magnitudes += std::abs(element.values[0]);
    });
    mean_ = std::isfinite(magnitudes) ? sum.value() / count : not_a_number;
    mean_magnitude_ = magnitudes / count;
  }

  [[nodiscard]] Precise deviation_of(const RowElement& element) const {
    return (element.values[0] - origin_) - mean_;
  }

  bool centres_;
  bool has_long_integers_;
  Precise eps_;
  std::size_t weight_;
  std::size_t bias_;
  /// The mean is kept as a distance from the first element, which loses nothing to a large offset.
  Precise origin_ = 0;
  Precise mean_ = 0;
  Precise mean_magnitude_ = 0;
  /// The variance, or the mean of the squares.
  Precise spread_ = 0;
  Precise root_ = 0;
  Precise conditioning_ = 0;
  /// A value near 0 has the error of one of this size, since the mean's error remains.
  Precise floor_ = 0;
};

class QuantizeRule final : public BuiltInRule {
 public:
  using BuiltInRule::BuiltInRule;

  void study(Row& row) override {
    Precise absmax = 0;
    row.each_element([&](const RowElement& element) {
      const Precise magnitude = std::abs(element.values[0]);
      if (magnitude > absmax || std::isnan(magnitude)) absmax = magnitude;
    });
    scale_ = absmax == 0 ? 1 : static_cast<float>(absmax / largest_of(rules().output));
    if (scale_ == 0) scale_ = std::numeric_limits<float>::denorm_min();
  }

  [[nodiscard]] Expectation result(const RowElement& element) const override {
    const auto x = static_cast<double>(element.values[0]);
    const double quotient =
        rules().precision.type == Type::f32 ? static_cast<float>(x) / scale_ : x / scale_;
    if (rules().output == Type::i8) return Expectation::exactly(std::nearbyint(quotient));
    const double largest = largest_of(rules().output);
    return Expectation::exactly(std::clamp(quotient, -largest, largest));
  }

  [[nodiscard]] Expectation statistic(std::size_t /*number*/) const override {
    return Expectation::exactly(scale_);
  }

 private:
  float scale_ = 1;
};

}  // namespace

std::size_t array_named(const Problem& problem, std::string_view name) {
  const auto found = std::ranges::find(problem.operands, name, &Operand::name);
  return found == problem.operands.end() ? 0 : 1 + (found - problem.operands.begin());
}

Precision arithmetic_of(const Problem& problem) {
  std::vector<Type> types{problem.type};
  if (problem.transform.value().function != Function::cross_entropy) {
    for (const Operand& operand : problem.operands) {
      if (operand.role == Role::input) types.push_back(operand.type);
    }
  }
  const Transform& transform = problem.transform.value();
  const bool gives_doubles =
      transform.output_type == Type::f64 || transform.gradient_type == Type::f64;
  return precision_in(gives_doubles ? Type::f64 : real_for(types));
}

std::unique_ptr<FunctionRule> make_function_rule(const Problem& problem, const Rules& rules) {
  const Transform& transform = problem.transform.value();
  if (transform.function == Function::quantize) return std::make_unique<QuantizeRule>(rules);
  if (transform.function == Function::rms_norm || transform.function == Function::layer_norm) {
    return std::make_unique<NormRule>(problem, transform, rules);
  }
  return std::make_unique<SoftmaxRule>(transform, rules);
}

}  // namespace dynreduce::reference

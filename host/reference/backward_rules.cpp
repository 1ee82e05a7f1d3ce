// Each bound is a share of the sum of the magnitudes of all that the result adds up.
#include <cmath>
#include <utility>

#include "function_rules.hpp"
#include "real_tallies.hpp"

namespace dynreduce::reference {
namespace {

struct SumWithMagnitudes {
  void add(Precise term) {
    if (std::isfinite(term)) {
      finite.add(term);
      magnitudes += std::abs(term);
    } else {
      special += term;
    }
  }
  [[nodiscard]] Precise value() const { return finite.value() + special; }

  CompensatedSum finite;
  Precise special = 0;
  Precise magnitudes = 0;
};

/// It sums the gradients, and their products with the forward function's results.
class BackwardRule : public BuiltInRule {
 public:
  BackwardRule(const Problem& problem, const Rules& rules, bool is_weighted)
      : BuiltInRule(rules),
        saved_(array_named(problem, "x") + array_named(problem, "y")),
        mean_(array_named(problem, "mean")),
        rstd_(array_named(problem, "rstd")),
        weight_(is_weighted ? array_named(problem, "weight") : 0) {}

  void study(Row& row) override {
    count_ = static_cast<Precise>(row.length());
    gradients_ = products_ = {};
    row.each_element([&](const RowElement& element) {
      if (!element.present) return;
      gradients_.add(gradient_of(element));
      products_.add(gradient_of(element) * forward_result(element));
    });
  }

  /// The gradient of the weight, and of the bias.
  [[nodiscard]] Expectation statistic(std::size_t number) const override {
    const SumWithMagnitudes& sum = number == 0 ? products_ : gradients_;
    return within(sum.value(), sum.magnitudes, count_ + gradients_.magnitudes);
  }

 protected:
  [[nodiscard]] Precise gradient_of(const RowElement& element) const {
    return element.values[0] * (weight_ == 0 ? 1 : element.values.at(weight_));
  }
  [[nodiscard]] Precise rstd_of(const RowElement& element) const {
    return rstd_ == 0 ? 1 : element.values.at(rstd_);
  }
  /// Before any weight.
  [[nodiscard]] Precise forward_result(const RowElement& element) const {
    const Precise mean = mean_ == 0 ? 0 : element.values.at(mean_);
    return (element.values.at(saved_) - mean) * rstd_of(element);
  }
  /// Each product may underflow, and `gain` is what that loss is then multiplied by.
  [[nodiscard]] Expectation within(Precise best, Precise magnitudes, Precise gain) const {
    return around(best, 2 * accuracy() * magnitudes + underflow() * (1 + gain));
  }

  [[nodiscard]] bool centres() const { return mean_ != 0; }
  [[nodiscard]] Precise count() const { return count_; }
  [[nodiscard]] const SumWithMagnitudes& gradients() const { return gradients_; }
  [[nodiscard]] const SumWithMagnitudes& products() const { return products_; }

 private:
  std::size_t saved_;
  std::size_t mean_;
  std::size_t rstd_;
  std::size_t weight_;
  Precise count_ = 0;
  SumWithMagnitudes gradients_;
  SumWithMagnitudes products_;
};

class SoftmaxBackwardRule final : public BackwardRule {
 public:
  SoftmaxBackwardRule(const Problem& problem, const Rules& rules)
      : BackwardRule(problem, rules, false),
        has_logarithms_(problem.transform.value().function == Function::log_softmax_backward) {}

  [[nodiscard]] Expectation result(const RowElement& element) const override {
    if (!element.present) return Expectation::exactly(0);
    const Precise gradient = gradient_of(element);
    const Precise y = forward_result(element);
    if (!has_logarithms_) {
      return within(y * (gradient - products().value()),
                    std::abs(y) * (std::abs(gradient) + products().magnitudes),
                    std::abs(y) * count());
    }
    const Precise share = std::exp(y);
    const Precise widened = share == 0 ? 0 : share * (1 + std::abs(y) / 32);
    return within(gradient - share * gradients().value(),
                  std::abs(gradient) + widened * gradients().magnitudes, gradients().magnitudes);
  }

 private:
  bool has_logarithms_;
};

class NormBackwardRule final : public BackwardRule {
 public:
  using BackwardRule::BackwardRule;

  [[nodiscard]] Expectation result(const RowElement& element) const override {
    const Precise gradient = gradient_of(element);
    const Precise normal = forward_result(element);
    const Precise rstd = rstd_of(element);
    const Precise centring = centres() ? gradients().value() : 0;
    const Precise shared_magnitudes =
        (centres() ? gradients().magnitudes : 0) + std::abs(normal) * products().magnitudes;
    return within(rstd * (gradient - (centring + normal * products().value()) / count()),
                  std::abs(rstd) * (std::abs(gradient) + shared_magnitudes / count()),
                  std::abs(rstd) * (1 + std::abs(normal)));
  }
};

}  // namespace

std::unique_ptr<FunctionRule> make_backward_rule(const Problem& problem, const Rules& rules,
                                                 bool for_parameters) {
  if (array_named(problem, "y") != 0) return std::make_unique<SoftmaxBackwardRule>(problem, rules);
  return std::make_unique<NormBackwardRule>(problem, rules, !for_parameters);
}

}  // namespace dynreduce::reference

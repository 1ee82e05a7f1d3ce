// It is damped least squares on the logarithms of the times. The model is a black box, whose slopes
// come from nudging each constant in turn. What counts is how a problem's faster choices differ
// from each other, and far less whether all of them are estimated too high or too low.
#include "host/bench/calibration/fit.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <valarray>

#include "tooling/calibration.hpp"
#include "tooling/process.hpp"

namespace dynreduce::bench {
namespace {

using Vector = std::valarray<double>;

constexpr int rounds = 8;
/// A choice that is 5% slower than the fastest, and is estimated so, has about half the weight.
constexpr double weight_exponent = 15;
/// Larger errors are mostly of a kind that the model cannot express, and count less.
constexpr double usual_error = 0.02;
constexpr double level_weight = 0.05;
/// The price of moving a constant by a factor of e, and a correction by 1, in problems' errors.
constexpr double constant_stiffness = 0.0005;
constexpr double correction_stiffness = 0.05;

/// The numbers that are fitted: corrections as they are, and other constants by their logarithms.
class Unknowns {
 public:
  Unknowns(Calibration& calibration, std::string_view part) {
    for (const Constant& constant : constants_of(calibration)) {
      if (!constant.name.starts_with(part)) continue;
      for (double& value : constant.values) all_.push_back({&value, constant.is_correction});
    }
  }

  [[nodiscard]] std::size_t size() const { return all_.size(); }
  [[nodiscard]] double stiffness(std::size_t i) const {
    return all_[i].is_correction ? correction_stiffness : constant_stiffness;
  }
  [[nodiscard]] Vector get() const {
    Vector values(size());
    for (std::size_t i = 0; const auto& [value, is_correction] : all_)
      values[i++] = is_correction ? *value : std::log(*value);
    return values;
  }
  void set(std::size_t i, double to) { *all_[i].value = all_[i].is_correction ? to : std::exp(to); }
  void set(const Vector& to) {
    for (std::size_t i = 0; i < size(); ++i) set(i, to[i]);
  }

 private:
  struct Unknown {
    double* value;
    bool is_correction;
  };
  std::vector<Unknown> all_;
};

/// One sample's part in the fit.
class Errors {
 public:
  explicit Errors(const Sample& sample)
      : estimator_(sample.problem, sample.candidates),
        times_(std::log(Vector(sample.times_us.data(), sample.times_us.size()))),
        weights_(times_.size()) {}

  Vector estimates(const DeviceInfo& device) {
    Vector us(times_.size());
    estimator_.estimate(device, {std::begin(us), us.size()});
    return std::log(us);
  }

  void reweigh(const DeviceInfo& device) {
    const Vector now = estimates(device);
    weights_ = std::exp(weight_exponent * (times_.min() - times_)) +
               std::exp(weight_exponent * (now.min() - now));
    weights_ /= weights_.sum();
    const Vector errors = now - times_;
    weights_ /= std::sqrt(1.0 + std::pow((errors - mean(errors)) / usual_error, 2.0));
  }

  /// The sum of the squares of this is what is minimised. It is linear in `errors`.
  [[nodiscard]] Vector weighted(const Vector& errors) const {
    return std::sqrt(weights_) * (errors - (1 - std::sqrt(level_weight)) * mean(errors));
  }
  [[nodiscard]] Vector residuals(const Vector& estimates) const {
    return weighted(estimates - times_);
  }

 private:
  [[nodiscard]] double mean(const Vector& values) const {
    return (weights_ * values).sum() / weights_.sum();
  }

  Reestimator estimator_;
  Vector times_;
  Vector weights_;
};

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(std::begin(a), std::end(a), std::begin(b), 0.0);
}

/// The normal equations of one step.
struct Equations {
  explicit Equations(std::size_t size) : matrix(size, Vector(size)), downhill(size) {}

  /// By Gauss and Seidel's method, which converges since the matrix is positive definite.
  [[nodiscard]] Vector solved(double damping) const {
    Vector step(downhill.size());
    for (int sweep = 0; sweep < 1000; ++sweep) {
      for (std::size_t i = 0; i < step.size(); ++i) {
        step[i] +=
            (downhill[i] - dot(matrix[i], step) - damping * step[i]) / (matrix[i][i] + damping);
      }
    }
    return step;
  }

  std::vector<Vector> matrix;
  Vector downhill;
};

Equations equations_of(const DeviceInfo& device, std::string_view part, std::span<Errors> all,
                       std::size_t size) {
  Equations equations(size);
  std::mutex mutex;
  side_by_side(all.size(), [&](std::size_t number) {
    constexpr double nudge = 0.01;
    DeviceInfo nudged = device;
    Unknowns unknowns(nudged.calibration, part);
    const Vector values = unknowns.get();
    unknowns.set(values);
    Errors& errors = all[number];
    const Vector estimates = errors.estimates(nudged);
    std::vector<std::pair<std::size_t, Vector>> slopes;
    for (std::size_t i = 0; i < size; ++i) {
      unknowns.set(i, values[i] + nudge);
      Vector slope = errors.weighted((errors.estimates(nudged) - estimates) / nudge);
      unknowns.set(i, values[i]);
      if (dot(slope, slope) > 0) slopes.emplace_back(i, std::move(slope));
    }
    const Vector residuals = errors.residuals(estimates);
    const std::scoped_lock lock(mutex);
    for (const auto& [i, slope] : slopes) {
      equations.downhill[i] -= dot(slope, residuals);
      for (const auto& [j, other] : slopes) equations.matrix[i][j] += dot(slope, other);
    }
  });
  return equations;
}

}  // namespace

Calibration fitted(DeviceInfo device, Calibration prior, std::string_view part,
                   std::span<const Sample> samples) {
  std::vector<Errors> all(samples.begin(), samples.end());
  Unknowns unknowns(device.calibration, part);
  const Vector usual = Unknowns(prior, part).get();
  Vector stiffness(unknowns.size());
  for (std::size_t i = 0; i < unknowns.size(); ++i) stiffness[i] = unknowns.stiffness(i);
  const auto loss_at = [&](const Vector& values) {
    unknowns.set(values);
    double loss = dot(stiffness * (values - usual), values - usual);
    for (Errors& errors : all) {
      const Vector residuals = errors.residuals(errors.estimates(device));
      loss += dot(residuals, residuals);
    }
    return loss;
  };

  double damping = 0.01;
  for (int round = 0; round < rounds; ++round) {
    for (Errors& errors : all) errors.reweigh(device);
    const Vector values = unknowns.get();
    Equations equations = equations_of(device, part, all, unknowns.size());
    equations.downhill -= stiffness * (values - usual);
    for (std::size_t i = 0; i < unknowns.size(); ++i) equations.matrix[i][i] += stiffness[i];
    // The slopes hold only nearby, so the step is shortened until it helps.
    const double loss = loss_at(values);
    damping /= 4;
    while (!(loss_at(values + equations.solved(damping)) < loss)) {
      if (damping > 1e3) {
        unknowns.set(values);
        return device.calibration;
      }
      damping *= 4;
    }
  }
  return device.calibration;
}

double slowdown(const DeviceInfo& device, std::span<const Sample> samples) {
  double sum = 0;
  for (const Sample& sample : samples) {
    const Vector estimates = Errors(sample).estimates(device);
    const auto chosen = std::min_element(std::begin(estimates), std::end(estimates));
    sum += std::log(sample.times_us[chosen - std::begin(estimates)] /
                    std::ranges::min(sample.times_us));
  }
  return std::exp(sum / static_cast<double>(samples.size()));
}

}  // namespace dynreduce::bench

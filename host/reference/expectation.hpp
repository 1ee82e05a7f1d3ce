// The results that the accuracy rules allow for one output, before its scales and its conversion.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "dynreduce/problem.hpp"
#include "elements.hpp"
#include "verify.hpp"

namespace dynreduce::reference {

/// Its range holds the square of any double.
using Precise = long double;
static_assert(std::numeric_limits<Precise>::digits >= 64 &&
                  std::numeric_limits<Precise>::max_exponent >= 16384,
              "the reference needs a long double that is wider than a double");

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

struct Expectation {
  static Expectation exactly(double value) { return {.best = value, .low = value, .high = value}; }
  static Expectation whole_number(Whole value) { return {.whole = value}; }

  /// Where integers give an integer. It then stands for the three numbers below.
  std::optional<Whole> whole{};
  double best = 0;
  double low = 0;
  double high = 0;

  /// For a mean of 64-bit integers: what an unscaled integer output must hold before it saturates.
  std::optional<Whole> whole_part{};
  /// Also allowed, for the logarithm of a sum whose sign the rules leave open.
  bool or_nan = false;

  bool sign_of_zero_matters = false;
  std::int64_t index = 0;
};

/// The accuracy rules of an accumulator type.
struct Precision {
  Type type;
  /// A sum's error, as a share of the sum of magnitudes.
  double sum_error;
  /// What |mean| / std adds to the relative error of a variance.
  double mean_sensitivity;
  /// The relative error of one rounding.
  double rounding;
  double smallest_normal;
};

/// Of f32 or f64.
Precision precision_in(Type real);

/// The float in which arrays of these types meet. One of 32 bits holds every integer of 16.
Type real_for(const std::vector<Type>& types);

/// What one operation of a problem asks for.
struct Rules {
  Rules(const Problem& problem, const Operation& operation, Type output_type, Expression mapping);

  /// The results from `low` to `high`. Unless the output is wider than the accumulator, a tiny one
  /// may have been rounded to the accumulator's subnormals.
  [[nodiscard]] Expectation between(Precise low, Precise best, Precise high) const;

  Op op;
  Expression expression;
  /// The numbers of these arrays, or 0 where there is none.
  std::size_t mask;
  std::size_t weights;
  bool mask_is_inverted;
  bool omits_nan_weights;
  /// The type of what the operation is given. Where arrays meet, one that stands for their kind.
  Type value;
  Type input;
  Type output;
  bool rounds_to_nearest;
  double correction;
  bool omits_nan;
  bool last_of_equals;
  bool reproducible;
  /// Whether the operation takes its elements as integers, and not as doubles.
  bool on_wholes;
  Precision precision;
  /// What each term may add to a sum's error in reproducible mode, as a share of the largest.
  double binning_error;
};

}  // namespace dynreduce::reference

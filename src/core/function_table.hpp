// All that the host knows of each function of a transform.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "core/named_values.hpp"
#include "dynreduce/types.hpp"

namespace dynreduce {

struct FunctionRow {
  std::string_view name{};
  /// The reduction that comes first.
  Op op = Op::sum;
  /// In kernel_templates/maps/: its file, and its struct there.
  std::string_view header{};
  std::string_view kernel_name{};
  /// The outputs with one value for each reduction, or a backward function's parameter gradients.
  std::array<std::string_view, 3> statistics{};
  /// The operands that it knows by name.
  std::array<std::string_view, 4> inputs{};
  /// A backward function needs so many of those. The first is what its forward function kept, and
  /// the others have one value for each reduction.
  std::size_t saved_inputs = 0;
  /// What a backward function sums. It takes the place of `op`.
  bool sums_products = false;
  bool sums_gradients = false;
  bool takes_mask = false;
  std::optional<double> eps{};
  /// If not, it takes a target for each reduction, and its result is its first statistic.
  bool maps_elements = true;
  /// Whether it gives an 8-bit type, by rounding to the nearest finite number, and a scale in f32.
  bool quantizes = false;
  /// For the CPU's quicker ways: whether its struct names a `term`, its operation has a Guess, and
  /// its Factors are one number. Were these wrong, only speed would suffer.
  bool has_terms = false;
  bool has_guess = false;
  bool has_one_factor = false;
  /// Rough counts, for cost models: to map one element, and to prepare for a reduction's.
  double instructions_per_element = 4;
  double instructions_per_output = 40;

  [[nodiscard]] constexpr bool is_backward() const { return saved_inputs > 0; }
};

constexpr FunctionRow softmax_backward_row(bool of_logarithms) {
  return {.name = of_logarithms ? "log_softmax_backward" : "softmax_backward",
          .header = "backward.h",
          .kernel_name = of_logarithms ? "LogSoftmaxBackward" : "SoftmaxBackward",
          .inputs = {"y"},
          .saved_inputs = 1,
          .sums_products = !of_logarithms,
          .sums_gradients = of_logarithms,
          .takes_mask = true,
          .has_one_factor = true,
          .instructions_per_element = 3,
          .instructions_per_output = 4};
}

constexpr FunctionRow norm_backward_row(bool centres) {
  using Inputs = decltype(FunctionRow::inputs);
  return {.name = centres ? "layer_norm_backward" : "rms_norm_backward",
          .header = "backward.h",
          .kernel_name = "NormBackward",
          .statistics = {"weight gradient", centres ? "bias gradient" : ""},
          .inputs = centres ? Inputs{"x", "mean", "rstd", "weight"} : Inputs{"x", "rstd", "weight"},
          .saved_inputs = centres ? 3U : 2U,
          .sums_products = true,
          .sums_gradients = centres,
          .instructions_per_element = centres ? 7.0 : 5.0,
          .instructions_per_output = centres ? 25.0 : 15.0};
}

// A function without a row does not compile.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"

/// A row without a name for a code that no function has.
constexpr FunctionRow function_row(Function function) {
  switch (function) {
    case Function::expression:
      return {.name = "transform",
              .header = "expression.h",
              .kernel_name = "Expression",
              .takes_mask = true};
    case Function::softmax:
      return {.name = "softmax",
              .op = Op::logsumexp,
              .header = "softmax.h",
              .kernel_name = "Softmax",
              .statistics = {"logsumexp"},
              .takes_mask = true,
              .has_terms = true,
              .instructions_per_element = 5,
              .instructions_per_output = 25};
    case Function::log_softmax:
      return {.name = "log_softmax",
              .op = Op::logsumexp,
              .header = "softmax.h",
              .kernel_name = "LogSoftmax",
              .statistics = {"logsumexp"},
              .takes_mask = true,
              .instructions_per_element = 2,
              .instructions_per_output = 55};
    case Function::rms_norm:
      return {.name = "rms_norm",
              .op = Op::sumsq,
              .header = "norms.h",
              .kernel_name = "RmsNorm",
              .statistics = {"rstd"},
              .inputs = {"weight"},
              .eps = 1e-6,
              .instructions_per_element = 2,
              .instructions_per_output = 60};
    case Function::layer_norm:
      return {.name = "layer_norm",
              .op = Op::var,
              .header = "norms.h",
              .kernel_name = "LayerNorm",
              .statistics = {"mean", "rstd", "var"},
              .inputs = {"weight", "bias"},
              .eps = 1e-5,
              .has_guess = true,
              .instructions_per_element = 2,
              .instructions_per_output = 60};
    case Function::quantize:
      return {.name = "quantize",
              .op = Op::absmax,
              .header = "quantize.h",
              .kernel_name = "Quantize",
              .statistics = {"scale"},
              .quantizes = true};
    case Function::cross_entropy:
      return {.name = "cross_entropy",
              .op = Op::logsumexp,
              .header = "softmax.h",
              .kernel_name = "CrossEntropy",
              .statistics = {"loss", "logsumexp"},
              .inputs = {"target"},
              .maps_elements = false,
              .instructions_per_element = 0,
              .instructions_per_output = 90};
    case Function::softmax_backward:
    case Function::log_softmax_backward:
      return softmax_backward_row(function == Function::log_softmax_backward);
    case Function::rms_norm_backward:
    case Function::layer_norm_backward:
      return norm_backward_row(function == Function::layer_norm_backward);
  }
  return {};
}

#pragma GCC diagnostic pop

inline constexpr auto all_functions = named_values<Function, function_row>();
inline constexpr auto forward_functions = [] {
  constexpr auto is_forward = [](Function each) { return !function_row(each).is_backward(); };
  std::array<Function, std::ranges::count_if(all_functions, is_forward)> forward{};
  std::ranges::copy_if(all_functions, forward.begin(), is_forward);
  return forward;
}();

/// Refuses a code that no function has.
const FunctionRow& row_of(Function function);

}  // namespace dynreduce

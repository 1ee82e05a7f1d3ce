// All that the host knows of each function of a transform.
#pragma once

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
  /// The outputs with one value for each reduction.
  std::array<std::string_view, 3> statistics{};
  /// The operands that it knows by name.
  std::array<std::string_view, 2> inputs{};
  bool takes_mask = false;
  std::optional<double> eps{};
  /// If not, it takes a target for each reduction, and its result is its first statistic.
  bool maps_elements = true;
  /// Whether it gives an 8-bit type, by rounding to the nearest finite number, and a scale in f32.
  bool quantizes = false;
  /// Rough counts, for cost models: to map one element, and to prepare for a reduction's.
  double instructions_per_element = 4;
  double instructions_per_output = 40;
};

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
  }
  return {};
}

#pragma GCC diagnostic pop

inline constexpr auto all_functions = named_values<Function, function_row>();

/// Refuses a code that no function has.
const FunctionRow& row_of(Function function);

}  // namespace dynreduce

#include "host/driver_online/miopen/lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/reference/elements.hpp"

namespace dynreduce::driver::miopen {
namespace {

const char* title_of(Command command) {
  if (command == Command::reduce) return "Reduction";
  return command == Command::extreme ? "Forward ReduceExtreme" : "Forward Reduce Calculation";
}

double mean_ms(const std::vector<double>& times_us) {
  return std::reduce(times_us.begin(), times_us.end()) / static_cast<double>(times_us.size()) /
         1000;
}

/// The root mean square of the differences, over the largest finite magnitude. Equal infinities,
/// and two NaNs, differ by 0.
double rms_error(const Workload::Tensor& tensor) {
  long double squares = 0;
  double largest = 0;
  for (i64 i = 0; i < tensor.actual.size(); ++i) {
    const double actual = reference::load_real(tensor.actual.type, tensor.actual.bytes.data(), i);
    const double wanted = reference::load_real(tensor.actual.type, tensor.expected.bytes.data(), i);
    for (const double value : {actual, wanted}) {
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    }
    if (actual == wanted || (std::isnan(actual) && std::isnan(wanted))) continue;
    const long double difference = actual - wanted;
    squares += difference * difference;
  }
  if (squares == 0) return 0;
  return static_cast<double>(std::sqrt(squares / tensor.actual.size()) / largest);
}

double tolerance_of(const Order& order) {
  const Type type = order.job.problem.type;
  if (order.command != Command::reduce) {
    if (type == Type::f32) return 1.5e-6;
    return type == Type::f16 ? 8.2e-3 : 6.56e-2;
  }
  if (type == Type::f16) return 6e-4;
  return type == Type::f32 && order.job.problem.operations.front().op == Op::norm2 ? 1.8e-3
                                                                                   : 1.5e-4;
}

struct Accuracy {
  double error;
  double tolerance;
  bool passed;
};

bool print_reduce_lines(const Accuracy& values, const Workload::Tensor& indices,
                        const reference::Verdict& verdict) {
  if (!values.passed) {
    fmt::print("ReduceTensor() FAILED with error = {:g} , tolerance = {:g}\n", values.error,
               values.tolerance);
  } else if (indices.actual.bytes.empty()) {
    fmt::print("ReduceTensor() Verifies on CPU and GPU (err={:g})\n", values.error);
  } else if (verdict.wrong_indices != 0) {
    fmt::print("ReduceTensor() with indices output FAILED: {:g}\n", rms_error(indices));
  } else {
    fmt::print("ReduceTensor() with indices output Verifies on CPU and GPU (err={:g}, err2={:g})\n",
               values.error, rms_error(indices));
  }
  return values.passed && verdict.wrong_indices == 0;
}

bool print_value_line(const char* title, const char* praise, const Accuracy& values) {
  if (values.passed) {
    fmt::print("{} {} ({:g} < {:g})\n", title, praise, values.error, values.tolerance);
  } else {
    fmt::print("{} FAILED: {:g} > {:g}\n", title, values.error, values.tolerance);
  }
  return values.passed;
}

bool print_index_line(const char* title, const std::optional<reference::Mismatch>& wrong) {
  if (wrong) {
    fmt::print("{} FAILED: Indice does not equal at {}\n", title, wrong->position);
  } else {
    fmt::print("{} Incide Verifies on CPU and GPU\n", title);
  }
  return !wrong;
}

}  // namespace

void print_times(const Order& order, const Timings& timings) {
  const char* title = title_of(order.command);
  if (order.wall_time) {
    fmt::print("Wall-clock Time {} Elapsed: {:f} ms\n", title, mean_ms(timings.wall_us));
  }
  if (!order.kernel_time) return;
  fmt::print("GPU Kernel Time {} Elapsed: {:f} ms\n", title,
             order.command == Command::reduce ? timings.reduce_us.back() / 1000
                                              : mean_ms(timings.reduce_us));
}

bool print_verification(const Order& order, const Workload::Result& result,
                        const reference::Verdict& verdict) {
  const char* title = title_of(order.command);
  if (order.command == Command::extreme && result.indices.actual.bytes.empty()) {
    return print_index_line(title, verdict.first_wrong_value);
  }
  const double error = rms_error(result.values);
  const double tolerance = tolerance_of(order);
  const Accuracy values{error, tolerance, error <= tolerance && verdict.wrong_values == 0};
  if (order.command == Command::reduce) return print_reduce_lines(values, result.indices, verdict);
  if (order.command == Command::calculation) {
    return print_value_line(title, "Verifies OK on CPU reference", values);
  }
  return print_value_line(title, "Verifies on CPU", values) &&
         print_index_line(title, verdict.first_wrong_index);
}

}  // namespace dynreduce::driver::miopen

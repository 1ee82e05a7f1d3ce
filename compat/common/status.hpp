// From exceptions to the status codes of a C library.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace dynreduce::compat {

/// One library's code for each way in which a call can fail.
struct Statuses {
  int bad_argument;
  /// Nothing to describe: no axes, or no lengths.
  int missing_shape;
  /// Shapes that do not belong together, or an unknown option.
  int mismatch;
  int short_buffer;
  int unsupported;
  int unavailable;
  int out_of_memory;
  int device_failed;
  int internal;
};

using Fault = int Statuses::*;

class Refusal : public std::runtime_error {
 public:
  Refusal(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}

  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <class... Values>
[[noreturn]] void refuse_as(Fault fault, fmt::format_string<Values...> format,
                            const Values&... values) {
  throw Refusal(fault, fmt::vformat(format, fmt::make_format_args(values...)));
}

template <class Pointee>
Pointee* not_null(Pointee* pointer, const char* name) {
  if (pointer == nullptr) refuse_as(&Statuses::bad_argument, "{} is null", name);
  return pointer;
}

/// Names the exception that is being handled on standard error, and says what kind of fault it is.
Fault report_exception(const char* call) noexcept;

/// 0 if the body returns.
template <class Body>
int status_of(const char* call, const Statuses& statuses, const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (...) {
    return statuses.*report_exception(call);
  }
}

}  // namespace dynreduce::compat

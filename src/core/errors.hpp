#pragma once

#include <fmt/core.h>

#include "dynreduce/error.hpp"

namespace dynreduce {

template <class... Values>
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<Values...> format,
                       const Values&... values) {
  throw Error(kind, fmt::vformat(format, fmt::make_format_args(values...)));
}

/// Refuses bad input. The message names the value and says what is allowed.
template <class... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> format, const Values&... values) {
  fail<Values...>(Error::Kind::invalid_argument, format, values...);
}

}  // namespace dynreduce

#pragma once

#include <stdexcept>
#include <string>

#include "dynreduce/export.h"

namespace dynreduce {

/// What every call of this library throws. The message names the cause.
class DYNREDUCE_API Error : public std::runtime_error {
 public:
  enum class Kind {
    invalid_argument,  ///< The problem, a buffer or a setting is not allowed.
    unavailable,       ///< A back end's libraries, device or compiler are missing.
    out_of_memory,     ///< An allocation on the device failed.
    compile_failed,    ///< The kernel compiler failed; the message holds its log.
    device_failed,     ///< The device's runtime reported an error.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace dynreduce

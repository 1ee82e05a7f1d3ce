#pragma once

#include <stdexcept>
#include <string>

namespace dynreduce::cache {

/// What the database throws. The message is a clause about the file, such as "it is a folder".
class Trouble : public std::runtime_error {
 public:
  enum class Kind {
    refused,  ///< It is not ours, is of a later format, or is not safe to trust.
    damaged,  ///< It is ours, and beyond use.
    locked,   ///< Another connection held it for longer than we would wait.
    failed,   ///< The file system would not do what was asked.
  };

  Trouble(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace dynreduce::cache

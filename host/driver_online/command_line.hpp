// Splitting a command line by a table of flags, and reading their values.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {

struct FlagSpec {
  /// Such as "-D,--inLengths". A name without a dash is a positional argument.
  const char* names;
  /// How the help shows the value. Empty for a flag that takes none.
  const char* value;
  std::string help;
};

/// The text that was given for a flag. Each reading refuses bad text, naming the flag.
struct FlagValue {
  std::string flag;
  std::string text;

  [[nodiscard]] i64 integer(i64 lowest = std::numeric_limits<i64>::min(),
                            i64 highest = std::numeric_limits<i64>::max()) const;
  [[nodiscard]] bool is_integer() const;
  /// A finite number.
  [[nodiscard]] double real() const;
  /// Whether the text is `on` rather than `off`.
  [[nodiscard]] bool choice(std::string_view off = "0", std::string_view on = "1") const;
  /// Split at commas. Empty text has no items.
  [[nodiscard]] std::vector<FlagValue> items() const;
  [[nodiscard]] std::vector<i64> integers() const;

  [[noreturn]] void refuse_as_not(std::string_view expected) const;
};

/// Flags are looked up by the first of their names.
class CommandLine {
 public:
  CommandLine(std::string_view summary, std::span<const FlagSpec> specs,
              std::span<const char* const> words);

  /// Empty unless --help was given.
  [[nodiscard]] const std::string& help() const { return help_; }

  [[nodiscard]] bool has(const std::string& flag) const { return !all(flag).empty(); }
  [[nodiscard]] const std::vector<std::string>& all(const std::string& flag) const {
    return given_.at(flag);
  }
  /// A flag may be repeated, but not with another value.
  [[nodiscard]] std::optional<FlagValue> find(const std::string& flag) const;
  [[nodiscard]] FlagValue get(const std::string& flag, const std::string& fallback) const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
  std::string help_;
};

}  // namespace dynreduce::driver

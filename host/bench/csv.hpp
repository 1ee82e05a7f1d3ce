#pragma once

#include <fmt/core.h>

#include <charconv>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {

/// One line of a table, as column names and their texts.
class Row {
 public:
  template <class Value>
  Row& add(std::string_view column, const Value& value) {
    cells_.emplace_back(column, fmt::format("{}", value));
    return *this;
  }
  /// With three decimals.
  Row& add(std::string_view column, double value) {
    return add(column, fmt::format("{:.3f}", value));
  }

  /// Empty if there is no such column.
  [[nodiscard]] std::string_view operator[](std::string_view column) const;

  [[nodiscard]] const auto& cells() const { return cells_; }

 private:
  std::vector<std::pair<std::string, std::string>> cells_;
};

/// Takes the header from the first row, and flushes each row, so a run that is cut short keeps
/// them.
class CsvWriter {
 public:
  /// An empty path writes nothing, and "-" is standard output.
  explicit CsvWriter(std::string path);

  void write(const Row& row);

 private:
  struct Close {
    void operator()(std::FILE* file) const;
  };

  std::string path_;
  std::unique_ptr<std::FILE, Close> file_;
  bool has_header_ = false;
};

/// Such as "64,3,280".
template <class Range>
std::string joined(const Range& values, std::string_view separator = ",") {
  std::string text;
  for (const auto& value : values)
    text += fmt::format("{}{}", text.empty() ? "" : separator, value);
  return text;
}

/// The parts, without blanks around them. Empty text has none.
std::vector<std::string_view> split(std::string_view text, char separator);

template <class Integer>
Integer whole_number(std::string_view text, std::string_view column) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) {
    refuse("the column {} holds '{}', which is not a whole number in range", column, text);
  }
  return value;
}

}  // namespace dynreduce::bench

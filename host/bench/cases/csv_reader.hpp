// Reading a table as people type it and spreadsheets save it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/bench/csv.hpp"

namespace dynreduce::bench {

struct Table {
  /// In lower case.
  std::vector<std::string> columns;
  std::vector<Row> rows;
};

/// The header is the line that names the most of the `expected` columns, whether between commas,
/// semicolons or tabs. Titles above it and empty lines are left out. `origin` names the text in
/// errors.
Table parse_csv(std::string_view text, std::span<const std::string_view> expected,
                std::string_view origin);

}  // namespace dynreduce::bench

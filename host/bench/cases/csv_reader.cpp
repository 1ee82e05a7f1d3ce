#include "host/bench/cases/csv_reader.hpp"

#include <csv.h>

#include <algorithm>
#include <cctype>
#include <new>

#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

struct Record {
  int line = 1;
  std::vector<std::string> fields{};
};

/// What libcsv's callbacks fill.
struct Records {
  std::vector<Record> finished;
  Record current;
  int last_terminator = 0;

  static void add_field(void* text, std::size_t size, void* self) {
    static_cast<Records*>(self)->current.fields.emplace_back(static_cast<const char*>(text), size);
  }

  static void end_line(int terminator, void* self) {
    auto& [finished, current, last_terminator] = *static_cast<Records*>(self);
    const bool completes_crlf =
        terminator == CSV_LF && last_terminator == CSV_CR && current.fields.empty();
    last_terminator = terminator;
    if (completes_crlf) return;
    if (!std::ranges::all_of(current.fields, &std::string::empty)) finished.push_back(current);
    current = {.line = current.line + 1};
  }
};

std::vector<Record> records_of(std::string_view text, char separator) {
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, separator);
  Records records;
  const std::size_t parsed =
      csv_parse(&parser, text.data(), text.size(), Records::add_field, Records::end_line, &records);
  csv_fini(&parser, Records::add_field, Records::end_line, &records);
  csv_free(&parser);
  // Outside its strict mode, libcsv fails only for lack of memory.
  if (parsed != text.size()) throw std::bad_alloc();
  return records.finished;
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return text;
}

/// The text split by the separator that gives the best header, and that header's place.
struct Reading {
  std::vector<Record> records;
  std::size_t header = 0;
  std::ptrdiff_t columns_named = 0;
};

Reading best_reading(std::string_view text, std::span<const std::string_view> expected) {
  const auto is_expected = [&](const std::string& field) {
    return std::ranges::count(expected, lower_case(field)) > 0;
  };
  Reading best;
  for (const char separator : {',', ';', '\t'}) {
    const std::vector<Record> records = records_of(text, separator);
    for (std::size_t i = 0; i < records.size(); ++i) {
      const auto named = std::ranges::count_if(records[i].fields, is_expected);
      if (named > best.columns_named) best = {records, i, named};
    }
  }
  return best;
}

/// A title fills few cells. A row above the header, as after sorting a sheet, must not be lost.
void check_title(const Record& record, std::size_t expected_columns, std::string_view origin) {
  const std::size_t filled = record.fields.size() - std::ranges::count(record.fields, "");
  if (2 * filled > expected_columns) {
    refuse("line {} of {} is above the names of the columns, but is too full for a title",
           record.line, origin);
  }
}

Row row_under(const Record& header, const Record& record, std::string_view origin) {
  for (const std::string& field : record.fields) {
    if (field.find_first_of("\r\n") != std::string::npos) {
      refuse("line {} of {} has a double quote that is not closed on that line", record.line,
             origin);
    }
  }
  if (record.fields.size() != header.fields.size()) {
    refuse("line {} of {} has {} fields, but the header has {}{}", record.line, origin,
           record.fields.size(), header.fields.size(),
           record.fields.size() > header.fields.size() ? "; put lists in double quotes" : "");
  }
  Row row;
  for (std::size_t i = 0; i < record.fields.size(); ++i) {
    if (header.fields[i].empty() && !record.fields[i].empty()) {
      refuse("line {} of {} has '{}' in column {}, which has no name", record.line, origin,
             record.fields[i], i + 1);
    }
    row.add(lower_case(header.fields[i]), record.fields[i]);
  }
  return row;
}

}  // namespace

Table parse_csv(std::string_view text, std::span<const std::string_view> expected,
                std::string_view origin) {
  if (text.find('\0') != std::string_view::npos) {
    refuse("{} holds zero bytes, as UTF-16 text and workbooks do; save it as CSV in UTF-8", origin);
  }
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const auto [records, start, columns_named] = best_reading(text, expected);
  if (columns_named < 2) {
    refuse("no line of {} names its columns ({}) between commas, semicolons or tabs", origin,
           joined(expected, ", "));
  }
  for (const Record& title : std::span(records).first(start)) {
    check_title(title, expected.size(), origin);
  }
  const Record& header = records[start];
  Table table;
  for (const std::string& field : header.fields) {
    const std::string column = lower_case(field);
    if (std::ranges::count(table.columns, column) > 0) {
      refuse("line {} of {} names the column '{}' twice", header.line, origin, column);
    }
    if (!column.empty()) table.columns.push_back(column);
  }
  for (const Record& record : std::span(records).subspan(start + 1)) {
    table.rows.push_back(row_under(header, record, origin));
  }
  return table;
}

}  // namespace dynreduce::bench

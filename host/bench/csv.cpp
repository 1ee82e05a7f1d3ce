#include "host/bench/csv.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string csv_escaped(const std::string& text) {
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string field = "\"";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

[[noreturn]] void refuse_writing(const std::string& path) {
  refuse("cannot write {}: {}", path, std::generic_category().message(errno));
}

}  // namespace

std::string_view Row::operator[](std::string_view column) const {
  for (const auto& [name, text] : cells_) {
    if (name == column) return text;
  }
  return {};
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  if (text.empty()) return parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(trimmed(text.substr(0, end)));
  }
  return parts;
}

void CsvWriter::Close::operator()(std::FILE* file) const {
  if (file != stdout) std::fclose(file);
}

CsvWriter::CsvWriter(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  file_.reset(path_ == "-" ? stdout : std::fopen(path_.c_str(), "w"));
  if (!file_) refuse_writing(path_);
}

void CsvWriter::write(const Row& row) {
  if (!file_) return;
  std::string header;
  std::string line;
  for (const auto& [column, text] : row.cells()) {
    header += column + ',';
    line += csv_escaped(text) + ',';
  }
  header.back() = line.back() = '\n';
  if (!std::exchange(has_header_, true)) line.insert(0, header);
  if (std::fputs(line.c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0) {
    refuse_writing(path_);
  }
}

}  // namespace dynreduce::bench

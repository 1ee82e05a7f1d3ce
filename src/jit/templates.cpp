#include "jit/templates.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace dynreduce {
namespace {

std::string_view template_text(std::string_view path) {
  const auto files = template_files();
  const auto file = std::ranges::find(files, path, &TemplateFile::path);
  if (file == files.end()) throw std::logic_error("no kernel template " + std::string(path));
  return file->text;
}

// NOLINTNEXTLINE(misc-no-recursion): each file is entered once.
void paste_text(std::string_view text, std::vector<std::string_view>& pasted, std::string& result) {
  constexpr std::string_view include = "#include \"kernel_templates/";
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (line.starts_with("#pragma once")) continue;
    if (!line.starts_with(include)) {
      result += line;
      continue;
    }
    const std::string_view path = line.substr(include.size(), line.rfind('"') - include.size());
    if (std::ranges::find(pasted, path) == pasted.end()) {
      pasted.push_back(path);
      paste_text(template_text(path), pasted, result);
    }
  }
}

}  // namespace

std::string with_templates(std::string_view text) {
  std::vector<std::string_view> pasted;
  std::string result;
  paste_text(text, pasted, result);
  return result;
}

}  // namespace dynreduce

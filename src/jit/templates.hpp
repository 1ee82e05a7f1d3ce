#pragma once

#include <span>
#include <string>
#include <string_view>

namespace dynreduce {

struct TemplateFile {
  /// Relative to kernel_templates/.
  std::string_view path;
  std::string_view text;
};

/// The files of kernel_templates/, embedded when the library is built.
std::span<const TemplateFile> template_files();

/// The text with each template that it includes pasted in once. Compilers then need no files, and a
/// kernel's hash covers exactly the templates that it uses.
std::string with_templates(std::string_view text);

}  // namespace dynreduce

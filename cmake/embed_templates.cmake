# Run as a script: writes OUTPUT, a source file that holds every header under FOLDER.

file(GLOB_RECURSE paths RELATIVE ${FOLDER} ${FOLDER}/*.h)
list(SORT paths)

set(entries "")
foreach(path IN LISTS paths)
  file(READ ${FOLDER}/${path} text)
  string(APPEND entries "      {\"${path}\", R\"template(${text})template\"sv},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"jit/templates.hpp\"

std::span<const dynreduce::TemplateFile> dynreduce::template_files() {
  // Counting the characters of plain literals would pass Clang's limit on constant evaluation.
  using namespace std::string_view_literals;
  static constexpr TemplateFile files[] = {
${entries}  };
  return files;
}
")

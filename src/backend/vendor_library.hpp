// Finding a vendor's shared library at run time, so that the build needs no SDK.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dynreduce {

struct LibraryQuery {
  /// For messages: "the HIP runtime".
  std::string_view title;
  /// Best first. The first folder that has any of them wins, so that a user can choose a release.
  std::vector<std::string> files;
  /// Looked for only if no folder has any of `files`.
  std::vector<std::string> last_resorts{};
  /// Files without this symbol are passed over.
  const char* symbol = nullptr;
  /// The environment variable that names an installation, such as ROCM_PATH.
  const char* prefix_variable = nullptr;
  const char* usual_prefix = nullptr;
  /// The folder of a library that this one must match.
  std::string sibling_folder{};
};

/// Searched after the variable's installation and before the loader's path, by later queries.
void add_library_folder(const std::string& folder);

/// It is never unloaded: vendor libraries leave threads and exit handlers behind.
class VendorLibrary {
 public:
  /// Prefers the copy that the process has loaded. Throws Kind::unavailable, naming what was tried.
  explicit VendorLibrary(const LibraryQuery& query);

  /// Empty unless the process has loaded the library already.
  static std::string folder_if_loaded(const LibraryQuery& query);

  /// Null if the library has no such symbol.
  [[nodiscard]] void* find(const char* symbol) const;

  /// Throws Kind::unavailable if the library has no such symbol.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(require(symbol));
  }

  [[nodiscard]] std::string folder() const;

  /// The name, size and date of the file that holds a symbol, which may be one that this library
  /// depends on. Empty without the symbol. Vendors' own version numbers miss patch releases.
  [[nodiscard]] std::string fingerprint(const char* symbol) const;

 private:
  [[nodiscard]] void* require(const char* symbol) const;

  void* handle_;
  std::string path_;
};

}  // namespace dynreduce

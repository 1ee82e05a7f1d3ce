#include "backend/vendor_library.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <mutex>

#include "core/errors.hpp"

namespace dynreduce {
namespace {

struct AddedFolders {
  std::mutex mutex;
  std::vector<std::string> folders;
};

AddedFolders& added_folders() {
  static AddedFolders added;
  return added;
}

void append_prefix(std::vector<std::string>& folders, const char* prefix) {
  if (prefix == nullptr || *prefix == '\0') return;
  for (const char* folder : {"/lib64/", "/lib/", "/"}) {
    folders.push_back(std::string(prefix) + folder);
  }
}

/// Each ends in a slash, except the empty one that stands for the loader's path.
std::vector<std::string> folders_to_search(const LibraryQuery& query) {
  std::vector<std::string> folders;
  if (!query.sibling_folder.empty()) folders.push_back(query.sibling_folder + "/");
  append_prefix(folders, secure_getenv(query.prefix_variable));
  {
    const std::scoped_lock lock(added_folders().mutex);
    for (const std::string& folder : added_folders().folders) folders.push_back(folder + "/");
  }
  folders.emplace_back();
  append_prefix(folders, query.usual_prefix);
  return folders;
}

void* open_with_symbol(const std::string& path, int flags, const char* symbol) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | flags);
  return handle != nullptr && dlsym(handle, symbol) != nullptr ? handle : nullptr;
}

void* loaded_copy(const std::vector<std::string>& files, const char* symbol) {
  for (const std::string& file : files) {
    if (void* handle = open_with_symbol(file, RTLD_NOLOAD, symbol)) return handle;
  }
  return nullptr;
}

/// Null if there is none. Adds to `troubles` what was found but could not be used.
void* open_any_of(const std::vector<std::string>& files, const LibraryQuery& query,
                  std::string& troubles) {
  if (void* handle = loaded_copy(files, query.symbol)) return handle;
  for (const std::string& folder : folders_to_search(query)) {
    for (const std::string& file : files) {
      const std::string path = folder + file;
      if (!folder.empty() && access(path.c_str(), F_OK) != 0) continue;
      if (void* handle = open_with_symbol(path, 0, query.symbol)) return handle;
      const char* reason = dlerror();
      // The loader's message for a file that is simply absent starts with the bare name.
      const bool absent = reason == nullptr || std::string_view(reason).starts_with(file + ":");
      if (!absent) troubles += fmt::format("; {} is unusable ({})", path, reason);
    }
  }
  return nullptr;
}

void* open_vendor_library(const LibraryQuery& query) {
  std::string troubles;
  std::string names;
  for (const auto* files : {&query.files, &query.last_resorts}) {
    if (void* handle = open_any_of(*files, query, troubles)) return handle;
    for (const std::string& file : *files) names += (names.empty() ? "" : ", ") + file;
  }
  fail(Error::Kind::unavailable,
       "{} was not found: looked for {} under ${}, on the loader's path and under {}{}",
       query.title, names, query.prefix_variable, query.usual_prefix, troubles);
}

std::string file_holding(const void* address) {
  Dl_info place{};
  if (address == nullptr || dladdr(address, &place) == 0) return {};
  std::array<char, PATH_MAX> resolved{};
  return realpath(place.dli_fname, resolved.data()) != nullptr ? resolved.data() : place.dli_fname;
}

}  // namespace

void add_library_folder(const std::string& folder) {
  if (folder.empty()) refuse("a folder to search for libraries needs a name");
  const std::scoped_lock lock(added_folders().mutex);
  added_folders().folders.push_back(folder);
}

VendorLibrary::VendorLibrary(const LibraryQuery& query)
    : handle_(open_vendor_library(query)), path_(file_holding(find(query.symbol))) {}

std::string VendorLibrary::folder_if_loaded(const LibraryQuery& query) {
  return loaded_copy(query.files, query.symbol) != nullptr ? VendorLibrary(query).folder() : "";
}

void* VendorLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* VendorLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) {
    fail(Error::Kind::unavailable, "{} is too old: it lacks {}", path_, symbol);
  }
  return address;
}

std::string VendorLibrary::folder() const { return path_.substr(0, path_.rfind('/')); }

std::string VendorLibrary::fingerprint(const char* symbol) const {
  const std::string path = file_holding(find(symbol));
  if (path.empty()) return {};
  struct stat status = {};
  stat(path.c_str(), &status);
  return fmt::format("{}:{}:{}", path.substr(path.rfind('/') + 1), status.st_size, status.st_mtime);
}

}  // namespace dynreduce

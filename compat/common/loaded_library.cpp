#include "compat/common/loaded_library.hpp"

#include <dlfcn.h>

namespace dynreduce::compat {
namespace {

// The handle is never closed, so the library's functions stay valid.
void* first_loaded(std::initializer_list<const char*> files) {
  for (const char* file : files) {
    if (void* handle = dlopen(file, RTLD_LAZY | RTLD_NOLOAD)) return handle;
  }
  return RTLD_DEFAULT;
}

}  // namespace

LoadedLibrary::LoadedLibrary(std::initializer_list<const char*> files, const char* symbol)
    : handle_(first_loaded(files)), present_(find(symbol) != nullptr) {}

void* LoadedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

LoadedLibrary::Function LoadedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) {
    refuse_as(&Statuses::unavailable, "no library that the program has loaded defines {}", symbol);
  }
  return {address};
}

}  // namespace dynreduce::compat

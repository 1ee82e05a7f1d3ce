// Functions of libraries that the process has already loaded, so that we need not link to them.
#pragma once

#include <dlfcn.h>

namespace dynreduce::python {

inline constexpr const char* pytorch_library = "libtorch_cpu.so";

/// Null if the library is not loaded, or has no such function.
template <class Function>
Function function_in(const char* library_name, const char* name) {
  void* const library = dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD);
  return library == nullptr ? nullptr : reinterpret_cast<Function>(dlsym(library, name));
}

}  // namespace dynreduce::python

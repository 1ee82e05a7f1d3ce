#pragma once

#include <dlfcn.h>

namespace dynreduce::test {

/// Most tests are compiled alike with and without it, so no macro can tell them.
inline bool has_address_sanitizer() { return dlsym(RTLD_DEFAULT, "__asan_init") != nullptr; }

}  // namespace dynreduce::test

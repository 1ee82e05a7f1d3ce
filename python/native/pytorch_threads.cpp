#include "python/native/pytorch_threads.hpp"

#include <dlfcn.h>

#include <cstdint>

namespace dynreduce::python {
namespace {

template <class Function>
Function function_in(void* library, const char* name) {
  return library == nullptr ? nullptr : reinterpret_cast<Function>(dlsym(library, name));
}

/// The one that PyTorch's calls reach, which may have been preloaded in place of its own.
void* openmp_library(void* pytorch) {
  constexpr const char* name = "omp_get_max_threads";
  const void* function = dlsym(RTLD_DEFAULT, name);
  if (function == nullptr) function = function_in<void*>(pytorch, name);
  Dl_info info{};
  return dladdr(function, &info) != 0 ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

std::int32_t on_spinning_threads(std::int64_t first, std::int64_t last, std::int64_t grain,
                                 void (*body)(std::int64_t, std::int64_t, void*), void* context) {
  static void* const pytorch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  static const auto parallel_for =
      function_in<BorrowedThreads::ParallelFor>(pytorch, "torch_parallel_for");
  // at::get_num_threads(). DYNREDUCE_THREADS may ask for more.
  static const auto threads = function_in<int (*)()>(pytorch, "_ZN2at15get_num_threadsEv");
  // GNU's OpenMP lacks this, and must not be borrowed: once a thread has used it, the children that
  // this thread forks hang in their first parallel operator.
  static const auto spinning_time =
      function_in<int (*)()>(openmp_library(pytorch), "kmp_get_blocktime");
  const bool serves = parallel_for != nullptr && threads != nullptr && spinning_time != nullptr &&
                      last - first <= threads() && spinning_time() > 0;
  return serves ? parallel_for(first, last, grain, body, context) : 1;
}

}  // namespace

BorrowedThreads borrow_spinning_threads() { return BorrowedThreads(on_spinning_threads); }

}  // namespace dynreduce::python

#include "python/native/pytorch_threads.hpp"

#include <dlfcn.h>

#include <cstdint>

#include "python/native/loaded_libraries.hpp"

namespace dynreduce::python {
namespace {

/// Of the OpenMP that PyTorch's calls reach, which may have been preloaded in place of its own.
template <class Function>
Function openmp_function(const char* name) {
  constexpr const char* common = "omp_get_max_threads";
  const void* function = dlsym(RTLD_DEFAULT, common);
  if (function == nullptr) function = function_in<void*>(pytorch_library, common);
  Dl_info info{};
  return dladdr(function, &info) != 0 ? function_in<Function>(info.dli_fname, name) : nullptr;
}

std::int32_t on_spinning_threads(std::int64_t first, std::int64_t last, std::int64_t grain,
                                 void (*body)(std::int64_t, std::int64_t, void*), void* context) {
  static const auto parallel_for =
      function_in<BorrowedThreads::ParallelFor>(pytorch_library, "torch_parallel_for");
  // at::get_num_threads(). DYNREDUCE_THREADS may ask for more.
  static const auto threads = function_in<int (*)()>(pytorch_library, "_ZN2at15get_num_threadsEv");
  // GNU's OpenMP lacks this, and must not be borrowed: once a thread has used it, the children that
  // this thread forks hang in their first parallel operator.
  static const auto spinning_time = openmp_function<int (*)()>("kmp_get_blocktime");
  const bool serves = parallel_for != nullptr && threads != nullptr && spinning_time != nullptr &&
                      last - first <= threads() && spinning_time() > 0;
  return serves ? parallel_for(first, last, grain, body, context) : 1;
}

}  // namespace

BorrowedThreads borrow_spinning_threads() { return BorrowedThreads(on_spinning_threads); }

}  // namespace dynreduce::python

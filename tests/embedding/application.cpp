#include "application.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

namespace dynreduce::test {

void* cuda_function(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* const function = driver == nullptr ? nullptr : dlsym(driver, name);
  if (function == nullptr) throw std::runtime_error(std::string(name) + " is missing");
  return function;
}

void check_cuda(int status, const char* name) {
  if (status != 0) throw std::runtime_error(name + (" gave " + std::to_string(status)));
}

bool has_cuda_device() {
  try {
    call_cuda("cuInit", 0U);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

void* current_cuda_context() {
  void* context = nullptr;
  call_cuda("cuCtxGetCurrent", &context);
  return context;
}

OwnContext::OwnContext() { call_cuda("cuCtxCreate_v2", &context_, 0U, 0); }

OwnContext::~OwnContext() { EXPECT_NO_THROW(call_cuda("cuCtxDestroy_v2", context_)); }

Lane::Lane(Backend backend) : on_gpu_(backend == Backend::cuda) {
  constexpr unsigned non_blocking = 1;
  if (on_gpu_) call_cuda("cuStreamCreate", &stream_, non_blocking);
}

Lane::~Lane() {
  if (!on_gpu_) {
    for (void* memory : allocations_) std::free(memory);
    return;
  }
  EXPECT_NO_THROW({
    call_cuda("cuStreamSynchronize", stream_);
    call_cuda("cuStreamDestroy_v2", stream_);
    for (void* memory : allocations_) call_cuda("cuMemFree_v2", memory);
  });
}

Buffer Lane::allocate(std::size_t bytes) {
  if (bytes == 0) return {};
  void*& memory = allocations_.emplace_back();
  if (on_gpu_) {
    call_cuda("cuMemAlloc_v2", &memory, bytes);
  } else {
    memory = std::malloc(bytes);
  }
  return {memory, bytes};
}

void Lane::copy(void* to, const void* from, std::size_t bytes) {
  if (on_gpu_) {
    call_cuda("cuMemcpyAsync", to, from, bytes, stream_);
    call_cuda("cuStreamSynchronize", stream_);
  } else {
    std::memcpy(to, from, bytes);
  }
}

void InApplication::SetUp() {
  if (GetParam() != Backend::cuda) return;
  if (!has_cuda_device()) GTEST_SKIP() << "there is no CUDA device";
  context.emplace();
}

void InApplication::enter_context() const {
  if (context) call_cuda("cuCtxSetCurrent", context->get());
}

std::vector<float> whole_numbers(std::size_t count, int seed) {
  std::vector<float> numbers(count);
  float* const data = numbers.data();
  for (std::size_t i = 0; i < count; ++i) data[i] = static_cast<float>((i + 1) * (seed + 1) % 19);
  return numbers;
}

std::int64_t doubled_until(std::int64_t rows, const std::function<bool(std::int64_t)>& is_enough) {
  for (; rows < 900'000; rows *= 2) {
    if (is_enough(rows)) return rows;
  }
  throw std::runtime_error("no number of rows takes the workspace that this test needs");
}

std::vector<float> sums_of(const std::vector<float>& matrix, std::int64_t rows,
                           std::int64_t columns, int axis) {
  std::vector<float> sums(axis == 0 ? columns : rows);
  float* const totals = sums.data();
  const float* value = matrix.data();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      totals[axis == 0 ? column : row] += *value++;
    }
  }
  return sums;
}

}  // namespace dynreduce::test

// Row norms on an AMD GPU, ordered on the application's own stream.
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <dynreduce/dynreduce.hpp>
#include <vector>

static void check(hipError_t status) {
  if (status != hipSuccess) throw std::runtime_error(hipGetErrorString(status));
}

int main() try {
  using namespace dynreduce;
  int device = 0;
  if (hipGetDevice(&device) != hipSuccess) {
    std::puts("There is no HIP device.");
    return 77;
  }
  const Engine engine({.backend = Backend::hip, .device = device});

  constexpr int rows = 64;
  constexpr int columns = 4096;
  const std::vector<float> matrix(rows * columns, 0.5F);
  const std::size_t matrix_bytes = matrix.size() * sizeof(float);
  float norms[rows];
  void* x = nullptr;
  void* y = nullptr;
  hipStream_t stream = nullptr;
  check(hipMalloc(&x, matrix_bytes));
  check(hipMalloc(&y, sizeof norms));
  check(hipStreamCreate(&stream));

  check(hipMemcpyAsync(x, matrix.data(), matrix_bytes, hipMemcpyHostToDevice, stream));
  engine.reduce({.lengths = {rows, columns}, .axes = {1}, .operations = {{Op::norm2}}},
                {x, matrix_bytes}, {.values = {y, sizeof norms}}, stream);
  check(hipMemcpyAsync(norms, y, sizeof norms, hipMemcpyDeviceToHost, stream));
  check(hipStreamSynchronize(stream));
  std::printf("the last row's norm is %g\n", norms[rows - 1]);

  check(hipStreamDestroy(stream));
  check(hipFree(x));
  check(hipFree(y));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

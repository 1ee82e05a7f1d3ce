// A running total on an NVIDIA GPU: one prepared plan, captured in a graph and replayed.
#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstdio>
#include <dynreduce/dynreduce.hpp>

static void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

static dynreduce::Buffer allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {memory, bytes};
}

int main() try {
  using namespace dynreduce;
  int device = 0;
  if (cudaGetDevice(&device) != cudaSuccess) {
    std::puts("There is no CUDA device.");
    return 77;
  }
  constexpr int count = 10'000'000;
  const Engine engine({.backend = Backend::cuda, .device = device});
  const Plan plan =
      engine.prepare({.type = Type::u8, .lengths = {count}, .operations = {{Op::sum}}});

  const Buffer bytes = allocate(count);
  const Buffer total = allocate(sizeof(std::uint64_t));
  const Buffer workspace = allocate(plan.workspace_bytes());
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t add_to_total = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  plan.run(bytes, {.values = total, .beta = 1}, workspace, stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiateWithFlags(&add_to_total, graph, 0));

  check(cudaMemsetAsync(total.data, 0, total.bytes, stream));
  for (int value = 1; value <= 3; ++value) {
    check(cudaMemsetAsync(bytes.data, value, bytes.bytes, stream));
    check(cudaGraphLaunch(add_to_total, stream));
  }
  unsigned long long result = 0;
  check(cudaMemcpy(&result, total.data, total.bytes, cudaMemcpyDeviceToHost));
  std::printf("the total is %llu\n", result);

  check(cudaGraphExecDestroy(add_to_total));
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(stream));
  for (const Buffer& buffer : {bytes, total, workspace}) check(cudaFree(buffer.data));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

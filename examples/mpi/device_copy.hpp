// Bytes where an engine can use them. The build chooses a GPU's runtime, if it finds one.
#pragma once

#include <dynreduce/dynreduce.hpp>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#if defined(WITH_CUDA)
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
#define GPU_BACKEND dynreduce::Backend::cuda
#elif defined(WITH_HIP)
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
#define GPU_BACKEND dynreduce::Backend::hip
#endif

/// A vector's counterpart on the device, or on the CPU the vector itself.
template <class T>
class DeviceCopy {
 public:
  DeviceCopy(const dynreduce::Engine& engine, std::vector<T> values) : host_(std::move(values)) {
    if (engine.backend() == dynreduce::Backend::cpu || host_.empty()) return;
#ifdef GPU
    if (engine.backend() == GPU_BACKEND) {
      void* memory = nullptr;
      check(GPU(Malloc)(&memory, bytes()));
      device_ = {memory, GPU(Free)};
      check(GPU(Memcpy)(memory, host_.data(), bytes(), GPU(MemcpyHostToDevice)));
      return;
    }
#endif
    throw std::runtime_error("this program was built without " +
                             std::string(name_of(engine.backend())));
  }

  dynreduce::Buffer buffer() { return {device_ ? device_.get() : host_.data(), bytes()}; }

  /// Waits for the default stream.
  const std::vector<T>& on_host() {
#ifdef GPU
    if (device_) check(GPU(Memcpy)(host_.data(), device_.get(), bytes(), GPU(MemcpyDeviceToHost)));
#endif
    return host_;
  }

 private:
#ifdef GPU
  static void check(GPU(Error_t) status) {
    if (status != GPU(Success)) throw std::runtime_error(GPU(GetErrorString)(status));
  }
#endif

  [[nodiscard]] std::size_t bytes() const { return host_.size() * sizeof(T); }

  std::vector<T> host_;
  std::shared_ptr<void> device_;
};

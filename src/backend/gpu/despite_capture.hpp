#pragma once

#include "backend/gpu/runtime.hpp"

namespace dynreduce {

/// While any stream is being captured, the runtimes refuse calls that queue nothing but might
/// synchronise, and spoil the capture, unless the thread says that it means them.
class DespiteCapture {
 public:
  explicit DespiteCapture(const GpuRuntime& runtime)
      : runtime_(runtime), exchanged_(runtime.exchange_capture_mode(&mode_) == 0) {}
  DespiteCapture(const DespiteCapture&) = delete;
  DespiteCapture& operator=(const DespiteCapture&) = delete;
  ~DespiteCapture() {
    if (exchanged_) runtime_.exchange_capture_mode(&mode_);
  }

 private:
  const GpuRuntime& runtime_;
  int mode_ = gpu::relaxed_capture;
  bool exchanged_;
};

}  // namespace dynreduce

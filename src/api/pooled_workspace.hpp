#pragma once

#include <cstddef>

#include "backend/backend.hpp"

namespace dynreduce {

/// Memory for the work that is queued on the stream while this lives.
class PooledWorkspace {
 public:
  PooledWorkspace(Device& device, Stream stream, std::size_t bytes)
      : device_(device),
        stream_(stream),
        buffer_(bytes == 0 ? nullptr : device.allocate_on(stream, bytes), bytes) {}
  PooledWorkspace(const PooledWorkspace&) = delete;
  PooledWorkspace& operator=(const PooledWorkspace&) = delete;
  ~PooledWorkspace() {
    if (buffer_.data != nullptr) device_.free_on(stream_, buffer_.data);
  }

  [[nodiscard]] Buffer buffer() const { return buffer_; }

 private:
  Device& device_;
  Stream stream_;
  Buffer buffer_;
};

}  // namespace dynreduce

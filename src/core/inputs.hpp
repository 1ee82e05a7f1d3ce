// The memory that one run reads.
#pragma once

#include <cstddef>
#include <span>

#include "core/operands.hpp"
#include "dynreduce/buffer.hpp"
#include "kernel_templates/common/arguments.h"

namespace dynreduce {

/// The buffers of a list's tensors, read where the C++ or the C caller has them.
class TensorBuffers {
 public:
  TensorBuffers() = default;
  template <class Given>
  explicit TensorBuffers(std::span<const Given> buffers)
      : first_(buffers.data()), size_(buffers.size()), read_([](const void* first, std::size_t i) {
          const Given& given = static_cast<const Given*>(first)[i];
          if constexpr (std::same_as<Given, ConstBuffer>) {
            return given;
          } else {
            return ConstBuffer(given.data, given.bytes);
          }
        }) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  ConstBuffer operator[](std::size_t i) const { return read_(first_, i); }

 private:
  const void* first_ = nullptr;
  std::size_t size_ = 0;
  ConstBuffer (*read_)(const void*, std::size_t) = nullptr;
};

/// What only segments and lists read.
struct RaggedInputs {
  kernels::SegmentBuffers segments{};
  TensorBuffers tensors{};
};

}  // namespace dynreduce

#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>

#include "python/native/array_reader.hpp"
#include "tooling/process.hpp"

namespace dynreduce::python {

/// Reads tensors through PyTorch's stable C functions, which are looked up by name, so that one
/// build serves all its releases. Unlike DLPack, they tell of the storage, and leave a
/// copy-on-write tensor shared.
class Tensors final : public ArrayReader {
 public:
  /// `example` is a plain tensor. Throws BufferError if PyTorch lacks the functions.
  explicit Tensors(nb::handle example);

  [[nodiscard]] bool is_tensor(PyObject* object) const override {
    return PyObject_TypeCheck(object, type_) != 0;
  }

  /// False for a tensor that has no strides or no storage.
  bool describe(nb::handle tensor, TensorFacts& facts) const override;

  /// A copy-on-write tensor gets memory of its own here.
  [[nodiscard]] char* data_for_writing(nb::handle tensor) const override;

  /// Whether it is a view whose elements count with the opposite sign.
  [[nodiscard]] bool is_negated(nb::handle tensor) const;

  [[nodiscard]] bool requires_gradient(nb::handle tensor) const;

  /// From the caching allocator, for the current stream, in less time than a tensor takes. Null if
  /// the device is not the current one, or PyTorch has no such function or no memory.
  [[nodiscard]] GpuMemory allocate_on_gpu(std::int32_t device, std::size_t bytes) const override;

  [[nodiscard]] BorrowedThreads::ParallelFor parallel_for() const { return parallel_for_; }

 private:
  /// Each returns 0 if it succeeds.
  template <class Value>
  using Getter = std::int32_t (*)(const void* tensor, Value* value);

  [[nodiscard]] const void* handle_of(nb::handle tensor) const {
    return reinterpret_cast<const char*>(tensor.ptr()) + handle_offset_;
  }

  PyTypeObject* type_;
  std::size_t handle_offset_;
  std::int32_t strided_;
  Getter<std::int32_t> layout_, type_code_, device_type_, device_;
  Getter<std::int64_t> rank_, storage_offset_, storage_bytes_;
  Getter<const std::int64_t*> lengths_, strides_;
  Getter<const char*> data_;
  Getter<char*> mutable_data_;
  std::size_t (*element_bytes_)(std::int32_t type);
  BorrowedThreads::ParallelFor parallel_for_;
  std::int32_t (*current_gpu_)(std::int32_t* device);
  /// These two are null in a PyTorch that does not export them.
  bool (*is_negated_)(const void* tensor);
  bool (*requires_gradient_)(const void* implementation);
  /// These two are null unless PyTorch was built for CUDA.
  std::int32_t (*allocate_on_gpu_)(std::uint64_t bytes, void** memory);
  GpuMemory::deleter_type free_on_gpu_;
};

}  // namespace dynreduce::python

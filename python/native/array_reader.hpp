#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace dynreduce::python {

namespace nb = nanobind;

/// What a repeated call needs to know of a tensor. It is valid while the tensor is unchanged.
struct TensorFacts {
  /// The library's own codes.
  std::int32_t type;
  std::int32_t device_type;
  std::int32_t device;
  std::int64_t rank;
  const std::int64_t* lengths;
  /// In the library's own unit.
  const std::int64_t* strides;
  const char* data;
  /// Only for PyTorch: from the first element to the end of the last.
  std::int64_t bytes;
  /// False once the storage has been freed or shrunk, for autograd's stand-in for zeros, and for
  /// elements that are misaligned.
  bool usable;
};

/// Reads the arrays of one library, with no call into Python.
class ArrayReader {
 public:
  virtual ~ArrayReader() = default;

  [[nodiscard]] virtual bool is_tensor(PyObject* object) const = 0;

  /// False for one that kernels cannot read as it is.
  virtual bool describe(nb::handle tensor, TensorFacts& facts) const = 0;

  [[nodiscard]] virtual char* data_for_writing(nb::handle tensor) const = 0;

  using GpuMemory = std::unique_ptr<void, std::int32_t (*)(void*)>;

  /// For the current stream, in less time than a tensor takes. Null if the library has no such way.
  [[nodiscard]] virtual GpuMemory allocate_on_gpu(std::int32_t /*device*/,
                                                  std::size_t /*bytes*/) const {
    return {nullptr, nullptr};
  }

  /// For a library that has scalars: one with these bytes, and the type of the array.
  [[nodiscard]] virtual nb::object scalar_like(nb::handle /*array*/, void* /*bytes*/) const {
    return {};
  }
};

}  // namespace dynreduce::python

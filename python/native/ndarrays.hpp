#pragma once

#include "python/native/array_reader.hpp"

namespace dynreduce::python {

/// Reads NumPy's arrays by the binary interface of NumPy 2, so the build needs none of its headers.
class Ndarrays final : public ArrayReader {
 public:
  /// Throws BufferError if NumPy has another interface.
  Ndarrays();

  /// A subclass is none, since it may give its elements another meaning.
  [[nodiscard]] bool is_tensor(PyObject* object) const override { return Py_TYPE(object) == type_; }
  bool describe(nb::handle array, TensorFacts& facts) const override;
  [[nodiscard]] char* data_for_writing(nb::handle array) const override;
  [[nodiscard]] nb::object scalar_like(nb::handle array, void* bytes) const override;

 private:
  PyTypeObject* type_;
  PyObject* (*scalar_)(void* bytes, const void* dtype, PyObject* array);
};

}  // namespace dynreduce::python

#include "python/native/ndarrays.hpp"

#include <bit>

namespace dynreduce::python {
namespace {

// How NumPy's two objects begin. Every compiled extension of NumPy has these offsets built in.

struct NumpyDtype {
  PyObject object;
  PyTypeObject* scalar_type;
  char kind;
  char letter;
  char byte_order;
  char unused;
  int number;
};

struct NumpyArray {
  PyObject object;
  char* data;
  int rank;
  const std::int64_t* lengths;
  const std::int64_t* strides;
  PyObject* base;
  const NumpyDtype* dtype;
  unsigned flags;
};

constexpr unsigned aligned_flag = 0x100;
/// The second marks the views of broadcast_arrays, which are writable only with a warning.
constexpr unsigned writing_flags = 0x400 | 1U << 31;
constexpr char foreign_byte_order = std::endian::native == std::endian::little ? '>' : '<';

const NumpyArray& fields_of(nb::handle array) {
  return *reinterpret_cast<const NumpyArray*>(array.ptr());
}

}  // namespace

Ndarrays::Ndarrays() {
  const nb::object capsule =
      nb::module_::import_("numpy._core._multiarray_umath").attr("_ARRAY_API");
  void* const* const api = static_cast<void**>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
  if (api == nullptr) throw nb::python_error();
  // These are PyArray_GetNDArrayCVersion, PyArray_Type and PyArray_Scalar.
  if (reinterpret_cast<unsigned (*)()>(api[0])() >> 24 != 2)
    throw nb::buffer_error("NumPy's binary interface is not that of version 2");
  type_ = static_cast<PyTypeObject*>(api[2]);
  scalar_ = reinterpret_cast<decltype(scalar_)>(api[60]);
}

bool Ndarrays::describe(nb::handle array, TensorFacts& facts) const {
  const NumpyArray& own = fields_of(array);
  // An array that is read-only counts as on another device, so that it is never taken for `out`.
  facts = {.type = own.dtype->number,
           .device_type = 0,
           .device = static_cast<std::int32_t>(own.flags & writing_flags),
           .rank = own.rank,
           .lengths = own.lengths,
           .strides = own.strides,
           .data = own.data,
           .bytes = 0,
           .usable = true};
  return (own.flags & aligned_flag) != 0 && own.dtype->byte_order != foreign_byte_order &&
         own.dtype->number >= 0;
}

char* Ndarrays::data_for_writing(nb::handle array) const { return fields_of(array).data; }

nb::object Ndarrays::scalar_like(nb::handle array, void* bytes) const {
  PyObject* const scalar = scalar_(bytes, fields_of(array).dtype, array.ptr());
  if (scalar == nullptr) throw nb::python_error();
  return nb::steal(scalar);
}

}  // namespace dynreduce::python

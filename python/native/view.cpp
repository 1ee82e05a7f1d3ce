#include "python/native/view.hpp"

#include <fmt/core.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <string_view>
#include <utility>
#include <vector>

#include "dynreduce/dynreduce.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::python {
namespace {

Backend backend_of(nb::dlpack::device device) {
  switch (device.device_type) {
    case dlpack::cpu:
    case dlpack::cuda_host:
    case dlpack::rocm_host:
      return Backend::cpu;
    case dlpack::cuda:
    case dlpack::cuda_managed:
      return Backend::cuda;
    case dlpack::rocm:
      return Backend::hip;
    default:
      throw nb::value_error(fmt::format("the array is on a device of DLPack type {}; it must be on "
                                        "the CPU or on a CUDA or ROCm device",
                                        device.device_type)
                                .c_str());
  }
}

Type type_of(nb::dlpack::dtype dtype) {
  for (const Type type : all_types) {
    const TypeRow& row = row_of(type);
    if (dtype.code == row.dlpack_code && dtype.bits == 8 * row.bytes && dtype.lanes == 1)
      return type;
  }
  throw nb::buffer_error(
      fmt::format("its elements have DLPack code {} and {} bits", dtype.code, dtype.bits).c_str());
}

nb::str text_of(std::string_view name) { return nb::str(name.data(), name.size()); }

template <class NumberAt>
nb::object tuple_of(int count, NumberAt number_at) {
  nb::object tuple = nb::steal(PyTuple_New(count));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int i = 0; i < count; ++i) {
    PyTuple_SetItem(tuple.ptr(), i, nb::cast(number_at(i)).release().ptr());
  }
  return tuple;
}

/// As tuple.__new__ makes it, which skips the constructor that is written in Python.
nb::object named_layout(nb::handle fields) {
  auto* const type = reinterpret_cast<PyTypeObject*>(View::layout_type.ptr());
  static const auto new_tuple = reinterpret_cast<newfunc>(PyType_GetSlot(&PyTuple_Type, Py_tp_new));
  nb::object layout = nb::steal(new_tuple(type, nb::make_tuple(fields).ptr(), nullptr));
  if (!layout.is_valid()) throw nb::python_error();
  return layout;
}

nb::object layout_of(const dlpack::Tensor& tensor, Type type, nb::handle items) {
  const Backend backend = backend_of(tensor.device);
  const auto length_at = [&](int axis) { return tensor.shape[axis]; };
  // CuPy divides a negative stride by the element's size as if it were unsigned. Multiplying it
  // back, with wrapping, restores the sign, and changes no stride that fits in memory.
  const auto stride_at = [&, bytes = size_of(type)](int axis) {
    return static_cast<std::int64_t>(tensor.strides[axis] * bytes) /
           static_cast<std::int64_t>(bytes);
  };
  return named_layout(nb::make_tuple(
      text_of(name_of(backend)), backend == Backend::cpu ? 0 : tensor.device.device_id,
      text_of(name_of(type)), tuple_of(tensor.ndim, length_at),
      tuple_of(tensor.strides == nullptr ? 0 : tensor.ndim, stride_at), items));
}

template <class Content>
const Content* content_of(nb::handle capsule, const char* name) {
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  return static_cast<const Content*>(PyCapsule_GetPointer(capsule.ptr(), name));
}

}  // namespace

View::View(nb::object its_owner, const dlpack::Tensor& tensor, std::optional<Type> type,
           nb::handle items)
    : owner(std::move(its_owner)),
      layout(layout_of(tensor, type ? *type : type_of(tensor.dtype), items)),
      data(dlpack::data_of(tensor)),
      device(tensor.device) {}

View View::of_capsule(nb::handle capsule, std::optional<Type> type,
                      std::optional<int> device_number) {
  const auto view_of = [&](dlpack::Tensor tensor) {
    tensor.device.device_id = device_number.value_or(tensor.device.device_id);
    return View(nb::borrow(capsule), tensor, type);
  };
  // Before version 1 the capsule's struct began with the tensor.
  if (const auto* tensor = content_of<dlpack::Tensor>(capsule, "dltensor")) {
    return view_of(*tensor);
  }
  const auto* managed = content_of<dlpack::ManagedTensor>(capsule, "dltensor_versioned");
  if (managed == nullptr || managed->version.major != dlpack::major_version) {
    throw nb::buffer_error("__dlpack__ gave no unused capsule of DLPack version 0 or 1");
  }
  View view = view_of(managed->tensor);
  view.writable = (managed->flags & (dlpack::read_only_flag | dlpack::copied_flag)) == 0;
  return view;
}

Reach View::reach() const {
  auto lengths = nb::cast<std::vector<std::int64_t>>(layout.attr("lengths"));
  auto strides = nb::cast<std::vector<std::int64_t>>(layout.attr("strides"));
  const Type type = type_named(nb::cast<std::string_view>(layout.attr("type")));
  return Reach::of({.data = data,
                    .device = device,
                    .ndim = static_cast<std::int32_t>(lengths.size()),
                    .dtype = {.bits = static_cast<std::uint8_t>(8 * size_of(type))},
                    .shape = lengths.data(),
                    .strides = strides.empty() ? nullptr : strides.data()});
}

}  // namespace dynreduce::python

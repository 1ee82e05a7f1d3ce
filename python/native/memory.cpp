#include "python/native/memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>

#include "dynreduce/dynreduce.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::python {
namespace {

/// Quicker than nanobind's call by a C string, which makes the name anew each time.
nanobind::object call_method(nanobind::handle self, PyObject* name) {
  PyObject* result = PyObject_CallMethodObjArgs(self.ptr(), name, nullptr);
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

}  // namespace

Memory::Memory(std::uintptr_t address, std::int64_t element_bytes,
               const std::vector<std::int64_t>& lengths, const std::vector<std::int64_t>& strides)
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds addresses as numbers.
    : data_(reinterpret_cast<const void*>(address)) {
  const auto add_axis = [this](std::int64_t length, std::int64_t stride) {
    if (length == 0) bytes_.empty = true;
    if (length <= 1) return;
    bytes_.steps.push_back({std::abs(stride), length - 1});
    (stride < 0 ? bytes_.lowest : bytes_.highest) += stride * (length - 1);
  };
  add_axis(element_bytes, 1);
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    add_axis(lengths[axis], strides.at(axis));
  }
  if (!bytes_.empty && std::cmp_greater(bytes_.steps.size(), max_rank)) {
    refuse("an array has {} axes, too many to check whether out overlaps it; merge some of them",
           lengths.size());
  }
}

bool Memory::may_overlap(const Memory& other) const {
  return overlap_of({&bytes_, data_, 1}, {&other.bytes_, other.data_, 1}) != Overlap::no;
}

bool Memory::may_overlap_itself() const { return overlaps_itself(bytes_) != Overlap::no; }

Reach Reach::of(const dlpack::Tensor& tensor) {
  const std::span lengths(tensor.shape, tensor.ndim);
  std::int64_t elements = std::ranges::find(lengths, 0) == lengths.end() ? 1 : 0;
  for (int axis = tensor.ndim - 1; axis >= 0 && elements > 0; --axis) {
    // Without strides, each axis steps over all that follow it.
    const std::int64_t stride = tensor.strides == nullptr ? elements : tensor.strides[axis];
    elements += (lengths[axis] - 1) * stride;
  }
  return {dlpack::data_of(tensor), tensor.dtype.bits / 8, elements};
}

bool lies_in_storage(nanobind::handle tensor, const Reach& reach) {
  static PyObject* const storage_offset = PyUnicode_InternFromString("storage_offset");
  static PyObject* const untyped_storage = PyUnicode_InternFromString("untyped_storage");
  static PyObject* const nbytes = PyUnicode_InternFromString("nbytes");
  if (reach.elements == 0) return true;
  const auto offset = nanobind::cast<std::int64_t>(call_method(tensor, storage_offset));
  // A storage of zeros claims its full size, but starts at the null address.
  if (std::cmp_equal(reinterpret_cast<std::uintptr_t>(reach.data), offset * reach.element_bytes)) {
    return false;
  }
  const nanobind::object size = call_method(call_method(tensor, untyped_storage), nbytes);
  return (offset + reach.elements) * reach.element_bytes <= nanobind::cast<std::int64_t>(size);
}

}  // namespace dynreduce::python

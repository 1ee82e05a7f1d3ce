#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "dynreduce/buffer.hpp"
#include "dynreduce/types.hpp"
#include "python/native/dlpack.hpp"
#include "python/native/memory.hpp"

namespace dynreduce::python {

namespace nb = nanobind;

/// The memory of an array, which it keeps alive.
struct View {
  /// `type` replaces the tensor's own, for the types that a library exports only as integers.
  /// Only a list has `items` (list_view.hpp).
  View(nb::object its_owner, const dlpack::Tensor& tensor, std::optional<Type> type = {},
       nb::handle items = Py_None);

  /// The capsule is not consumed, so its own destructor releases the array. `device_number`
  /// replaces the tensor's own, for a library that exports a wrong one.
  static View of_capsule(nb::handle capsule, std::optional<Type> type,
                         std::optional<int> device_number);

  /// Only for a view of a PyTorch tensor.
  [[nodiscard]] Reach reach() const;

  /// Set when the module is imported.
  static inline nb::handle layout_type;

  nb::object owner;
  /// A dynreduce._layout.Layout.
  nb::object layout;
  void* data;
  nb::dlpack::device device;
  bool writable = true;
  /// For a list, in place of `data`: each of its arrays.
  std::optional<std::vector<ConstBuffer>> list;
};

}  // namespace dynreduce::python

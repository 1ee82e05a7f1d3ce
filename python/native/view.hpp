#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "dynreduce/types.hpp"
#include "python/native/dlpack.hpp"

namespace dynreduce::python {

namespace nb = nanobind;

/// The memory of an array, which it keeps alive.
struct View {
  /// `type` replaces the tensor's own, for the types that a library exports only as integers.
  View(nb::object its_owner, const dlpack::Tensor& tensor, std::optional<Type> type = {});

  /// The capsule is not consumed, so its own destructor releases the array.
  static View of_capsule(nb::handle capsule, std::optional<Type> type);

  /// By the engine's rule: arrays that merely interleave do not.
  [[nodiscard]] bool may_overlap(const View& other) const;

  nb::object owner;
  /// (back end, device, type, lengths, strides): all that a plan depends on.
  nb::object layout;
  void* data;
  nb::dlpack::device device;
  bool writable = true;
};

}  // namespace dynreduce::python
